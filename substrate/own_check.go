package substrate

import "slices"

// A task's own check is run by the checker and the integrator. These rules see to it
// that no task which the supervisor works is done with its check unrun.

// checkWillRun refuses a check that nothing would run, for a task at this place.
func (t *tx) checkWillRun(at Task, check string) error {
	lane, _ := t.workflow.Lane(at.Lane)
	// Where all workers pull by themselves, it comes with the claim and is theirs to run.
	launches := func(f Family) bool { return f.Launched && slices.Contains(f.Lanes, at.Lane) }
	if check == "" || lane.checksFrom(at.Stage) || !slices.ContainsFunc(t.workflow.Families, launches) {
		return nil
	}
	return Refuse(CodeInvalid, "nothing would run the check %.60q, since a task at %s/%s can finish without a checker or an integrator; leave the check out, or give the lane such a stage", check, at.Lane, at.Stage)
}

// checksWillRun is checkWillRun for drafts that all start at one place.
func (t *tx) checksWillRun(at Task, drafts []Draft) error {
	checked, _ := find(drafts, func(d Draft) bool { return d.Check != "" })
	return t.checkWillRun(at, checked.Check)
}

// checksFrom reports whether every way forward from a stage runs a task's check.
func (l Lane) checksFrom(start string) bool {
	type step struct {
		stage  string
		edited bool
	}
	_, lands := l.Landing()
	for i, ahead := 0, []step{{stage: start}}; i < len(ahead); i++ {
		stage, open := l.Stage(ahead[i].stage)
		if !open && (!lands || ahead[i].edited) { // else nextStage goes by the integrator
			return false
		}
		for _, name := range []string{stage.Next, stage.Split} {
			if next := (step{name, ahead[i].edited || stage.Edits}); name != "" && !stage.Builtin() && !slices.Contains(ahead, next) {
				ahead = append(ahead, next)
			}
		}
	}
	return true
}

// nextStage is where an advance leads. A task with a check and no change, such as
// one that was split, ends by way of the integrator, which runs that on the branch.
func (t *tx) nextStage(h hold) string {
	k, lane := h.task, t.laneOf(h.task)
	if landing, lands := lane.Landing(); lands && h.stage.Next == lane.EndStage() && k.Check != "" && k.Commit == "" && !h.stage.Builtin() {
		return landing.Name
	}
	return h.stage.Next
}
