package substrate

import (
	"context"
	"sync"
	"time"
)

const (
	// slowPoll catches a writer that died between its commit and its signal.
	slowPoll = 5 * time.Second
	// blindPoll serves where the signal cannot be listened for.
	blindPoll = 100 * time.Millisecond
)

type waker struct {
	mu      sync.Mutex
	changed chan struct{}
	stop    context.CancelFunc
}

// Changed returns a channel that closes when any process next commits, and after
// a few seconds in any case. Call it before the read whose answer you wait on.
func (b *Board) Changed() <-chan struct{} {
	w := &b.waker
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.stop == nil {
		w.watch(b.files.Mark)
	}
	if w.changed == nil {
		w.changed = make(chan struct{})
	}
	return w.changed
}

func (w *waker) watch(path string) {
	ctx, stop := context.WithCancel(context.Background())
	w.stop = stop
	if listen(ctx, path, w.wake) != nil {
		go func() {
			for ; ctx.Err() == nil; w.wake() {
				time.Sleep(blindPoll)
			}
		}()
	}
}

func (w *waker) wake() {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.changed != nil {
		close(w.changed)
		w.changed = nil
	}
}

func (w *waker) close() {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.stop != nil {
		w.stop()
	}
}

// await calls try until it is satisfied, sleeping between tries until the board
// changes or the time that try names, if any. After patience it gives up quietly.
func (b *Board) await(ctx context.Context, patience time.Duration, try func() (satisfied bool, again time.Time)) error {
	if satisfied, _ := try(); satisfied || patience <= 0 {
		return nil
	}
	deadline := time.After(patience)
	for {
		changed := b.Changed()
		satisfied, again := try()
		if satisfied {
			return nil
		}
		var due <-chan time.Time
		if !again.IsZero() {
			due = time.After(again.Sub(b.Now()))
		}
		select {
		case <-changed:
		case <-due:
		case <-deadline:
			return nil
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}
