package substrate

import "fmt"

// maxConflicts is how often a task may lose a race to the branch before a person
// is asked. Conflicts are nobody's fault, so they do not use up attempts.
const maxConflicts = 10

// settle works out the state of a task that nobody holds, and saves it.
func (t *tx) settle(k *task) {
	k.Holder = ""
	if k.Stage == t.laneOf(k).EndStage() {
		t.finish(k)
		return
	}
	if limit := t.workflow.Budget.TokensPerTask; limit > 0 && k.trail.Tokens >= limit && k.trail.Cause == "" && !t.stageOf(k).Builtin() {
		t.blockByRule(k, CauseBudget, fmt.Sprintf("it has used %d tokens, and the budget tokens_per_task is %d", k.trail.Tokens, limit))
	}
	k.State = k.trail.state()
	t.save(k)
}

func (r trail) state() State {
	switch {
	case r.Cause != "" && r.Cause != CauseCheckout:
		return StateBlocked
	case r.Cause == CauseCheckout || r.Unmet > 0:
		return StateWaiting
	}
	return StateReady
}

func (t *tx) blockByRule(k *task, cause Cause, reason string) {
	k.trail.Cause, k.Reason = cause, reason
	t.record(k, Event{Kind: EventBlocked, Family: FamilyRules, Note: reason})
}

// finish makes a task done, clears the strikes of those who delivered it, and
// frees the tasks that waited for it.
func (t *tx) finish(k *task) {
	for _, d := range k.trail.Deliveries {
		t.clearStrikes(d)
	}
	k.State, k.Reason, k.Caveat, k.trail = StateDone, "", k.trail.Caveat, trail{}
	t.save(k)
	t.eachDependent(k, func(next *task) {
		next.trail.Unmet--
		t.settle(next)
	})
}

func (t *tx) eachDependent(k *task, visit func(*task)) {
	for _, number := range t.numbers(`SELECT task_id FROM prerequisites WHERE after_id = ?`, k.Number) {
		if next := t.task(number); !next.State.Finished() {
			visit(next)
		}
	}
}

// charge counts a failure at the stage that the task is now at. Enough of them
// escalate that stage, and then block the task for a person.
func (t *tx) charge(k *task, reason string) {
	if k.trail.Failures == nil {
		k.trail.Failures = map[string]int{}
	}
	k.trail.Failures[k.Stage]++
	k.Reason = reason
	switch failures, limits := k.trail.Failures[k.Stage], t.workflow.Limits; {
	case failures >= limits.Attempts:
		t.blockByRule(k, CauseAttempts, fmt.Sprintf("%s at %s; the last: %s", plural(failures, "failed attempt"), k.Stage, reason))
	case failures == limits.EscalateAfter && !t.stageOf(k).Builtin():
		t.record(k, Event{Kind: EventEscalated, Family: FamilyRules, Note: fmt.Sprintf("%s at %s, so it goes to %s if a family has it", plural(failures, "failure"), k.Stage, FeatureTier2)})
	}
}

// chargeConflict counts a conflict against its own cap.
func (t *tx) chargeConflict(k *task, reason string) {
	k.Reason = reason
	if k.trail.Conflicts++; k.trail.Conflicts >= maxConflicts {
		t.blockByRule(k, CauseConflicts, fmt.Sprintf("%s; the last: %s", plural(k.trail.Conflicts, "conflict"), reason))
	}
}
