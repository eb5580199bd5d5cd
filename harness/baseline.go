package harness

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"ainarres/substrate"
)

// baselineRetry is how long a check that failed on the branch is believed, since
// its cause may lie outside the tree.
const baselineRetry = 10 * time.Minute

// baseline is how the check fares on the branch itself. No model is launched
// before it is known: a check that cannot pass would burn every task's attempts.
type baseline struct {
	tip string
	at  time.Time
	// failed is nil if the check passes.
	failed *failedCommand
	// setup is true if it was the set-up step that failed.
	setup bool
}

func (b *baseline) unrunnable() bool { return b.failed != nil && (b.setup || b.failed.unrunnable) }

func (b *baseline) refusal() error {
	what := "the check"
	if b.setup {
		what = "the set-up step"
	}
	return substrate.Refuse(substrate.CodeInvalid, "%s cannot run in a fresh workspace, so nothing is launched; fix check, setup or writable in ainarres.toml, and commit what they need: %v", what, b.failed)
}

// examineBranch runs the set-up step and the project's check on the branch's tip.
func (w *workshop) examineBranch(ctx context.Context, files substrate.Files, passed func(tip string) error) (*baseline, error) {
	if w.repo == nil || w.Check == "" && w.Setup == "" {
		return &baseline{}, nil
	}
	tip, err := w.repo.Tip(ctx, w.Branch)
	if err != nil {
		return nil, err
	}
	log, err := newTranscript(filepath.Join(files.Logs, "branch.log"))
	if err != nil {
		return nil, err
	}
	defer log.close()
	err = w.runChecks(ctx, tip, slices.DeleteFunc([]string{w.Check}, func(c string) bool { return c == "" }), log, func(string) error { return passed(tip) })
	b := &baseline{tip: tip, at: time.Now()}
	if failed, ok := errors.AsType[*failedCommand](err); ok {
		b.failed, b.setup, err = failed, failed.command == w.Setup, nil
	}
	return b, err
}

// runBaseline is the job that learns the baseline.
func (s *supervisor) runBaseline(ctx context.Context, w *workshop) error {
	if w.repo != nil && w.Check != "" {
		tip, err := w.repo.Tip(ctx, w.Branch)
		if err != nil {
			return err
		}
		if passed, err := s.passed(ctx, w, tip, false); err != nil || passed {
			if passed {
				s.baseline.Store(&baseline{tip: tip})
			}
			return err
		}
		s.progress.say("Running the check once on %s before anything is launched.", w.Branch)
	}
	b, err := w.examineBranch(ctx, s.files, func(tip string) error {
		_, err := s.passed(ctx, w, tip, true)
		return err
	})
	if err != nil {
		return err
	}
	if s.baseline.Store(b); b.failed != nil && !b.unrunnable() {
		s.progress.say("The check already fails on %s, so one task is worked at a time.", w.Branch)
	}
	return nil
}

// passed asks, or with mark records, that the project's check passed on a commit.
func (s *supervisor) passed(ctx context.Context, w *workshop, commit string, mark bool) (bool, error) {
	tree, err := w.repo.Tree(ctx, commit)
	if err != nil {
		return false, err
	}
	if mark {
		return true, s.board.MarkPassed(ctx, tree, w.Setup, w.Check)
	}
	return s.board.Passed(ctx, tree, w.Setup, w.Check)
}

// currentBaseline returns nil if the branch has to be examined, or examined again.
func (s *supervisor) currentBaseline(ctx context.Context) *baseline {
	b := s.baseline.Load()
	if b == nil || b.failed == nil || len(s.jobs) > 0 {
		return b
	}
	if tip, err := s.shop.repo.Tip(ctx, s.shop.Branch); err != nil || tip != b.tip || time.Since(b.at) > baselineRetry {
		s.baseline.Store(nil)
		return nil
	}
	return b
}

// The focus is the one task that is worked while the branch fails its check. It is
// kept in a file, so that a restart does not spend another task's attempts.
func (s *supervisor) focusFile() string { return filepath.Join(s.files.Run, "focus") }

func (s *supervisor) setFocus(b *baseline, task int64) error {
	return writeFile(s.focusFile(), fmt.Appendf(nil, "%s %d", b.tip, task))
}

// narrow keeps of the demand only what moves the focus, and says what is going on.
func (s *supervisor) narrow(ctx context.Context, b *baseline, demand map[string]int64) (substrate.Notice, error) {
	firstLine, _, _ := strings.Cut(b.failed.Error(), "\n")
	notice := substrate.Notice{
		Kind: substrate.NoticeCheckFailing, Fix: "ainarres doctor",
		Text: fmt.Sprintf("the check already fails on %s (%s), so one task is worked at a time", s.shop.Branch, firstLine),
	}
	memo, _ := os.ReadFile(s.focusFile()) // no file is no focus
	number, err := strconv.ParseInt(strings.TrimPrefix(string(memo), b.tip+" "), 10, 64)
	if err != nil {
		return notice, nil //nolint:nilerr // the focus was another tip's
	}
	state, takers, err := s.board.Takers(ctx, number)
	switch {
	case substrate.CodeOf(err) == substrate.CodeNotFound, state.Finished(), state == substrate.StateWaiting:
		return notice, nil
	case state == substrate.StateBlocked:
		notice.Subject, notice.Fix = "held", fmt.Sprintf("ainarres show %d", number)
		notice.Text = fmt.Sprintf("the check fails on %s (%s) and #%d ended blocked, so nothing else is launched; mend the branch, or unblock or cancel #%d", s.shop.Branch, firstLine, number, number)
	}
	for family := range demand {
		if state != substrate.StateReady || !slices.Contains(takers, family) {
			delete(demand, family)
		}
	}
	return notice, err
}
