package harness

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"ainarres/harness/git"
	"ainarres/substrate"
)

// runChecks sets up a fresh workspace at a commit and runs the commands there, in
// order, calling passed after each. A failure is, or wraps, a *failedCommand.
func (w *workshop) runChecks(ctx context.Context, commit string, commands []string, log *transcript, passed func(command string) error) (err error) {
	ws, err := w.workspace(ctx, git.Checkout{Commit: commit}, log)
	if ws != nil {
		defer func() { err = errors.Join(err, w.pool.Put(ws)) }()
	}
	for _, command := range commands {
		if err == nil {
			err = w.command(ctx, ws.Dir, command, log)
		}
		if err == nil {
			err = passed(command)
		}
	}
	return err
}

// check runs the project's check and then the tasks' own on a commit, but none
// that has already passed on the same tree. It returns the first that fails.
func (s *supervisor) check(ctx context.Context, w *workshop, commit string, own []string, log *transcript) (*failedCommand, error) {
	var tree string
	var commands []string
	for _, command := range append([]string{w.Check}, own...) {
		if command == "" || slices.Contains(commands, command) {
			continue
		}
		var err error
		if tree == "" {
			if tree, err = w.repo.Tree(ctx, commit); err != nil {
				return nil, err
			}
		}
		if passed, err := s.board.Passed(ctx, tree, w.Setup, command); err != nil {
			return nil, err
		} else if !passed {
			commands = append(commands, command)
		}
	}
	if commands == nil {
		return nil, nil
	}
	err := w.runChecks(ctx, commit, commands, log, func(command string) error { return s.board.MarkPassed(ctx, tree, w.Setup, command) })
	if failed, ok := errors.AsType[*failedCommand](err); ok {
		return failed, nil
	}
	return nil, err
}

// runChecker is the built-in checker's work on one claim.
func (s *supervisor) runChecker(ctx context.Context, w *workshop, lease *substrate.Lease) error {
	change, err := w.change(ctx, lease)
	if errors.Is(err, errCommitGone) {
		return unlessLost(lease.Reject(ctx, substrate.Verdict{Note: err.Error()}, substrate.BlameWork))
	} else if err != nil {
		return err
	}
	tested := change
	if change.IsZero() {
		if tested.Base, err = w.repo.Tip(ctx, w.Branch); err != nil {
			return err
		}
		tested.Commit = tested.Base
	}
	log, err := newTranscript(transcriptPath(s.files, lease.Claim))
	if err != nil {
		return err
	}
	defer log.close()
	ctx, stop := whileHeld(ctx, lease)
	defer stop()
	failed, err := s.check(ctx, w, tested.Commit, []string{lease.Task.Check}, log)
	if err != nil {
		return unlessLost(err)
	}
	verdict := substrate.Verdict{Handoff: handoff(change)}
	if failed == nil {
		_, err := lease.Worker.Advance(ctx, verdict)
		return unlessLost(err)
	}
	verdict.Note = "the check " + failed.Error()
	blame, err := s.blameFor(ctx, w, failed, tested.Base, log)
	if err != nil {
		return unlessLost(err)
	}
	if blame == substrate.BlameBranch {
		verdict.Note = alreadyFailing + verdict.Note
	}
	return unlessLost(lease.Reject(ctx, verdict, blame))
}

const alreadyFailing = "(it fails without this change too) "

// blameFor finds out whether the project's check failed before the change as well.
func (s *supervisor) blameFor(ctx context.Context, w *workshop, failed *failedCommand, base string, log *transcript) (substrate.Blame, error) {
	if failed.command != w.Check && failed.command != w.Setup {
		return substrate.BlameWork, nil
	}
	if known := s.baseline.Load(); known != nil && known.tip == base && known.failed != nil {
		return substrate.BlameBranch, nil
	}
	before, err := s.check(ctx, w, base, nil, log)
	switch {
	case err != nil:
		return 0, err
	case before == nil:
		return substrate.BlameWork, nil
	}
	s.baseline.Store(nil) // have the branch looked at again
	if before.command == w.Setup {
		return 0, fmt.Errorf("the set-up step %w", before)
	}
	return substrate.BlameBranch, nil
}
