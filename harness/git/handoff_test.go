package git

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestHandOffTakesTheFilesWhateverStateGitIsIn(t *testing.T) {
	f := newFixture(t, `echo '*.mine' >.git/info/exclude; echo '*.swp' >.git/personal; git config core.excludesFile "$PWD/.git/personal"`)
	p := f.pool(PoolConfig{})
	for _, c := range []struct{ name, script, files string }{
		{"nothing", "touch a; git commit -q --allow-empty -m empty", ""},
		{"committed and not", "echo c >c; git add c; git commit -qm c; echo d >'d é'; rm b; chmod +x a", "a,b,c,d é"},
		{"same size at once", "echo X >b", "b"},
		{"excluded", "touch c x.log x.mine x.swp; : >.git/info/exclude; git add -f x.mine; git commit -qm x", "c"},
		{"added despite gitignore", "touch x.log y.log; git add -f x.log", "x.log"},
		{"stale lock", "touch c .git/index.lock", "c"},
		{"other branch", "git checkout -qb other; touch c; git add c; git commit -qm c", "c"},
		{"stopped rebase", "touch c; git add c; git commit -qm c; git rebase -x false HEAD~1 || :; touch d", "c,d"},
		{"no .git", "rm -rf .git; touch c", "c"},
		{".git is a file", "rm -rf .git; echo junk >.git; touch c", "c"},
		{"nested repositories", "git init -q né; git init -q né/in; touch né/x né/in/y; cd né/in; git add y; git commit -qm y", "né/in/y,né/x"},
		{"symlink", "ln -s /nonexistent link", "link"},
		{"file becomes folder", "rm b; mkdir b; touch b/c", "b,b/c"},
	} {
		t.Run(c.name, func(t *testing.T) {
			f := openFixture(t, f.Top)
			ws := f.get(p, Checkout{})
			sh(t, ws.Dir, c.script)
			before := onDisk(t, ws.Dir)
			change := f.handOff(ws)
			f.is.Equal(f.files(change), c.files)
			f.is.Equal(change.IsZero(), c.files == "")
			f.is.Equal(f.files(f.handOff(ws)), c.files)
			f.is.Equal(onDisk(t, ws.Dir), before)
			f.is.NoErr(p.Put(ws))
		})
	}
	f.sh("git fsck --strict")
}

func TestHandOffLeavesOutWhatSetupDid(t *testing.T) {
	f := newFixture(t, "echo '!*.gen' >>.gitignore; echo g >gone")
	p := f.pool(PoolConfig{Setup: func(_ context.Context, ws *Workspace) error {
		sh(t, ws.Dir, "mkdir deps; touch deps/x '[c] ' x.gen; echo s >>a; echo s >>b; rm gone")
		return nil
	}})
	for range 2 {
		ws := f.get(p, Checkout{})
		f.is.True(f.handOff(ws).IsZero())
		sh(t, ws.Dir, "touch c deps/y; echo w >>b; git add -Af; git commit -qm all")
		f.is.Equal(f.files(f.handOff(ws)), "b,c")
		f.is.Equal(sh(t, ws.Dir, "cat b"), "b\ns\nw")
		f.is.NoErr(p.Put(ws))
	}
}

func TestConflictMarkersNeverReachTheBranch(t *testing.T) {
	f := newFixture(t, "printf '<<<<<<< an example\n\n\n\n\nb\n' >b")
	item := f.items("echo worker >>b; touch c")[0]
	f.sh("echo person >>b; git commit -qam person")
	p := f.pool(PoolConfig{})
	ws := f.get(p, Checkout{Reapply: item.Change})
	f.is.Equal(ws.Conflicts, []string{"b"})
	f.is.Equal(sh(t, ws.Dir, "git status -s"), "M  b\nA  c")
	_, err := ws.HandOff(f.ctx, plain, "task")
	f.is.Equal(as[*UnresolvedError](t, err).Files, []string{"b"})

	saved, err := ws.Save(f.ctx, plain, "task")
	f.is.NoErr(err)
	_, err = f.Apply(f.ctx, f.tip(), saved, item.Message)
	f.is.Equal(as[*ConflictError](t, err).Files, []string{"b"})
	f.sh("echo more >>a; git commit -qam more")
	ws = f.get(p, Checkout{Reapply: saved})
	_, err = ws.HandOff(f.ctx, plain, "task")
	f.is.Equal(as[*UnresolvedError](t, err).Files, []string{"b"})

	sh(t, ws.Dir, "git checkout -q HEAD b; echo worker >>b")
	_, err = f.Apply(f.ctx, f.tip(), f.handOff(ws), item.Message)
	f.is.NoErr(err)
}

func TestMarkersFromAWorkersOwnRebaseAreRefused(t *testing.T) {
	f := newFixture(t, "")
	ws := f.get(f.pool(PoolConfig{}), Checkout{})
	sh(t, ws.Dir, "echo x >b; git commit -qam x; git checkout -qb other HEAD~1; echo y >b; git commit -qam y; git rebase work || :")
	_, err := ws.HandOff(f.ctx, plain, "task")
	f.is.Equal(as[*UnresolvedError](t, err).Files, []string{"b"})
}

func TestAHalfDoneRebaseIsRefusedAtAVerdictAndSavedWhole(t *testing.T) {
	f := newFixture(t, "")
	ws := f.get(f.pool(PoolConfig{}), Checkout{})
	sh(t, ws.Dir, `for n in x y 'z é'; do echo "$n" >"$n"; git add -A; git commit -qm n; done; git rm -q b; git commit -qm b
		git rebase -x false HEAD~4 || touch since`)
	_, err := ws.HandOff(f.ctx, plain, "task")
	f.is.True(as[*UnresolvedError](t, err).Rebasing)
	change, err := ws.Save(f.ctx, plain, "task")
	f.is.NoErr(err)
	f.is.Equal(f.files(change), "b,since,x,y,z é")
}

func TestADamagedParcelIsRefused(t *testing.T) {
	f := newFixture(t, "")
	ws := f.get(f.pool(PoolConfig{}), Checkout{})
	sh(t, ws.Dir, "echo c >c")
	const repack = "; GIT_DIR=. git pack-objects -q --stdout <tree >pack"
	for damage, complaint := range map[string]string{
		"echo junk >pack":                    "unpack-objects",
		"echo --help >tree":                  "no tree",
		"rm pack; mkfifo pack":               "not a regular file",
		"rm tree; ln -s ../../index tree":    "escapes",
		"dd of=pack bs=1 seek=2G </dev/null": "larger than 1024 MiB",
		`printf '100644 blob %s\t.git\n' $(git rev-parse HEAD:b) | GIT_DIR=. git mktree >tree` + repack:             "hasDotgit",
		`printf '100644 blob ` + strings.Repeat("1", 40) + `\tx\n' | GIT_DIR=. git mktree --missing >tree` + repack: "unpack-objects",
	} {
		_, err := ws.HandOff(f.ctx, func(ctx context.Context, dir string, env []string, argv ...string) ([]byte, error) {
			out, err := plain(ctx, dir, env, argv...)
			sh(t, dir, "cd .ainarres-*; "+damage)
			return out, err
		}, "task")
		mentions(t, err, complaint)
	}
	pins, err := f.Pinned(f.ctx)
	f.is.NoErr(err)
	f.is.Equal(len(pins), 0)
}

func TestContentThatLFSSetsAsideReachesTheRepository(t *testing.T) {
	// A stand-in that, like Git LFS, stores content under the .git folder in use.
	f := newFixture(t, `echo '*.bin filter=lfs' >.gitattributes
		git config filter.lfs.clean 'd="$(git rev-parse --git-dir)/lfs/objects/00/00"; mkdir -p "$d"; cat >"$d/object"; echo pointer'`)
	change := f.items("printf abc >x.bin")[0].Change
	f.is.Equal(f.sh("git show "+change.Commit+":x.bin"), "pointer")
	content, err := os.ReadFile(filepath.Join(f.CommonDir, "lfs/objects/ba/78/ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad"))
	f.is.NoErr(err)
	f.is.Equal(string(content), "abc")
}
