package git

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// landing is what one call of Land did.
type landing struct {
	statuses string // in the order of the items
	outcomes []Outcome
	checks   int
}

// land runs Land with a check that fails where fails says so, and verifies
// that each item is reported once and that the branch holds only passed trees.
func (f *fixture) land(items []Item, fails func(files []string, items []Item) bool) landing {
	f.t.Helper()
	result := landing{outcomes: make([]Outcome, len(items))}
	passed := map[string][]Item{}
	err := Land(f.ctx, f.Repo, trunk, items, func(ctx context.Context, commit string, items []Item) (CheckResult, error) {
		result.checks++
		names, err := f.git(ctx, "ls-tree", "--name-only", commit)
		if fails != nil && fails(strings.Fields(names), items) {
			return CheckResult{Output: "it broke"}, err
		}
		passed[commit] = items
		return CheckResult{Passed: true}, err
	}, func(item Item, outcome Outcome) error {
		i := slices.Index(items, item)
		f.is.Equal(result.outcomes[i].Status, Status(""))
		result.outcomes[i] = outcome
		if outcome.Status == StatusLanded && result.checks > 0 {
			f.is.True(slices.Contains(passed[f.tip()], item))
		}
		return nil
	})
	f.is.NoErr(err)
	for _, outcome := range result.outcomes {
		result.statuses = strings.TrimSpace(result.statuses + " " + string(outcome.Status))
	}
	f.is.Equal(f.sh("git for-each-ref "+heldPrefix+stackName), "")
	return result
}

func has(file string) func([]string, []Item) bool {
	return func(files []string, _ []Item) bool { return slices.Contains(files, file) }
}

func TestSixteenChangesLandInFewChecksWhereverTheCulpritIs(t *testing.T) {
	f := newFixture(t, "")
	var scripts []string
	for i := range 16 {
		scripts = append(scripts, fmt.Sprint("touch f", i))
	}
	items, base := f.items(scripts...), f.tip()
	all := f.land(items, nil)
	f.is.Equal(all.checks, 1)
	f.is.Equal(f.sh("git rev-list --count --no-merges "+base+"..trunk"), "16")
	again := f.land(items, nil)
	f.is.Equal(again.checks, 0)
	f.is.Equal(again.outcomes, all.outcomes)

	for culprit := range items {
		f.sh("git reset -q --hard " + base)
		got := f.land(items, has(fmt.Sprint("f", culprit)))
		want := slices.Repeat([]string{"landed"}, 16)
		want[culprit] = "failed"
		f.is.Equal(got.statuses, strings.Join(want, " "))
		f.is.Equal(got.outcomes[culprit].Output, "it broke")
		f.is.True(got.checks <= 7)
		f.is.Equal(f.sh("git rev-list --count "+base+"..trunk; git status -s"), "15")
	}
}

func TestAConflictCountsOnlyAgainstWhatLands(t *testing.T) {
	f := newFixture(t, "")
	got := f.land(f.items("echo 1 >b; touch bad", "echo 2 >b", "echo 3 >b", "touch c"), has("bad"))
	f.is.Equal(got.statuses, "failed landed conflict landed")
	f.is.Equal(got.outcomes[2].Files, []string{"b"})
	f.is.Equal(f.sh("cat b"), "2")
}

func TestAChangeContainedOnlyInACulpritStillLands(t *testing.T) {
	f := newFixture(t, "")
	f.is.Equal(f.land(f.items("touch c bad", "touch c", "touch c", ":"), has("bad")).statuses, "failed landed no_change no_change")
}

func TestOfTwoThatFailOnlyTogetherTheLaterGoesBack(t *testing.T) {
	f := newFixture(t, "")
	items := f.items("touch x", "touch y", "touch z")
	got := f.land(items, func(files []string, checked []Item) bool {
		return slices.Contains(checked, items[0]) && slices.Contains(files, "y") // the first item's own check
	})
	f.is.Equal(got.statuses, "landed failed landed")
}

func TestAFailingTipBlamesNobodyAndCanBeMended(t *testing.T) {
	f := newFixture(t, "touch broken")
	base := f.tip()
	items := f.items("touch x", "rm broken", "touch bad", "touch y")
	fails := func(files []string, _ []Item) bool { return has("broken")(files, nil) || has("bad")(files, nil) }
	f.is.Equal(f.land([]Item{items[0], items[3]}, fails).statuses, "tip_fails tip_fails")
	f.is.Equal(f.tip(), base)
	f.is.Equal(f.land(items, fails).statuses, "landed landed failed landed")
}

func TestWhatAPersonDoesDuringTheCheckIsRespected(t *testing.T) {
	for person, want := range map[string]string{
		"touch p; git add p; git commit -qm person":   "landed landed",
		"echo p >x; git add x; git commit -qm person": "conflict landed",
		"echo p >x": "obstructed landed",
		"touch -t 200001010000 .git/refs/heads/trunk.lock": "obstructed obstructed",
	} {
		f := newFixture(t, "")
		acted := false
		got := f.land(f.items("echo x >x", "echo y >y"), func([]string, []Item) bool {
			if !acted {
				acted = true
				f.sh(person)
			}
			return false
		})
		f.is.Equal(got.statuses, want)
		f.is.Equal(got.checks, 2)
	}
}

func TestAnObstructedItemCostsNoCheckAndHoldsNobodyUp(t *testing.T) {
	f := newFixture(t, "")
	items := f.items("echo w >b", "touch c")
	f.sh("echo mine >b")
	got := f.land(items, nil)
	f.is.Equal(got.statuses, "obstructed landed")
	f.is.Equal(got.outcomes[0].Files, []string{"b"})
	f.is.Equal(got.checks, 1)
}

func TestACheckThatCannotRunMovesNothing(t *testing.T) {
	f := newFixture(t, "")
	base, broken := f.tip(), errors.New("no disk")
	err := Land(f.ctx, f.Repo, trunk, f.items("touch c"),
		func(context.Context, string, []Item) (CheckResult, error) { return CheckResult{Passed: true}, broken },
		func(Item, Outcome) error { return errors.New("reported") })
	f.is.True(errors.Is(err, broken))
	f.is.Equal(f.tip(), base)
}

func TestWorkLandsInEveryKindOfRepository(t *testing.T) {
	clone := func(options string) func(*testing.T) *fixture {
		return func(t *testing.T) *fixture {
			origin := newFixture(t, "git commit -q --allow-empty -m older; mkdir d; echo x >d/x")
			origin.sh(`git clone -q ` + options + ` "file://$PWD" ../copy`)
			return openFixture(t, filepath.Join(origin.Top, "../copy"))
		}
	}
	for name, open := range map[string]func(*testing.T) *fixture{
		"sha256":           func(t *testing.T) *fixture { return newFixture(t, "", "--object-format=sha256") },
		"autocrlf":         func(t *testing.T) *fixture { return newFixture(t, "git config core.autocrlf true") },
		"shallow":          clone("--depth 1"),
		"sparse":           clone("--sparse"),
		"separate git dir": clone("--separate-git-dir ../elsewhere"),
		"linked worktree": func(t *testing.T) *fixture {
			main := newFixture(t, "")
			main.sh("git checkout -qb other; git worktree add -q ../linked trunk")
			return openFixture(t, filepath.Join(main.Top, "../linked"))
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := open(t)
			f.is.NoErr(f.Preflight(f.ctx, trunk))
			items := f.items("git log; echo c >c", "mkdir -p d; echo y >d/x; git add d; git commit -qm y")
			f.is.Equal(f.land(items, nil).statuses, "landed landed")
			f.is.Equal(f.sh("git status -s; git fsck --no-dangling; git diff --name-only HEAD~2; ls c"), "c\nd/x\nc")
		})
	}
}
