package git

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"syscall"
	"testing"
	"time"
)

// eachSize runs bench on a small repository and on one of 20,000 files.
func eachSize(b *testing.B, bench func(*testing.B, *fixture)) {
	for _, folders := range []int{1, 1000} {
		b.Run(fmt.Sprint("files=", folders*20), func(b *testing.B) {
			bench(b, newFixture(b, fmt.Sprintf(`git config gc.auto 0; names=$(seq 20)
				for d in $(seq %d); do mkdir d$d; for f in $names; do echo $d $f >d$d/$f; done; done`, folders)))
		})
	}
}

// cpuTime counts this process and the children that it has waited for.
func cpuTime(f *fixture) (total time.Duration) {
	for _, who := range []int{syscall.RUSAGE_SELF, syscall.RUSAGE_CHILDREN} {
		var usage syscall.Rusage
		f.is.NoErr(syscall.Getrusage(who, &usage))
		total += time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
	}
	return total
}

func BenchmarkBareSharedClone(b *testing.B) {
	eachSize(b, func(b *testing.B, f *fixture) {
		for b.Loop() {
			_, err := f.git(f.ctx, "clone", "-q", "--shared", ".", b.TempDir())
			f.is.NoErr(err)
		}
	})
}

func BenchmarkNewWorkspace(b *testing.B) {
	eachSize(b, func(b *testing.B, f *fixture) {
		p := f.pool(PoolConfig{})
		for b.Loop() {
			f.get(p, Checkout{})
		}
	})
}

// BenchmarkRecycledWorkspace times a Get and a Put.
func BenchmarkRecycledWorkspace(b *testing.B) {
	eachSize(b, func(b *testing.B, f *fixture) {
		p := f.pool(PoolConfig{})
		f.is.NoErr(p.Put(f.get(p, Checkout{})))
		for b.Loop() {
			ws := f.get(p, Checkout{})
			f.is.NoErr(os.WriteFile(filepath.Join(ws.Dir, "b"), []byte("edit"), 0o644))
			f.is.NoErr(p.Put(ws))
		}
	})
}

// BenchmarkTask is all the git work of one task that lands alone: three
// workspaces, a hand-off, and a landing on a checked-out branch.
func BenchmarkTask(b *testing.B) {
	eachSize(b, func(b *testing.B, f *fixture) {
		p := f.pool(PoolConfig{})
		f.is.NoErr(p.Put(f.get(p, Checkout{})))
		before := cpuTime(f)
		for b.Loop() {
			ws := f.get(p, Checkout{})
			f.is.NoErr(os.WriteFile(filepath.Join(ws.Dir, "b"), fmt.Append(nil, f.next), 0o644))
			change := f.handOff(ws)
			f.is.NoErr(p.Put(ws))
			for range 2 {
				f.is.NoErr(p.Put(f.get(p, Checkout{Commit: change.Commit, Base: change.Base})))
			}
			task := fmt.Sprint("task-", f.next)
			f.is.NoErr(Land(f.ctx, f.Repo, trunk, []Item{{change, Message{Title: "Work", Task: task}}},
				func(context.Context, string, []Item) (CheckResult, error) { return CheckResult{Passed: true}, nil },
				func(_ Item, outcome Outcome) error {
					f.is.Equal(outcome.Status, StatusLanded)
					return f.Unpin(f.ctx, task)
				}))
		}
		b.ReportMetric((cpuTime(f)-before).Seconds()*1000/float64(b.N), "cpu-ms/op")
	})
}
