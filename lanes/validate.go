package lanes

import (
	"slices"
	"strings"

	"ainarres/lanes/tomlfile"
	"ainarres/substrate"
)

// maxStages bounds a lane, whose checks walk the graph from every stage.
const maxStages = 100

// validate notes the lane's faults in the tables of its stages. A file keeps
// its first fault, so causes are checked before their consequences.
func validate(lane substrate.Lane, tables []*tomlfile.Table) {
	if len(tables) > maxStages {
		tables[maxStages].Fail("name", "lane %q has more than %d stages; divide it into several lanes", lane.Name, maxStages)
		return
	}
	for _, check := range []func(substrate.Lane, int, *tomlfile.Table){checkName, checkTargets, checkWorker, checkPaths} {
		for i, table := range tables {
			check(lane, i, table)
		}
	}
}

func checkName(lane substrate.Lane, i int, table *tomlfile.Table) {
	switch name := lane.Stages[i].Name; {
	case name == lane.EndStage():
		table.Fail("name", "%q is the end of lane %q, where nobody works; remove this stage or rename it", name, lane.Name)
	case slices.Index(stageNames(lane), name) < i:
		table.Fail("name", "lane %q has two stages named %q; rename or remove one", lane.Name, name)
	}
}

func checkTargets(lane substrate.Lane, i int, table *tomlfile.Table) {
	stage, names := lane.Stages[i], stageNames(lane)
	known := func(key, target string, choices []string) {
		if target != "" && !slices.Contains(choices, target) {
			table.Fail(key, "%s of stage %q names the unknown stage %q; use one of %s", key, stage.Name, target, strings.Join(choices, ", "))
		}
	}
	if stage.Next == "" {
		table.Fail("next", "stage %q is a dead end: it has no next; add next = %q, or name another stage", stage.Name, lane.EndStage())
	}
	if stage.Reject == lane.EndStage() {
		table.Fail("reject", "a task rejected at %q would count as finished; name the stage that reworks it", stage.Name)
	}
	known("next", stage.Next, append(names, lane.EndStage()))
	known("reject", stage.Reject, names)
	known("split", stage.Split, names)
	known("not_by", stage.NotBy, names)
	if stage.Split != "" && stage.Next == lane.EndStage() {
		table.Fail("next", "the children of a split at %q start at next, so they would be finished unworked; name a stage", stage.Name)
	}
}

// checkWorker refuses a stage that its kind of worker could never claim or leave.
func checkWorker(lane substrate.Lane, i int, table *tomlfile.Table) {
	stage := lane.Stages[i]
	integrator := stage.Role == substrate.RoleIntegrator
	if !integrator && slices.Contains(stage.Needs, substrate.FeatureIntegrate) {
		table.Fail("needs", "only the integrator holds %s, so nobody could work stage %q; remove it", substrate.FeatureIntegrate, stage.Name)
	}
	if !stage.Builtin() {
		return
	}
	forbid := func(key string, set bool) {
		if set {
			table.Fail(key, "the built-in %s works stage %q, so %s cannot apply; remove it", stage.Role, stage.Name, key)
		}
	}
	forbid("split", stage.Split != "")
	forbid("not_by", stage.NotBy != "")
	forbid("edits", stage.Edits)
	forbid("needs", slices.ContainsFunc(stage.Needs, func(f string) bool { return f != substrate.FeatureIntegrate }))
	if stage.Reject == "" || stage.Reject == stage.Name {
		table.Fail("reject", "stage %q runs the check, which can fail; set reject to the stage that reworks the change", stage.Name)
	}
	if integrator && stage.Next != lane.EndStage() {
		table.Fail("next", "a change has landed after stage %q, so it must come last; write next = %q", stage.Name, lane.EndStage())
	}
}

func checkPaths(lane substrate.Lane, i int, table *tomlfile.Table) {
	stage := lane.Stages[i]
	forward := func(s substrate.Stage) []string { return []string{s.Next} }
	anyMove := func(s substrate.Stage) []string { return []string{s.Next, s.Reject, s.Split} }
	switch {
	case !reachable(lane, anyMove, entries(lane)...)[stage.Name]:
		table.Fail("name", "stage %q is unreachable from %q, where tasks start; point a next or a reject at it, or remove it", stage.Name, lane.Stages[0].Name)
	case !reachable(lane, forward, stage.Name)[lane.EndStage()]:
		table.Fail("next", "stage %q is a dead end: next goes in a circle and never reaches %q; point a next there", stage.Name, lane.EndStage())
	case stage.NotBy != "" && (stage.NotBy == stage.Name || !reachable(lane, anyMove, stage.NotBy)[stage.Name]):
		table.Fail("not_by", "not_by names %q, which cannot come before %q; name an earlier stage", stage.NotBy, stage.Name)
	}
}

// entries are the stages at which a new task can start.
func entries(lane substrate.Lane) []string {
	var names []string
	for i, stage := range lane.Stages {
		if i == 0 || stage.Split != "" {
			names = append(names, stage.Name)
		}
	}
	return names
}

func reachable(lane substrate.Lane, moves func(substrate.Stage) []string, queue ...string) map[string]bool {
	seen := map[string]bool{}
	for ; len(queue) > 0; queue = queue[1:] {
		if stage, ok := lane.Stage(queue[0]); ok && !seen[stage.Name] {
			queue = append(queue, moves(stage)...)
		}
		seen[queue[0]] = true
	}
	return seen
}

func stageNames(lane substrate.Lane) []string {
	names := make([]string, len(lane.Stages))
	for i, stage := range lane.Stages {
		names[i] = stage.Name
	}
	return names
}
