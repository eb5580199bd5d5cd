package git

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
)

func TestAdvanceLeavesAPersonsOtherWorkAndRunsNoHook(t *testing.T) {
	f := newFixture(t, "echo s >staged; mkdir d; echo x >d/x")
	_, commit := f.commitOf("echo new >a; rm -r d; echo file >d")
	f.sh(`echo 1 >staged; git add staged; echo 2 >staged; echo mine >b; touch untracked x.log; touch -t 200001010000 a
		mkdir .git/h; git config core.hooksPath .git/h
		for h in post-merge post-checkout reference-transaction post-index-change; do
			printf '#!/bin/sh\ntouch hook-ran\n' >.git/h/$h; chmod +x .git/h/$h
		done`)
	from := f.tip()
	f.is.NoErr(f.Advance(f.ctx, trunk, from, commit))
	f.is.Equal(f.tip(), commit)
	f.is.Equal(f.sh("git status -s --ignored; git show :staged; cat staged b a d"), " M b\nMM staged\n?? untracked\n!! x.log\n1\n2\nmine\nnew\nfile")
	f.is.True(errors.Is(f.Advance(f.ctx, trunk, from, commit), ErrMoved))
}

func TestAPersonsFilesHoldALandingUntilTheyAreMoved(t *testing.T) {
	for _, c := range []struct{ name, worker, person, file string }{
		{"modified", "echo w >b", "echo p >b", "b"},
		{"staged", "echo w >b", "echo p >b; git add b; echo b >b", "b"},
		{"deleted", "echo w >b", "rm b", "b"},
		{"untracked", "echo w >c", "echo p >c", "c"},
		{"ignored", "echo w >c.log; git add -f c.log", "echo p >c.log", "c.log"},
		{"ignored where a folder goes", ": >.gitignore; mkdir c.log; touch c.log/x", "echo p >c.log", "c.log"},
		{"ignored in a folder that goes", "rm -r d; touch d", "echo p >d/x.log", "d/x.log"},
		{"symlink where a folder goes", "mkdir e; touch e/y", "ln -s d e", "e"},
		{"assumed unchanged", "echo w >b", "git update-index --assume-unchanged b; echo p >b", "b"},
	} {
		t.Run(c.name, func(t *testing.T) {
			f := newFixture(t, "mkdir d; echo x >d/x")
			change, commit := f.commitOf(c.worker)
			f.sh(c.person)
			from, before := f.tip(), onDisk(t, f.Top)+f.sh("git ls-files -s")
			f.is.Equal(as[*ObstructedError](t, f.Obstacles(f.ctx, trunk, change)).Files, []string{c.file})
			f.is.Equal(as[*ObstructedError](t, f.Advance(f.ctx, trunk, from, commit)).Files, []string{c.file})
			f.is.Equal(onDisk(t, f.Top)+f.sh("git ls-files -s"), before)

			f.sh("git update-index --no-assume-unchanged b; git reset -q --hard; git clean -qfdx")
			f.is.NoErr(f.Obstacles(f.ctx, trunk, change))
			f.is.NoErr(f.Advance(f.ctx, trunk, from, commit))
			f.is.Equal(f.sh("git status -s"), "")
		})
	}
}

func TestAnOperationUnderWayHoldsALanding(t *testing.T) {
	for script, cause := range map[string]string{
		"git rebase -x false HEAD~1 || :": "rebase",
		"git bisect start HEAD HEAD~2":    "bisection",
		"touch .git/index.lock":           "index.lock",
		"git merge --no-ff --no-commit $(git commit-tree -m x -p HEAD HEAD^{tree})": "merge",
	} {
		f := newFixture(t, "git commit -q --allow-empty -m 1; git commit -q --allow-empty -m 2")
		change, commit := f.commitOf("touch c")
		f.sh(script)
		mentions(t, as[*ObstructedError](t, f.Obstacles(f.ctx, trunk, change)), cause)
		mentions(t, as[*ObstructedError](t, f.Advance(f.ctx, trunk, f.tip(), commit)), cause)
	}
}

func TestAdvanceFindsTheBranchInAnyWorktreeOrNone(t *testing.T) {
	f := newFixture(t, "")
	f.sh("git checkout -qb other; echo mine >c")
	_, commit := f.commitOf("echo c >c")
	f.is.NoErr(f.Advance(f.ctx, trunk, f.tip(), commit))
	f.is.Equal(f.sh("cat c; git status -s"), "mine\n?? c")

	f.sh("git worktree add -q '../second tree' trunk")
	_, commit = f.commitOf("echo d >d")
	f.is.NoErr(f.Advance(f.ctx, trunk, f.tip(), commit))
	f.is.Equal(f.sh("cd '../second tree'; cat d; git status -s"), "d")

	f.sh("rm -r '../second tree'")
	_, commit = f.commitOf("echo e >e")
	f.is.NoErr(f.Advance(f.ctx, trunk, f.tip(), commit))
}

func TestAFastForwardThatFailsHalfwayIsUndone(t *testing.T) {
	f := newFixture(t, "")
	_, commit := f.commitOf("echo new >a; rm b; mkdir d; echo x >d/x; echo z >z")
	f.sh("echo 'z filter=bad' >.git/info/attributes; git config filter.bad.smudge false; git config filter.bad.clean cat; git config filter.bad.required true")
	from, before := f.tip(), onDisk(t, f.Top)
	mentions(t, f.Advance(f.ctx, trunk, from, commit), "smudge filter bad failed")
	f.is.Equal(f.tip(), from)
	f.is.Equal(onDisk(t, f.Top), before)
	f.is.Equal(f.sh("git status -s; find .git -name '*.lock'"), "")
}

// landAsSupervisor is the process that TestAKilledLanding kills.
func landAsSupervisor(dir string) {
	repo, err := Open(context.Background(), dir)
	if err == nil {
		err = repo.Advance(context.Background(), trunk, os.Getenv("LAND_FROM"), os.Getenv("LAND_TO"))
	}
	fmt.Fprintln(os.Stderr, "the landing was not interrupted:", err)
	os.Exit(1)
}

func TestAKilledLanding(t *testing.T) {
	for name, killLanding := range map[string]bool{"finishes without its supervisor": false, "is undone if it died too": true} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, "echo k >keep")
			_, commit := f.commitOf("echo new >a; rm b; mkdir d; echo x >d/x; echo z >z")
			// A filter stops the fast-forward at its last file, and names its process group.
			f.sh(`echo mine >keep; mkfifo .git/reached .git/resume; echo 'z filter=stop' >.git/info/attributes
				git config filter.stop.smudge 'echo $PPID >.git/reached; read x <.git/resume; cat'`)
			from, before := f.tip(), onDisk(t, f.Top)
			reached, err := os.OpenFile(filepath.Join(f.CommonDir, "reached"), os.O_RDWR, 0)
			f.is.NoErr(err)
			supervisor := exec.CommandContext(f.ctx, os.Args[0])
			supervisor.Env, supervisor.Stderr = append(os.Environ(), "LAND_IN="+f.Top, "LAND_FROM="+from, "LAND_TO="+commit), os.Stderr
			f.is.NoErr(supervisor.Start())
			ended := make(chan error)
			go func() { ended <- errors.Join(supervisor.Wait(), reached.Close()) }()
			line, err := bufio.NewReader(reached).ReadString('\n')
			f.is.NoErr(err)
			pid, err := strconv.Atoi(strings.TrimSpace(line))
			f.is.NoErr(err)
			group, err := syscall.Getpgid(pid)
			f.is.NoErr(err)
			t.Logf("supervisor %d, landing group %d", supervisor.Process.Pid, group)
			f.is.True(group != syscall.Getpgrp())
			f.is.NoErr(supervisor.Process.Kill())
			mentions(t, <-ended, "killed")

			if killLanding {
				f.is.NoErr(syscall.Kill(-group, syscall.SIGKILL))
				f.is.NoErr(f.Recover(f.ctx))
				f.is.Equal(f.tip(), from)
				f.is.Equal(onDisk(t, f.Top), before)
			} else {
				f.sh("echo >.git/resume")
				f.is.NoErr(f.Recover(f.ctx))
				f.is.Equal(f.tip(), commit)
			}
			f.is.Equal(f.sh("git status -s; find .git -name '*.lock'"), " M keep")
		})
	}
}

func TestRecoverUndoesALandingKilledAtEachStep(t *testing.T) {
	for step, script := range map[string]string{
		"nothing written":   ":",
		"old files removed": "rm a b",
		"folder made":       "rm b; echo new >a; mkdir d",
		"file created":      "rm b; echo new >a; mkdir d; : >d/x",
		"index written":     "git read-tree -m -u HEAD $to",
	} {
		t.Run(step, func(t *testing.T) {
			f := newFixture(t, "")
			_, commit := f.commitOf("echo new >a; rm b; mkdir d; echo x >d/x")
			from, before := f.tip(), onDisk(t, f.Top)
			j, err := f.openJournal(f.ctx)
			f.is.NoErr(err)
			f.is.NoErr(j.record(intent{trunk, from, commit, []checkoutPaths{{f.Top, f.gitDir}}}))
			j.close()
			f.sh("to=" + commit + "; " + script)
			f.is.NoErr(f.Recover(f.ctx))
			f.is.Equal(onDisk(t, f.Top), before)
			f.is.Equal(f.sh("git status -s"), "")
		})
	}
}

func TestRecoverRemovesOnlyOurOwnStaleLocks(t *testing.T) {
	f := newFixture(t, "")
	f.is.NoErr(f.Recover(f.ctx))
	f.sh("mkdir -p .git/refs/ainarres; touch -t 200001010000 .git/refs/ainarres/task.lock .git/index.lock; echo '{\"Bra' >.git/" + journalName)
	f.is.NoErr(f.Recover(f.ctx))
	f.is.Equal(f.sh("find .git -name '*.lock'"), ".git/index.lock")
}
