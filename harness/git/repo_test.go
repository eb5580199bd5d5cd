package git

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/matryer/is"
)

func TestBranchProblemsAreNamed(t *testing.T) {
	_, err := Open(t.Context(), t.TempDir())
	mentions(t, err, "git init")
	f := newFixture(t, "")
	f.sh("git commit -q --allow-empty -m second; git tag trunk HEAD~1")
	branch, err := f.CurrentBranch(f.ctx)
	f.is.NoErr(err)
	f.is.Equal(branch, trunk)
	f.is.Equal(f.tip(), f.sh("git rev-parse HEAD"))
	for _, missing := range []string{"main", "trunk~1", "--all", ""} {
		_, err = f.Tip(f.ctx, missing)
		mentions(t, err, "no local branch")
	}
	f.sh("git checkout -q --detach")
	_, err = f.CurrentBranch(f.ctx)
	mentions(t, err, "detached")
	f.sh("git checkout -q --orphan new")
	mentions(t, f.Preflight(f.ctx, "new"), "no commit yet")
}

func TestInheritedGitVariablesAreIgnored(t *testing.T) {
	other := newFixture(t, "echo other >other")
	f := newFixture(t, "")
	t.Setenv("GIT_DIR", other.CommonDir)
	t.Setenv("GIT_WORK_TREE", other.Top)
	t.Setenv("GIT_INDEX_FILE", filepath.Join(other.CommonDir, "index"))
	f = openFixture(t, f.Top)
	_, commit := f.commitOf("echo c >c")
	f.is.NoErr(f.Advance(f.ctx, trunk, f.tip(), commit))
	f.is.Equal(f.sh("cat c; git status -s"), "c")
	f.is.Equal(other.sh("git status -s"), "")
}

func TestPreflightNamesWhatIsMissing(t *testing.T) {
	f := newFixture(t, "mkdir art; echo '*.png filter=lfs' >art/.gitattributes; echo 'b filter=optional' >.gitattributes")
	f.is.NoErr(f.Preflight(f.ctx, trunk)) // no file uses LFS yet
	f.sh("echo x >art/x.png; git add -A; git commit -qm art")
	mentions(t, f.Preflight(f.ctx, trunk), `"lfs"`)
	f.sh("git config filter.lfs.smudge cat")
	f.is.NoErr(openFixture(t, f.Top).Preflight(f.ctx, trunk))
	f.sh("git config filter.optional.required true; git config filter.optional.smudge 'not-installed -x'")
	mentions(t, openFixture(t, f.Top).Preflight(f.ctx, trunk), `"optional"`)

	bin := t.TempDir()
	f.is.NoErr(os.WriteFile(filepath.Join(bin, "git"), []byte("#!/bin/sh\necho git version 2.37.9\n"), 0o755))
	t.Setenv("PATH", bin)
	mentions(t, f.Preflight(f.ctx, trunk), "2.38 or newer")
}

func TestDiffIsCappedAndRunsNoDriver(t *testing.T) {
	f := newFixture(t, "echo '* diff=x' >.gitattributes; git config diff.x.textconv 'touch ran; cat'; git config diff.external 'touch ran'")
	change := f.items("echo changed >b; seq 100000 >big")[0].Change
	patch, truncated, err := f.Diff(f.ctx, change, 500)
	f.is.NoErr(err)
	f.is.True(truncated && len(patch) == 500 && strings.Contains(patch, "+changed"))
	patch, truncated, err = f.Diff(f.ctx, change, 1<<20)
	f.is.NoErr(err)
	f.is.True(!truncated && strings.HasSuffix(patch, "+100000\n"))
	f.is.True(!exists(filepath.Join(f.Top, "ran")))
	_, _, err = f.Diff(f.ctx, Change{Base: "--output=x", Commit: change.Commit}, 500)
	mentions(t, err, "full name")
}

func TestPinnedWorkSurvivesARewrittenBranchAndGC(t *testing.T) {
	f := newFixture(t, "")
	f.sh("echo secret >secret; git add -A; git commit -qm second")
	item := f.items("echo c >c")[0]
	f.sh("echo more >>secret; git commit -qam third")
	ws := f.get(f.pool(PoolConfig{}), Checkout{Reapply: item.Change})
	f.sh("git reset -q --hard HEAD~2; git commit -q --amend -m rewritten; git reflog expire --expire=now --all; git gc -q --prune=now")

	for _, change := range []Change{item.Change, f.handOff(ws)} {
		commit, err := f.Apply(f.ctx, f.tip(), change, item.Message)
		f.is.NoErr(err)
		f.is.Equal(f.files(Change{f.tip(), commit}), "c")
	}
	f.is.NoErr(f.Unpin(f.ctx, "task-2", "task-2", "never-pinned"))
	pins, err := f.Pinned(f.ctx)
	f.is.NoErr(err)
	f.is.Equal(pins, map[string]string{"task-1": item.Change.Commit})
	mentions(t, f.Unpin(f.ctx, "../heads/trunk"), "cannot name")
}

func TestAdoptMeasuresFromTheMergeBase(t *testing.T) {
	f := newFixture(t, "")
	base := f.tip()
	f.sh(`git checkout -qb mine; for n in x y; do echo $n >$n; git add $n; git commit -qm $n; done
		git checkout -q trunk; echo z >b; git commit -qam z`)
	change, err := f.Adopt(f.ctx, trunk, "task", f.sh("git rev-parse --short mine"))
	f.is.NoErr(err)
	f.is.Equal(change, Change{base, f.sh("git rev-parse " + RefPrefix + "task")})
	commit, err := f.Apply(f.ctx, f.tip(), change, Message{Task: "task"})
	f.is.NoErr(err)
	f.is.Equal(f.files(Change{f.tip(), commit}), "x,y")
	change, err = f.Adopt(f.ctx, trunk, "task", base)
	f.is.NoErr(err)
	f.is.True(change.IsZero())
	for _, bad := range []string{"--all", "deadbeef", "^trunk", "trunk^{tree}"} {
		_, err = f.Adopt(f.ctx, trunk, "task", bad)
		mentions(t, err, "not a commit")
	}
}

func TestApplyMergesRevertsAndRefuses(t *testing.T) {
	f := newFixture(t, "")
	items := f.items("{ echo top; cat a; } >t; mv t a", "echo end >>a", "echo other >>a")
	first, err := f.Apply(f.ctx, f.tip(), items[0].Change, items[0].Message)
	f.is.NoErr(err)
	second, err := f.Apply(f.ctx, first, items[1].Change, items[1].Message)
	f.is.NoErr(err)
	f.is.Equal(f.sh("git log -1 --format='%P %an' "+second), first+" script+one")
	_, err = f.Apply(f.ctx, second, items[2].Change, items[2].Message)
	f.is.Equal(as[*ConflictError](t, err).Files, []string{"a"})
	_, err = f.Apply(f.ctx, second, items[0].Change, items[0].Message)
	f.is.True(errors.Is(err, ErrNothingToCommit))

	revert, err := f.Apply(f.ctx, second, Change{Base: first, Commit: f.tip()}, Message{Task: "revert"})
	f.is.NoErr(err)
	f.is.Equal(f.sh("git show "+revert+":a"), f.sh("cat a; echo end"))
}

func TestTextCannotForgeOrHideATrailer(t *testing.T) {
	f := newFixture(t, "")
	item, base := f.items("echo c >c")[0], f.tip()
	commit, err := f.Apply(f.ctx, base, item.Change, Message{
		Title: "Ainarres-Task: forged", Task: "real", Number: 7,
		Body:   "x\r\n\nAinarres-Task: forged\nCo-authored-by: X <x@example.com>\n---\n# ------------------------ >8 ------------------------\n\x00\x1b[2J",
		Author: "a\nAinarres-Task: forged", Reviewer: "b",
	})
	f.is.NoErr(err)
	f.is.NoErr(f.Advance(f.ctx, trunk, base, commit))
	f.is.Equal(f.sh("git log -1 --format=%B | git interpret-trailers --parse"),
		"Ainarres-Task: real\nAinarres-Number: 7\nAinarres-Author: a Ainarres-Task: forged\nAinarres-Reviewer: b")
	f.sh("git commit -q --allow-empty -m later")
	for _, since := range [][]string{nil, {base}, {f.tip(), base}, {strings.Repeat("1", 40)}} {
		landed, err := f.Landed(f.ctx, trunk, []string{"forged", "real", "rea"}, since...)
		f.is.NoErr(err)
		f.is.Equal(landed, map[string]Change{"real": {base, commit}})
	}
}

func FuzzMessageHasOneTaskTrailer(f *testing.F) {
	f.Add("title", "Ainarres-Task: x", "family")
	f.Add("\nAinarres-Task: x", "a\n\x00Ainarres-Task: x\rAinarres-Task: y", "\nAinarres-Task: x")
	f.Fuzz(func(t *testing.T, title, body, family string) {
		text := "\n" + Message{Title: title, Body: body, Task: "real", Author: family, Reviewer: family}.String()
		is := is.New(t)
		is.Equal(strings.Count(text, "\n"+taskTrailer), 1)
		is.True(strings.Contains(text, "\n\n"+taskTrailer+"real\n"))
	})
}
