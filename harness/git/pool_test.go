package git

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"golang.org/x/sync/errgroup"
)

func TestAWorkspaceIsAPrivateCloneThatCanCommit(t *testing.T) {
	f := newFixture(t, "git remote add origin ../nowhere")
	change := f.items("echo c >c")[0].Change
	ws := f.get(f.pool(PoolConfig{}), Checkout{Commit: change.Commit, Base: change.Base})
	out, err := plain(f.ctx, ws.Dir, append(isolated(), "PATH="+os.Getenv("PATH")), "sh", "-ec",
		"git status -s; git remote; git diff --name-only "+ws.Base+" HEAD; git commit -q --allow-empty -m mine; git branch other; git fsck --no-dangling")
	f.is.NoErr(err)
	f.is.Equal(string(out), "c\n")
	f.is.Equal(f.sh("git branch"), "* trunk")
	_, err = NewPool(f.Repo, PoolConfig{Root: filepath.Join(f.Top, "inside")})
	mentions(t, err, "inside the repository")
}

func TestNothingAWorkerLeavesReachesTheNext(t *testing.T) {
	f := newFixture(t, "mkdir d e; echo x >d/x; echo y >e/y; echo k >keep; echo m >mode")
	p, outside := f.pool(PoolConfig{}), t.TempDir()
	ws := f.get(p, Checkout{})
	clean := onDisk(t, ws.Dir)
	untouched, err := stampOf(filepath.Join(ws.Dir, "keep"))
	f.is.NoErr(err)
	// The first edit keeps the size and the time, and may fall within the checkout's clock tick.
	before, err := os.Stat(filepath.Join(ws.Dir, "b"))
	f.is.NoErr(err)
	f.is.NoErr(os.WriteFile(filepath.Join(ws.Dir, "b"), []byte("X\n"), 0o644))
	f.is.NoErr(os.Chtimes(filepath.Join(ws.Dir, "b"), before.ModTime(), before.ModTime()))
	sh(t, ws.Dir, `git config filter.x.smudge 'touch ran; cat'; echo '* filter=x' >.git/info/attributes
		rm a; chmod +x mode; echo l >x.log; mkdir -p ro/ro; echo r >ro/ro/r; chmod -R a-w ro; chmod 0 e
		rm -r d; ln -s '`+outside+`' d; git init -q nested; mkfifo pipe; chmod 500 .`)
	f.is.NoErr(p.Put(ws))
	f.is.NoErr(p.Put(ws))
	f.is.True(!exists(filepath.Join(ws.Dir, "x.log")))

	next := f.get(p, Checkout{})
	f.is.Equal(next.Dir, ws.Dir)
	f.is.Equal(onDisk(t, next.Dir), clean)
	f.is.Equal(sh(t, next.Dir, "git status -s --ignored; git config filter.x.smudge || ls -A '"+outside+"'"), "")
	now, err := stampOf(filepath.Join(next.Dir, "keep"))
	f.is.NoErr(err)
	f.is.Equal(now, untouched) // not rewritten
	other := f.get(p, Checkout{})
	f.is.True(other.Dir != next.Dir)
	f.is.NoErr(os.RemoveAll(filepath.Dir(other.Dir)))

	sh(t, next.Dir, "mkdir ro; touch ro/r; chmod 0 ro")
	f.is.NoErr(p.Close())
	f.is.True(!exists(p.config.Root))
	f.is.Equal(f.sh("git for-each-ref "+RefPrefix), "")
}

func TestARecycledFolderFollowsTheBranch(t *testing.T) {
	f := newFixture(t, "mkdir d; echo x >d/x")
	p := f.pool(PoolConfig{})
	for _, step := range []string{":", "rm -r d; echo file >d; rm b", "rm d; mkdir d; ln -s ../a d/l", "echo 'a eol=crlf' >.gitattributes"} {
		f.sh(step + "; git add -A 2>&1; git commit -q --allow-empty -m step")
		ws := f.get(p, Checkout{})
		f.is.Equal(onDisk(t, ws.Dir), onDisk(t, f.get(f.pool(PoolConfig{}), Checkout{}).Dir))
		f.is.NoErr(p.Put(ws))
	}
}

func TestSetupRunsAgainOnlyWhenItMust(t *testing.T) {
	f := newFixture(t, "mkdir web; echo 1 >web/deps.lock")
	runs := 0
	p := f.pool(PoolConfig{SetupInputs: []string{"*.lock"}, Setup: func(_ context.Context, ws *Workspace) error {
		runs++
		sh(t, ws.Dir, "mkdir vendor; cp web/deps.lock vendor/lib")
		return nil
	}})
	for _, step := range []struct {
		person, worker string
		runs           int
	}{
		{":", "echo c >vendor/cache; echo z >b", 1},
		{"echo y >b", "echo poison >vendor/lib", 1},
		{":", "rm vendor/lib", 2},
		{":", ":", 3},
		{"echo 2 >web/deps.lock", ":", 4},
		{":", ":", 4},
	} {
		f.sh(step.person + "; git commit -qam step --allow-empty")
		ws := f.get(p, Checkout{})
		f.is.Equal(runs, step.runs)
		f.is.Equal(sh(t, ws.Dir, "cat vendor/*; git status -s"), f.sh("cat web/deps.lock"))
		sh(t, ws.Dir, step.worker)
		f.is.NoErr(p.Put(ws))
	}
}

func TestSetupWithoutInputsDependsOnEverythingAndAFailedOneIsNotKept(t *testing.T) {
	f := newFixture(t, "")
	broken := errors.New("broken")
	result, runs := broken, 0
	p := f.pool(PoolConfig{Setup: func(_ context.Context, ws *Workspace) error {
		runs++
		sh(t, ws.Dir, "mkdir out; cp b out")
		return result
	}})
	ws, err := p.Get(f.ctx, Checkout{Branch: trunk})
	f.is.Equal(as[*SetupError](t, err).Err, broken)
	f.is.NoErr(p.Put(ws))
	result = nil
	f.is.NoErr(p.Put(f.get(p, Checkout{})))
	f.is.NoErr(p.Put(f.get(p, Checkout{})))
	f.is.Equal(runs, 2)
	f.sh("echo new >b; git commit -qam new")
	f.is.Equal(sh(t, f.get(p, Checkout{}).Dir, "cat out/b"), "new")
}

func TestLeftoversCanBeSavedByTheNextProcess(t *testing.T) {
	f := newFixture(t, "")
	dead := f.pool(PoolConfig{Setup: func(_ context.Context, ws *Workspace) error {
		sh(t, ws.Dir, "echo m >made; echo s >>a")
		return nil
	}})
	busy, idle := f.get(dead, Checkout{Label: "claim 7"}), f.get(dead, Checkout{})
	f.is.NoErr(dead.Put(idle))
	sh(t, busy.Dir, "echo c >c")
	none, err := dead.Leftovers()
	f.is.NoErr(err)
	f.is.Equal(len(none), 0)

	p := f.pool(PoolConfig{Root: dead.config.Root})
	found, err := p.Leftovers()
	f.is.NoErr(err)
	f.is.Equal(len(found), 1)
	f.is.Equal([]string{found[0].Label, found[0].Base}, []string{"claim 7", f.tip()})
	change, err := found[0].Save(f.ctx, plain, "task")
	f.is.NoErr(err)
	f.is.Equal(f.files(change), "c")
	f.is.NoErr(p.Put(found[0]))
	f.is.True(!exists(busy.Dir) && !exists(idle.Dir))
}

func TestWorkersShareAPool(t *testing.T) {
	f := newFixture(t, "")
	p := f.pool(PoolConfig{})
	var workers errgroup.Group
	for _, name := range []string{"u", "v", "w", "x", "y", "z"} {
		workers.Go(func() error {
			for range 3 {
				ws, err := p.Get(f.ctx, Checkout{Branch: trunk})
				if err != nil {
					return err
				}
				err = os.WriteFile(filepath.Join(ws.Dir, name), []byte(name), 0o644)
				_, handErr := ws.HandOff(f.ctx, plain, name)
				if err := errors.Join(err, handErr, p.Put(ws)); err != nil {
					return err
				}
			}
			return nil
		})
	}
	f.is.NoErr(workers.Wait())
	pins, err := f.Pinned(f.ctx)
	f.is.NoErr(err)
	f.is.Equal(len(pins), 6)
	for name, commit := range pins {
		f.is.Equal(f.files(Change{f.tip(), commit}), name)
	}
}

func TestSubmodulesComeFromTheUsersCopies(t *testing.T) {
	inner := newFixture(t, "echo deep >deep")
	const allowed = "git -c protocol.file.allow=always submodule -q "
	lib := newFixture(t, allowed+"add '"+inner.Top+"' inner")
	f := newFixture(t, allowed+"add '"+lib.Top+"' 'the lib'; "+allowed+"update --init --recursive")
	f.is.NoErr(errors.Join(os.RemoveAll(inner.Top), os.RemoveAll(lib.Top)))
	p := f.pool(PoolConfig{Setup: func(_ context.Context, ws *Workspace) error {
		sh(t, ws.Dir, "touch 'the lib/build.log'")
		return nil
	}})
	for _, edit := range []string{"echo x >b", "echo x >b; git commit -qam x"} {
		ws := f.get(p, Checkout{})
		f.is.Equal(sh(t, ws.Dir, "cat 'the lib/inner/deep' 'the lib/b'; git status -s"), "deep\nb")
		f.is.True(f.handOff(ws).IsZero())
		sh(t, ws.Dir, "echo c >c; cd 'the lib'; "+edit)
		_, err := ws.HandOff(f.ctx, plain, "task")
		f.is.Equal(as[*UnresolvedError](t, err).Submodules, []string{"the lib"})
		change, err := ws.Save(f.ctx, plain, "task")
		f.is.NoErr(err)
		f.is.Equal(f.files(change), "c")
		f.is.NoErr(p.Put(ws))
	}
	newer := f.sh("cd 'the lib'; echo n >b; git commit -qam newer; git rev-parse HEAD; git checkout -q HEAD~1")
	_, commit := f.commitOf("git -C 'the lib' checkout -q " + newer)
	f.is.NoErr(f.Advance(f.ctx, trunk, f.tip(), commit))
	f.is.Equal(sh(t, f.get(p, Checkout{}).Dir, "cat 'the lib/b'"), "n")
}

func TestALargeProjectGetsASpareFolderThatIsStillSetUp(t *testing.T) {
	f := newFixture(t, fmt.Sprintf("mkdir many; cd many; seq %d | xargs touch", manyFiles))
	p := f.pool(PoolConfig{Max: 2, Setup: func(_ context.Context, ws *Workspace) error {
		return os.WriteFile(filepath.Join(ws.Dir, "made"), nil, 0o600)
	}})
	first := f.get(p, Checkout{})
	before, err := p.slotDirs()
	f.is.NoErr(err)
	second := f.get(p, Checkout{})
	f.is.Equal(before, sortedSet([]string{filepath.Dir(first.Dir), filepath.Dir(second.Dir)}))
	f.is.Equal(onDisk(t, second.Dir), onDisk(t, first.Dir))
	f.is.True(exists(filepath.Join(second.Dir, "made")))
}
