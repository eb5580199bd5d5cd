package git

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"ainarres/substrate/disk"
)

// advanceScript moves $ref from $from to $to, and with it the checkouts given as
// arguments, each with its index note. A prepared transaction holds the ref's lock while the files
// change, so nobody can commit in between; it aborts unless told to commit.
// Descriptors 3 and 4 are the ends of a pipe that brings back git's answers.
const advanceScript = `
forward() {
	while [ $# -gt 0 ]; do
		[ "$(own -C "$1" symbolic-ref -q HEAD)" = "$ref" ] && echo >"$2" || return
		own -C "$1" update-index -q --ignore-submodules --refresh || [ $? -le 128 ] || return
		own -C "$1" -c core.fsync=index read-tree -m -u "$from" "$to"
		status=$?
		[ $status -le 128 ] && true >"$2" && [ $status = 0 ] || return
		shift 2
	done
}
{
	printf 'start\nupdate %s %s %s\nprepare\n' "$ref" "$to" "$from"
	read -r answer <&3 && [ "$answer" = "start: ok" ] &&
	read -r answer <&3 && [ "$answer" = "prepare: ok" ] &&
	forward "$@" >&2 && echo commit
} | { own -C "${1:-.}" update-ref -m "ainarres: land" --stdin || echo failed; } >&4
`

// ownGit defines, for a script, the function own: git with safeOptions.
func ownGit() string {
	return "own() { git " + strings.Join(safeOptions(), " ") + ` "$@"; }` + "\n"
}

// Advance moves branch from one commit to another, durably, and fast-forwards
// any checkout of it. It returns ErrMoved if the branch is not at from, and an
// *ObstructedError if a checkout is in the way; then nothing has changed.
func (r *Repo) Advance(ctx context.Context, branch, from, to string) error {
	if err := checkIDs(from, to); err != nil {
		return err
	}
	journal, err := r.openJournal(ctx)
	if err != nil {
		return err
	}
	defer journal.close()
	checkouts, err := r.survey(ctx, branch)
	if err != nil {
		return err
	}
	if err := r.expectTip(ctx, branch, from); err != nil || from == to {
		return err
	}
	if err := r.obstruction(ctx, checkouts, Change{Base: from, Commit: to}); err != nil {
		return err
	}
	plan := intent{Branch: branch, From: from, To: to}
	for _, w := range checkouts {
		plan.Checkouts = append(plan.Checkouts, checkoutPaths{Dir: w.dir, GitDir: w.gitDir})
	}
	if err := journal.record(plan); err != nil {
		return err
	}
	return r.carryOut(context.WithoutCancel(ctx), journal, plan)
}

func (r *Repo) expectTip(ctx context.Context, branch, commit string) error {
	tip, err := r.Tip(ctx, branch)
	if err == nil && tip != commit {
		return ErrMoved
	}
	return err
}

func (r *Repo) carryOut(ctx context.Context, j journal, plan intent) error {
	complaint, runErr := r.runDetached(ctx, j, plan)
	if tip, _ := r.Tip(ctx, plan.Branch); tip == plan.To && runErr == nil {
		return r.repair(ctx, j) // git may have been killed with HEAD still locked
	}
	// If a part of the script was killed, the rest may still be at work. Taking the
	// journal afresh waits for it, and then repairs.
	_ = j.file.Close()
	patience, cancel := context.WithTimeout(ctx, 10*time.Minute)
	defer cancel()
	j, err := r.openJournal(patience)
	if err != nil {
		return errors.Join(runErr, err)
	}
	j.close()
	tip, err := r.Tip(ctx, plan.Branch)
	if err != nil {
		return err
	}
	// Someone may have committed on top of the landing already.
	if _, err := r.git(ctx, "merge-base", "--is-ancestor", plan.To, tip); !saidNo(err) {
		return err
	}
	switch {
	case tip != plan.From:
		return ErrMoved
	case runErr != nil:
		return runErr
	case len(plan.Checkouts) > 0:
		return &ObstructedError{Checkout: plan.Checkouts[0].Dir, Reason: "git refused: " + oneLine(complaint)}
	}
	return fmt.Errorf("git did not move %s: %s", plan.Branch, oneLine(complaint))
}

// runDetached runs advanceScript in a session of its own, with no pipe to this
// process, so that it finishes even if this process is killed. It inherits the
// journal's lock, which makes the next start wait for it.
func (r *Repo) runDetached(ctx context.Context, j journal, plan intent) (complaint string, err error) {
	log, err := os.CreateTemp("", "ainarres-landing-")
	if err != nil {
		return "", err
	}
	defer func() { _ = log.Close() }()
	if err := os.Remove(log.Name()); err != nil {
		return "", err
	}
	answers, answerer, err := os.Pipe()
	if err != nil {
		return "", err
	}
	defer func() { _, _ = answers.Close(), answerer.Close() }()

	cmd := exec.CommandContext(ctx, "sh", "-c", ownGit()+advanceScript, "sh")
	for _, c := range plan.Checkouts {
		cmd.Args = append(cmd.Args, c.Dir, c.indexNote())
	}
	cmd.Dir, cmd.Stderr = r.Top, log
	cmd.Env = environment("ref="+branchPrefix+plan.Branch, "from="+plan.From, "to="+plan.To)
	cmd.ExtraFiles = []*os.File{answers, answerer, j.file}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	runErr := cmd.Run()
	text, err := io.ReadAll(io.NewSectionReader(log, 0, 2048))
	return string(text), errors.Join(runErr, err)
}

// flushRef makes the last update of ref durable. Git flushes the ref's file
// but not the folder into which it then renames it.
func (r *Repo) flushRef(ref string) error {
	folder := filepath.Dir(filepath.Join(r.CommonDir, ref))
	if r.settings["extensions.refstorage"] == "reftable" {
		folder = filepath.Join(r.CommonDir, "reftable")
	}
	return ignoreMissing(disk.Sync(folder)) // `git pack-refs` may have just taken the ref in.
}
