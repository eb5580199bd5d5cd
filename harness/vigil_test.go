package harness

import (
	"context"
	"path/filepath"
	"testing"
	"time"

	"github.com/matryer/is"

	"ainarres/harness/config"
	"ainarres/substrate"
)

// choresBoard is a supervised board on a clock that the test moves, with one
// task in a lane that a launched family and a pulling one both work.
func choresBoard(t *testing.T) (s *supervisor, jump func(time.Duration)) {
	t.Helper()
	is, dir := is.New(t), t.TempDir()
	now := time.Now()
	board, err := substrate.Create(t.Context(), filepath.Join(dir, "board.db"), substrate.WithClock(func() time.Time { return now }))
	is.NoErr(err)
	t.Cleanup(func() { is.NoErr(board.Close()) })
	cfg, err := config.Parse(filepath.Join(dir, "ainarres.toml"), []byte(`
lane = [{ name = "chores", stage = [{ name = "todo", role = "worker", next = "done" }] }]
family = [{ name = "launched", harness = "script", command = "true", roles = ["worker"], lanes = ["chores"] }, { name = "puller", roles = ["worker"], lanes = ["chores"] }]`))
	is.NoErr(err)
	s = &supervisor{shop: &workshop{Config: cfg}, wallAt: board.Now(), monoAt: time.Now()}
	s.owner, err = board.Owner()
	is.NoErr(err)
	is.NoErr(apply(t.Context(), s.owner, cfg))
	_, err = s.owner.Add(t.Context(), substrate.NewTask{Title: "Sweep", Lane: "chores"})
	is.NoErr(err)
	s.board, err = s.owner.Supervise(t.Context())
	is.NoErr(err)
	t.Cleanup(func() { is.NoErr(s.board.Close()) })
	return s, func(d time.Duration) { now = now.Add(d) }
}

func TestAClockJumpIsGivenBackToAPullingWorker(t *testing.T) {
	is, ctx := is.New(t), t.Context()
	s, jump := choresBoard(t)
	token, err := s.owner.Mint(ctx, substrate.TokenRequest{Family: "puller", TTL: 48 * time.Hour})
	is.NoErr(err)
	puller, err := s.owner.Board().Authenticate(token.Token)
	is.NoErr(err)
	_, err = puller.Claim(ctx, "", 0)
	is.NoErr(err)
	for _, by := range []time.Duration{9 * time.Hour, -time.Hour} {
		jump(by)
		is.NoErr(s.noticeSleep(ctx))
		_, err = s.board.Claim(ctx, "launched")
		is.Equal(substrate.CodeOf(err), substrate.CodeEmpty)
	}
	jump(2 * time.Hour)
	s.monoAt = s.monoAt.Add(-2 * time.Hour) // this time really passed
	is.NoErr(s.noticeSleep(ctx))
	_, err = s.board.Claim(ctx, "launched")
	is.NoErr(err)
}

func TestAWorkerHasAMinuteToExitAfterItsVerdict(t *testing.T) {
	is, ctx := is.New(t), t.Context()
	s, _ := choresBoard(t)
	lease, err := s.board.Claim(ctx, "launched")
	is.NoErr(err)
	_, err = lease.Worker.Advance(ctx, substrate.Verdict{})
	is.NoErr(err)
	v := &vigil{launch: &launch{supervisor: s, shop: s.shop, lease: lease, log: &transcript{}}, awake: time.Minute}
	is.Equal(v.checkBoard(ctx), nil)
	v.awake += 59 * time.Second
	is.Equal(v.checkTime(), nil)
	v.awake += 2 * time.Second
	is.Equal(v.checkTime(), &ending{reason: "stopped, since it did not exit after its verdict"})
}

func TestAWorkerThatDiesWithTheSupervisorsSignalHasNotFailed(t *testing.T) {
	is := is.New(t)
	s, _ := choresBoard(t)
	lease, err := s.board.Claim(t.Context(), "launched")
	is.NoErr(err)
	v := &vigil{launch: &launch{supervisor: s, lease: lease}}
	ctx, stop := context.WithCancel(t.Context())
	is.Equal(v.excuse(ctx), nil)
	stop()
	is.Equal(v.excuse(ctx), &ending{reason: stoppedWithUs})
}

func TestTimeAsleepIsNotWakingTime(t *testing.T) {
	clock := &wakingClock{last: time.Now().Add(-8 * time.Hour)}
	is.New(t).Equal(clock.read(), maxClockGap)
}

func TestTheServiceKeepsTakingSnapshots(t *testing.T) {
	s, _ := choresBoard(t)
	ctx, stop := context.WithCancel(t.Context())
	due := make(chan time.Time)
	go func() { due <- time.Now(); stop() }()
	s.keepSnapshots(ctx, due)
	is.New(t).Equal(len(s.owner.Board().Files().ListSnapshots()), 1)
}
