package substrate

import (
	"path/filepath"
	"runtime"
	"testing"
)

// BenchmarkLifeCycle is for profiling. The figures beside the peers' come from testdata/bench.
func BenchmarkLifeCycle(b *testing.B) {
	ctx := b.Context()
	board := got(Create(ctx, filepath.Join(b.TempDir(), "board.db")))
	defer board.Close()
	owner := got(board.Owner())
	must(owner.Apply(ctx, rigWorkflow()))
	b.SetParallelism(32 / runtime.GOMAXPROCS(0))
	b.ReportAllocs()
	b.ResetTimer()
	b.RunParallel(func(pb *testing.PB) {
		worker := got(board.Authenticate(got(owner.Mint(ctx, TokenRequest{Family: hand})).Token))
		for pb.Next() {
			got(owner.Add(ctx, NewTask{Title: "A job", Lane: jobs}))
			got(worker.Claim(ctx, "", 0))
			got(worker.Advance(ctx, Verdict{}))
		}
	})
}
