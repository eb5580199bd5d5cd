package harness

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"ainarres/harness/git"
	"ainarres/substrate"
)

// rescued ends the name of work that was saved after its launch had ended.
const rescued = "-rescued"

// stranded is the workspaces that hold work which is nowhere else.
type stranded struct {
	mu   sync.Mutex
	list []strandedWork
}

type strandedWork struct {
	*git.Workspace
	pool *git.Pool
}

func (st *stranded) add(ws *git.Workspace, pool *git.Pool) {
	st.mu.Lock()
	defer st.mu.Unlock()
	st.list = append(st.list, strandedWork{ws, pool})
}

func (st *stranded) remove(w strandedWork) {
	st.mu.Lock()
	defer st.mu.Unlock()
	st.list = slices.DeleteFunc(st.list, func(other strandedWork) bool { return other == w })
}

func (st *stranded) all() []strandedWork {
	st.mu.Lock()
	defer st.mu.Unlock()
	return slices.Clone(st.list)
}

// rescue pins a stranded workspace's work, and only then gives the workspace up.
func (s *supervisor) rescue(ctx context.Context, w strandedWork) error {
	shop := s.latest.Load()
	ctx, cancel := withWakingTimeout(ctx, max(shop.Timeout, time.Minute))
	defer cancel()
	if _, err := w.Save(ctx, shop.box.gitIn(w.Workspace), w.Label+rescued); err != nil {
		return fmt.Errorf("the work could not be handed off: %w. It is kept in %s; the next start tries to save it as %s", err, w.Dir, git.RefPrefix+w.Label+rescued)
	}
	s.stranded.remove(w)
	_ = w.pool.Put(w.Workspace) // closing the pool tries again, and reports
	return nil
}

// releaseWork ends a claim that edits, so that the next attempt starts from its work.
func (s *supervisor) releaseWork(ctx context.Context, repo *git.Repo, lease *substrate.Lease, reason string) error {
	for _, w := range s.stranded.all() {
		if w.Label != pinName(lease) {
			continue
		}
		if err := s.rescue(ctx, w); err != nil {
			// Whether the disk or the worker is the cause, another launch would meet it again.
			return lease.Hold(ctx, substrate.Verdict{Note: string(redact([]byte(err.Error()), nil))}, substrate.CauseQuestion)
		}
	}
	for _, name := range []string{pinName(lease) + rescued, pinName(lease)} {
		change, err := repo.Saved(ctx, name)
		if err != nil {
			return err
		}
		// The claim also pins a commit that a pulling worker named before it.
		if earlier := lease.Task.Commit; change.IsZero() || earlier != "" && strings.HasPrefix(change.Commit, earlier) {
			continue
		}
		if err = lease.Interrupt(ctx, reason+"; its work is saved as "+git.RefPrefix+name, handoff(change)); unlessLost(err) != nil {
			s.progress.say("The work on #%d is saved as %s, but the board could not be told.", lease.Task.Number, git.RefPrefix+name)
		}
		return err
	}
	return lease.Interrupt(ctx, reason, nil)
}
