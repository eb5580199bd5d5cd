package harness

import (
	"context"
	"errors"
	"path/filepath"
	"time"
)

// baselineRetry is how long a check that failed on the branch is believed, since
// its cause may lie outside the tree.
const baselineRetry = 10 * time.Minute

// baseline is how the check fares on the branch itself. No model is launched
// before it is known: a check that cannot pass would burn every task's attempts.
type baseline struct {
	shop *workshop
	tip  string
	at   time.Time
	// failed is nil if the check passes.
	failed *failedCommand
}

func (b *baseline) unrunnable() bool { return b.failed != nil && b.failed.unrunnable }

func (b *baseline) refusal() error { return b.failed.refusal() }

// currentBaseline returns nil if the branch has to be examined, or examined again.
func (s *supervisor) currentBaseline(ctx context.Context) *baseline {
	b := s.baseline.Load()
	stale := b != nil && b.shop != s.shop // its job began before an apply
	if b != nil && !stale && b.failed != nil && len(s.jobs) == 0 {
		tip, err := s.shop.repo.Tip(ctx, s.shop.Branch)
		stale = err != nil || tip != b.tip || time.Since(b.at) > baselineRetry
	}
	if stale {
		s.baseline.Store(nil)
		return nil
	}
	return b
}

// runBaseline is the job that learns the baseline.
func (s *supervisor) runBaseline(ctx context.Context, w *workshop) error {
	if w.repo == nil || w.Check == "" && w.Setup == "" {
		s.baseline.Store(&baseline{shop: w})
		return nil
	}
	tip, err := w.repo.Tip(ctx, w.Branch)
	if err != nil {
		return err
	}
	if w.Check != "" {
		left, err := s.unproven(ctx, w, tip, w.checks())
		if err != nil {
			return err
		}
		if left == nil {
			s.baseline.Store(&baseline{shop: w, tip: tip})
			return nil
		}
		s.progress.say("Running the check once on %s before anything is launched.", w.Branch)
	}
	log, err := w.transcript(filepath.Join(s.files.Logs, "branch.log"))
	if err != nil {
		return err
	}
	defer log.close()
	_, err = s.examine(ctx, w, tip, log)
	return err
}

// examine runs the set-up step and the project's check on the branch's tip, whatever
// is remembered of it, and makes the result the baseline.
func (s *supervisor) examine(ctx context.Context, w *workshop, tip string, log *transcript) (*baseline, error) {
	failed, err := s.prove(ctx, w, tip, w.checks(), log)
	if err != nil {
		return nil, err
	}
	b := &baseline{shop: w, tip: tip, at: time.Now(), failed: failed}
	if before := s.baseline.Swap(b); failed != nil && !failed.unrunnable && (before == nil || before.failed == nil) {
		s.progress.say("The check already fails on %s, so one task is worked at a time.", w.Branch)
	}
	return b, nil
}

var errUnrunnable = errors.New("the check cannot run on the branch either")

// recheckBranch comes before any change is blamed for the project's check. A tool, a service
// or the network may have gone since the branch passed, and then every change would fail in turn.
func (s *supervisor) recheckBranch(ctx context.Context, w *workshop, log *transcript) (*baseline, error) {
	tip, err := w.repo.Tip(ctx, w.Branch)
	if err != nil {
		return nil, err
	}
	b, err := s.examine(ctx, w, tip, log)
	if err == nil && b.unrunnable() {
		return nil, errUnrunnable
	}
	return b, err
}
