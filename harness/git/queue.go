package git

import (
	"context"
	"errors"
	"slices"
)

// Item is an approved change that waits to land. Message.Task identifies it.
type Item struct {
	Change  Change
	Message Message
}

// CheckResult is the verdict of the checks on one tree.
type CheckResult struct {
	Passed bool
	Output string
}

// Status is what became of an Item.
type Status string

// The statuses.
const (
	// StatusLanded: the item is on the branch, since now or since earlier.
	StatusLanded Status = "landed"
	// StatusNoChange: the checks passed, and the item needed no commit.
	StatusNoChange Status = "no_change"
	// StatusConflict: the item does not apply to the branch.
	StatusConflict Status = "conflict"
	// StatusFailed: the checks pass without the item and fail with it.
	StatusFailed Status = "failed"
	// StatusTipFails: the checks fail with the item, and on the bare tip too.
	StatusTipFails Status = "tip_fails"
	// StatusObstructed: a person's checkout is in the way; see Repo.Obstacles.
	StatusObstructed Status = "obstructed"
)

// Outcome is a Status with its particulars.
type Outcome struct {
	Status Status
	Landed Change   // StatusLanded: the commit and its parent
	Files  []string // StatusConflict, StatusObstructed: the files concerned
	Reason string   // StatusConflict, StatusObstructed: a sentence for a person
	Output string   // StatusFailed, StatusTipFails: the check's output
}

// Land lands items on branch in order, one commit each, and reports each item
// once, after the branch has durably moved. It checks them as one stack, and
// bisects a stack that fails.
//
// check must run the project's check and those of the given items on commit.
// Before an item is blamed, it gets no items for the bare tip, and must not
// answer from memory. An error from check or report ends Land, and the items
// not yet reported can be passed to Land again.
func Land(ctx context.Context, repo *Repo, branch string, items []Item,
	check func(ctx context.Context, commit string, items []Item) (CheckResult, error),
	report func(Item, Outcome) error,
) (err error) {
	q := &queue{repo: repo, branch: branch, waiting: slices.Clone(items), check: check, report: report}
	defer func() {
		if q.holding {
			err = errors.Join(err, repo.deleteRefs(context.WithoutCancel(ctx), heldPrefix, stackName))
		}
	}()
	for len(q.waiting) > 0 {
		if err := q.round(ctx); err != nil && !errors.Is(err, ErrMoved) {
			return err
		}
	}
	for _, e := range q.excused {
		if err := report(e.item, Outcome{Status: StatusTipFails, Output: e.output}); err != nil {
			return err
		}
	}
	return nil
}

const stackName = "stack"

type queue struct {
	repo    *Repo
	branch  string
	waiting []Item
	check   func(context.Context, string, []Item) (CheckResult, error)
	report  func(Item, Outcome) error

	failingTip string    // a tip that fails the check by itself
	excused    []excused // failed on that tip; they get another turn if it moves
	refused    bool      // the last Advance was obstructed
	holding    bool      // the stack's ref exists
}

type excused struct {
	item   Item
	output string
}

// layer is an item in a stack. Base equals Commit if it needed no commit.
type layer struct {
	item Item
	Change
}

// round stacks the waiting items, lands those below the first that fails, and
// sends that one back.
func (q *queue) round(ctx context.Context) error {
	tip, err := q.repo.Tip(ctx, q.branch)
	if err != nil {
		return err
	}
	if err := q.dropLanded(ctx, tip); err != nil {
		return err
	}
	stack, err := q.stack(ctx, tip)
	if err != nil || len(stack) == 0 {
		return err
	}
	good, output, err := q.bisect(ctx, stack)
	if err != nil {
		return err
	}
	if good > 0 {
		if landed, err := q.advance(ctx, tip, stack[:good]); !landed || good == len(stack) {
			return err
		}
	}
	return q.blame(ctx, stack[good].Base, stack[good].item, output)
}

func (q *queue) finish(item Item, outcome Outcome) error {
	q.remove(item)
	return q.report(item, outcome)
}

func (q *queue) remove(item Item) {
	q.waiting = slices.DeleteFunc(q.waiting, func(i Item) bool { return i.Message.Task == item.Message.Task })
}

func (q *queue) dropLanded(ctx context.Context, tip string) error {
	var ids, bases []string
	for _, item := range q.waiting {
		if !item.Change.IsZero() {
			ids, bases = append(ids, item.Message.Task), append(bases, item.Change.Base)
		}
	}
	landed, err := q.repo.landedAt(ctx, tip, ids, bases)
	if err != nil {
		return err
	}
	for _, item := range slices.Clone(q.waiting) {
		if change, ok := landed[item.Message.Task]; ok {
			if err := q.finish(item, Outcome{Status: StatusLanded, Landed: change}); err != nil {
				return err
			}
		}
	}
	return nil
}

// stack applies the waiting items to tip, one on another. An item that
// conflicts above others keeps waiting, since those may yet fail.
func (q *queue) stack(ctx context.Context, tip string) ([]layer, error) {
	checkouts, err := q.repo.survey(ctx, q.branch)
	if err != nil {
		return nil, err
	}
	var stack []layer
	top := tip
	for _, item := range slices.Clone(q.waiting) {
		commit, err := q.repo.Apply(ctx, top, item.Change, item.Message)
		if errors.Is(err, ErrNothingToCommit) {
			commit, err = top, nil
		}
		step := Change{Base: top, Commit: commit}
		if err == nil {
			err = q.repo.obstruction(ctx, checkouts, step)
		}
		outcome, refused := refusal(err)
		switch {
		case err == nil:
			stack, top = append(stack, layer{item, step}), commit
		case !refused:
			return nil, err
		case outcome.Status == StatusObstructed || top == tip:
			if err := q.finish(item, outcome); err != nil {
				return nil, err
			}
		}
		// Bisecting says nothing on a failing tip: look for the one that mends it.
		if tip == q.failingTip && len(stack) == 1 {
			break
		}
	}
	if top == tip {
		return stack, nil
	}
	q.holding = true
	return stack, q.repo.setRef(ctx, heldPrefix+stackName, top)
}

// refusal turns a conflict or an obstruction into an Outcome.
func refusal(err error) (Outcome, bool) {
	if e, ok := errors.AsType[*ConflictError](err); ok {
		return Outcome{Status: StatusConflict, Files: e.Files, Reason: e.Error()}, true
	}
	if e, ok := errors.AsType[*ObstructedError](err); ok {
		return Outcome{Status: StatusObstructed, Files: e.Files, Reason: e.Error()}, true
	}
	return Outcome{}, false
}

// bisect returns how many layers pass together, such that one more fails, and
// the output of that failure.
func (q *queue) bisect(ctx context.Context, stack []layer) (good int, output string, err error) {
	items := make([]Item, len(stack))
	for i, l := range stack {
		items[i] = l.item
	}
	bad := len(stack) + 1
	for n := len(stack); n > good; n = (good + bad) / 2 {
		result, err := q.check(ctx, stack[n-1].Commit, items[:n:n])
		if err != nil {
			return 0, "", err
		}
		if result.Passed {
			good = n
		} else {
			bad, output = n, result.Output
		}
	}
	return good, output, nil
}

// blame deals with an item that fails directly on the tip.
func (q *queue) blame(ctx context.Context, tip string, item Item, output string) error {
	if tip != q.failingTip {
		bare, err := q.check(ctx, tip, nil)
		if err != nil {
			return err
		}
		if !bare.Passed {
			q.failingTip = tip
		}
	}
	if err := q.repo.expectTip(ctx, q.branch, tip); err != nil {
		q.retryExcused()
		return err
	}
	if tip != q.failingTip {
		return q.finish(item, Outcome{Status: StatusFailed, Output: output})
	}
	q.remove(item)
	q.excused = append(q.excused, excused{item, output})
	return nil
}

func (q *queue) retryExcused() {
	var items []Item
	for _, e := range q.excused {
		items = append(items, e.item)
	}
	q.waiting, q.excused = append(items, q.waiting...), nil
}

// advance moves the branch to the top of layers and reports them.
func (q *queue) advance(ctx context.Context, tip string, layers []layer) (landed bool, err error) {
	top := layers[len(layers)-1].Commit
	err = q.repo.Advance(ctx, q.branch, tip, top)
	obstructed, refused := refusal(err)
	if err != nil && !refused {
		return false, err
	}
	// An obstacle that came during the check shows in the next stack, which goes
	// round it. One that only git sees does not, so the second refusal is final.
	if q.refused = refused && !q.refused; q.refused {
		return false, nil
	}
	for _, l := range layers {
		outcome := Outcome{Status: StatusLanded, Landed: l.Change}
		if refused {
			outcome = obstructed
		} else if l.Base == l.Commit {
			outcome = Outcome{Status: StatusNoChange}
		}
		if err := q.finish(l.item, outcome); err != nil {
			return false, err
		}
	}
	if !refused && top != tip {
		q.retryExcused()
	}
	return !refused, nil
}
