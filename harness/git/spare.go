package git

import "context"

// manyFiles is the size from which a first checkout is slow enough to do ahead.
const manyFiles = 2000

// spare is a folder that is being checked out while workers work, so that the next
// stage of a large project does not wait for a whole new checkout.
type spare struct {
	stop context.CancelFunc
	done chan struct{}
	// awaited is true once a Get counts on it; freed then ends that wait.
	awaited bool
	freed   chan struct{}
}

// makeSpare follows a Get that left no folder idle.
func (p *Pool) makeSpare(like *Workspace) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(like.slot.files) < manyFiles || len(p.idle) > 0 || p.spare != nil || len(p.known) >= p.config.Max {
		return
	}
	s, err := p.newSlot()
	if err != nil {
		return // the next Get meets the same fault, and reports it
	}
	ctx, stop := context.WithCancel(context.Background())
	making := &spare{stop: stop, done: make(chan struct{}), freed: make(chan struct{}, 1)}
	p.spare = making
	go func(ws *Workspace) {
		defer close(making.done)
		defer stop()
		if ws.fill(ctx, s, p, nil) != nil || p.Put(ws) != nil {
			_ = p.discard(s.dir) // what stays is reported by Close
		}
		p.mu.Lock()
		defer p.mu.Unlock()
		p.spare = nil
	}(&Workspace{repo: p.repo, head: like.head, start: like.head})
}

// awaitSpare lets one Get wait for the spare, or for any folder that comes free sooner.
func (p *Pool) awaitSpare(ctx context.Context) {
	p.mu.Lock()
	making := p.spare
	if making == nil || making.awaited || len(p.idle) > 0 {
		p.mu.Unlock()
		return
	}
	making.awaited = true
	p.mu.Unlock()
	select {
	case <-making.freed:
	case <-making.done:
	case <-ctx.Done():
	}
}

// free is called, with the pool locked, when a folder becomes idle.
func (s *spare) free() {
	if s != nil && s.awaited && len(s.freed) == 0 {
		s.freed <- struct{}{}
	}
}

func (p *Pool) dropSpare() {
	p.mu.Lock()
	making := p.spare
	p.mu.Unlock()
	if making != nil {
		making.stop()
		<-making.done
	}
}
