package harness

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"time"

	"ainarres/substrate"
	"ainarres/substrate/api"
)

const (
	progressPause = 100 * time.Millisecond
	// progressEvents is the most events shown at once; a large import is not replayed.
	progressEvents = 500
	maxUnsaid      = 1000
)

// progress prints what happens as plain lines and, on a terminal, keeps a list of
// what is running under them. It has a goroutine of its own, so that a slow reader
// of the output holds up no work.
type progress struct {
	owner *substrate.Caller
	out   *api.Printer
	views Views
	// service has changes of state printed too, as it has no report to end with.
	service bool

	mu     sync.Mutex
	unsaid []string
	state  substrate.SupervisorState
	counts substrate.Counts
	jobs   []job

	poke, stop, done chan struct{}

	// These belong to the goroutine.
	seen       int64
	shownState substrate.SupervisorState
	footer     int
}

func startProgress(ctx context.Context, owner *substrate.Caller, out *api.Printer, views Views, service bool) (*progress, error) {
	p := &progress{owner: owner, out: out, views: views, service: service, poke: make(chan struct{}, 1), stop: make(chan struct{}), done: make(chan struct{})}
	last, err := owner.Log(ctx, substrate.LogQuery{Last: 1})
	if err != nil {
		return nil, err
	}
	if len(last) > 0 {
		p.seen = last[0].Seq
	}
	go p.follow(ctx)
	return p, nil
}

func (p *progress) say(format string, args ...any) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.unsaid) < maxUnsaid {
		p.unsaid = append(p.unsaid, fmt.Sprintf(format, args...))
	}
	p.wake()
}

func (p *progress) show(state substrate.SupervisorState, counts substrate.Counts, jobs []*job) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if state != p.state || len(jobs) != len(p.jobs) {
		p.wake()
	}
	p.state, p.counts, p.jobs = state, counts, nil
	for _, j := range jobs {
		p.jobs = append(p.jobs, job{family: j.family, leases: j.leases, started: j.started})
	}
}

func (p *progress) wake() {
	select {
	case p.poke <- struct{}{}:
	default:
	}
}

func (p *progress) close() {
	close(p.stop)
	<-p.done
}

func (p *progress) follow(ctx context.Context) {
	defer close(p.done)
	for {
		changed := p.owner.Board().Changed()
		var clock <-chan time.Time
		if p.print(ctx, true); p.footer > 1 {
			clock = time.After(time.Second)
		}
		select {
		case <-changed:
		case <-p.poke:
		case <-clock:
		case <-p.stop:
		}
		select {
		case <-time.After(progressPause):
		case <-p.stop:
			p.print(ctx, false)
			return
		}
	}
}

func (p *progress) print(ctx context.Context, live bool) {
	p.mu.Lock()
	unsaid, state, counts, jobs := p.unsaid, p.state, p.counts, p.jobs
	p.unsaid = nil
	p.mu.Unlock()
	// The loop reports a board that cannot be read.
	events, _ := p.owner.Log(ctx, substrate.LogQuery{After: p.seen, Last: progressEvents})

	// One write for the lot, so that the footer does not flicker.
	var screen strings.Builder
	page := &api.Printer{Out: &screen, Color: p.out.Color, Width: p.out.Width, Height: p.out.Height}
	if p.footer > 0 {
		fmt.Fprintf(&screen, "\x1b[%dA\r\x1b[J", p.footer)
	}
	for _, line := range unsaid {
		page.Block("", line)
	}
	for _, e := range events {
		if p.seen = e.Seq; e.Kind != substrate.EventClaimed || !substrate.BuiltinFamily(e.Family) {
			p.views.Event(page, e)
		}
	}
	if live && p.service && state != p.shownState && state != "" && state != substrate.Working {
		p.printState(ctx, page, state)
	}
	if p.shownState, p.footer = state, 0; live && page.Width > 0 && state != "" {
		p.printFooter(page, state, counts, jobs)
	}
	if screen.Len() > 0 {
		p.out.Raw([]byte(screen.String()))
	}
}

func (p *progress) printState(ctx context.Context, page *api.Printer, state substrate.SupervisorState) {
	page.Line("The service is %s.", state)
	if status, err := p.owner.Status(ctx); err == nil && state == substrate.Stalled {
		for _, notice := range status.Notices {
			p.views.Notice(page, notice)
		}
	}
}

func (p *progress) printFooter(page *api.Printer, state substrate.SupervisorState, counts substrate.Counts, jobs []job) {
	lines := []string{fmt.Sprintf("%s: %d of %d done, %d blocked", state, counts.Done, counts.Total()-counts.Cancelled, counts.Blocked)}
	for _, j := range jobs[:min(len(jobs), max(1, page.Height/2))] {
		doing := "checking the branch"
		if len(j.leases) > 0 {
			k := j.leases[0].Task
			doing = fmt.Sprintf("#%d %s, %s: %s", k.Number, k.Stage, j.family, k.Title)
		}
		lines = append(lines, fmt.Sprintf("%8s  %s", time.Since(j.started).Truncate(time.Second), doing))
	}
	// With wrapping off, each line takes one row, so the count of rows to erase is right.
	page.Raw([]byte("\x1b[?7l"))
	for _, line := range lines {
		page.Line("%s", page.Paint(api.Cyan, line))
	}
	page.Raw([]byte("\x1b[?7h"))
	p.footer = len(lines)
}
