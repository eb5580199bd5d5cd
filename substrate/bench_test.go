package substrate

import (
	"path/filepath"
	"sync"
	"testing"
)

// BenchmarkLifeCycle is for profiling. The figures beside the peers' come from testdata/bench.
func BenchmarkLifeCycle(b *testing.B) {
	for _, callers := range []int{1, 32} {
		b.Run(plural(callers, "caller"), func(b *testing.B) { lifeCycles(b, callers) })
	}
}

func lifeCycles(b *testing.B, callers int) {
	ctx := b.Context()
	board := got(Create(ctx, filepath.Join(b.TempDir(), "board.db")))
	defer board.Close()
	owner := got(board.Owner())
	must(owner.Apply(ctx, rigWorkflow()))
	var running sync.WaitGroup
	b.ReportAllocs()
	b.ResetTimer()
	for range callers {
		running.Go(func() {
			worker := got(board.Authenticate(got(owner.Mint(ctx, TokenRequest{Family: hand})).Token))
			for range b.N / callers {
				got(owner.Add(ctx, NewTask{Title: "A job", Lane: jobs}))
				got(worker.Claim(ctx, "", 0))
				got(worker.Advance(ctx, Verdict{}))
			}
		})
	}
	running.Wait()
}
