package harness

import (
	"context"
	"time"
)

// maxClockGap is the most that the time between two readings counts for.
const maxClockGap = time.Second

// wakingClock counts only the time in which the supervisor ran, so that a machine's
// sleep or a Ctrl-Z is held against nobody. It must be read several times a second.
type wakingClock struct {
	last  time.Time
	awake time.Duration
}

func newWakingClock() *wakingClock { return &wakingClock{last: time.Now()} }

func (c *wakingClock) read() time.Duration {
	now := time.Now()
	c.awake, c.last = c.awake+min(now.Sub(c.last), maxClockGap), now
	return c.awake
}

// withWakingTimeout is context.WithTimeout in waking time. At the limit the
// context's cause, not its error, is context.DeadlineExceeded.
func withWakingTimeout(ctx context.Context, limit time.Duration) (context.Context, func()) {
	ctx, cancel := context.WithCancelCause(ctx)
	go func() {
		for clock := newWakingClock(); clock.read() < limit; {
			select {
			case <-ctx.Done():
				return
			case <-time.After(vigilTick):
			}
		}
		cancel(context.DeadlineExceeded)
	}()
	return ctx, func() { cancel(nil) }
}
