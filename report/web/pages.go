package web

import (
	"cmp"
	"context"
	"net/http"
	"net/url"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"ainarres/substrate"
	"ainarres/substrate/api"
)

// How many tasks a page lists, so that its cost does not grow with the board.
const (
	stageCards = 8
	listRows   = 100
	inboxRows  = 25 // of each kind
	feedEvents = 12
)

// visit is one request for a page. Its exported fields are what every page shows.
type visit struct {
	Name, Root, Project string
	Status              substrate.Status
	// Waiting counts what waits for a person.
	Waiting int64
	// Page is what the page itself shows.
	Page any

	ctx     context.Context
	request *http.Request
	call    *api.Call
	inbox   substrate.Inbox
}

func (c *console) page(path, name string, load func(*visit) (any, error)) {
	c.private("GET", path, func(w http.ResponseWriter, r *http.Request, s *session) (err error) {
		v := &visit{Name: name, Root: s.root(), Project: filepath.Base(c.service.Site.Root), ctx: r.Context(), request: r, call: c.service.CallAs(s.caller)}
		if v.Status, err = s.caller.Status(v.ctx); err != nil {
			return err
		}
		if v.inbox, err = s.caller.Inbox(v.ctx); err != nil {
			return err
		}
		v.Waiting = int64(len(v.inbox.Items)) + v.inbox.More
		if v.Page, err = load(v); err != nil {
			return err
		}
		return respond(w, http.StatusOK, name, v)
	})
}

// Can reports whether to offer the controls of a verb. The verb decides again.
func (v *visit) Can(name string) bool {
	verb := v.call.Registry.Find(name)
	return verb != nil && verb.Who.Admit(v.Kind()) == nil
}

// Kind is who is looking.
func (v *visit) Kind() substrate.Kind { return v.call.Caller.Kind() }

// Paused is true from the moment of a pause, before the supervisor has said so.
func (v *visit) Paused() bool {
	return slices.ContainsFunc(v.Status.Notices, func(n substrate.Notice) bool { return n.Kind == substrate.NoticePaused })
}

// Lanes lists the lanes that a task can be added to.
func (v *visit) Lanes() (lanes []string) {
	for _, stage := range v.Status.Stages {
		if stage.Lane != substrate.LaneIntake && !slices.Contains(lanes, stage.Lane) {
			lanes = append(lanes, stage.Lane)
		}
	}
	return lanes
}

func (v *visit) query(key string) string { return v.request.URL.Query().Get(key) }

// number reads a whole number from the address, or 0 if there is none.
func (v *visit) number(key string) (int64, error) {
	n, err := strconv.ParseInt(cmp.Or(v.query(key), "0"), 10, 64)
	if err != nil || n < 0 {
		return 0, substrate.Refuse(substrate.CodeInvalid, "%s must be a whole number from 0, not %.60q", key, v.query(key))
	}
	return n, nil
}

type boardView struct {
	Lanes []laneView
	// Done leaves out briefed requests, which are not work.
	Done int64
	Feed []substrate.Event
}

type laneView struct {
	Name    string
	Columns []column
}

type column struct {
	substrate.StageCount
	Cards []card
	// Count leaves out cancelled tasks, and More is how many of it have no card.
	Count, More int64
}

type card struct {
	substrate.Task
	HeldFor time.Duration
}

func boardPage(v *visit) (any, error) {
	var view boardView
	for _, stage := range v.Status.Stages {
		col, err := v.column(stage)
		if err != nil {
			return nil, err
		}
		if stage.Lane != substrate.LaneIntake {
			view.Done += stage.Done
		}
		if len(view.Lanes) == 0 || view.Lanes[len(view.Lanes)-1].Name != stage.Lane {
			view.Lanes = append(view.Lanes, laneView{Name: stage.Lane})
		}
		lane := &view.Lanes[len(view.Lanes)-1]
		at := len(lane.Columns)
		if stage.Stage == "designing" { // declared late, since a task starts at a lane's first stage
			at = 0
		}
		lane.Columns = slices.Insert(lane.Columns, at, col)
	}
	view.Lanes = slices.DeleteFunc(view.Lanes, func(lane laneView) bool {
		return lane.Name != substrate.LaneDev && !slices.ContainsFunc(lane.Columns, func(c column) bool { return c.Count > 0 })
	})
	var err error
	view.Feed, err = v.call.Caller.Log(v.ctx, substrate.LogQuery{Last: feedEvents})
	slices.Reverse(view.Feed)
	return view, err
}

func (v *visit) column(stage substrate.StageCount) (column, error) {
	col := column{StageCount: stage, Count: stage.Open() + stage.Done}
	if col.Count == 0 {
		return col, nil
	}
	// Cancelled tasks come last, so a limit within the count never reaches them.
	tasks, err := v.call.Caller.List(v.ctx, substrate.Filter{Lane: stage.Lane, Stage: stage.Stage, Limit: int(min(col.Count, stageCards))})
	for _, task := range tasks {
		c := card{Task: task}
		if i := slices.IndexFunc(v.Status.Holds, func(h substrate.Hold) bool { return h.Task == task.Number }); i >= 0 {
			c.HeldFor = v.Status.At.Sub(v.Status.Holds[i].StartedAt)
		}
		col.Cards = append(col.Cards, c)
	}
	col.More = col.Count - int64(len(col.Cards))
	return col, err
}

type tasksView struct {
	substrate.Filter
	Tasks []substrate.Task
	// Cut is true if more tasks match than are listed.
	Cut bool
}

func (tasksView) States() []substrate.State {
	return []substrate.State{substrate.StateHeld, substrate.StateBlocked, substrate.StateReady, substrate.StateWaiting, substrate.StateDone, substrate.StateCancelled}
}

// With is the address of the same list in another state.
func (t tasksView) With(state substrate.State) string {
	return "tasks?" + url.Values{"lane": {t.Lane}, "stage": {t.Stage}, "state": {string(state)}}.Encode()
}

func tasksPage(v *visit) (any, error) {
	filter := substrate.Filter{Lane: v.query("lane"), Stage: v.query("stage"), State: substrate.State(v.query("state")), Limit: listRows + 1}
	tasks, err := v.call.Caller.List(v.ctx, filter)
	return tasksView{filter, tasks[:min(len(tasks), listRows)], len(tasks) > listRows}, err
}

type inboxView struct {
	Items []inboxItem
	More  int64
}

// inboxItem is a notice with the task that it is about, if any, and the visit for its controls.
type inboxItem struct {
	substrate.Notice
	About *controls
}

func inboxPage(v *visit) (any, error) {
	var view inboxView
	// A long run of one kind must not hide the others.
	shown := map[substrate.NoticeKind]int{}
	for _, entry := range v.inbox.Items {
		if shown[entry.Kind]++; shown[entry.Kind] > inboxRows {
			continue
		}
		item := inboxItem{Notice: entry.Notice}
		if entry.Task != 0 {
			detail, err := v.call.Caller.Show(v.ctx, substrate.Number(entry.Task))
			if err != nil {
				return nil, err
			}
			item.About = &controls{detail.Task, v}
		}
		view.Items = append(view.Items, item)
	}
	view.More = v.Waiting - int64(len(view.Items))
	return view, nil
}

type familiesView struct {
	Records    []substrate.Record
	Timeline   timeline
	Governance substrate.Governance
	Watch      substrate.Watch
}

func familiesPage(v *visit) (any, error) {
	caller := v.call.Caller
	ledger, err := caller.Ledger(v.ctx, v.Status.At)
	if err != nil {
		return nil, err
	}
	view := familiesView{Records: ledger.Families, Timeline: newTimeline(ledger.Timeline, v.Status.At)}
	if view.Governance, err = caller.Governance(v.ctx); err != nil {
		return nil, err
	}
	view.Watch, err = caller.Watch(v.ctx)
	return view, err
}

type spendView struct {
	Days   int64
	Charts charts
	Bill   bill
}

func spendPage(v *visit) (any, error) {
	days, err := v.number("days")
	if err != nil {
		return nil, err
	}
	days = min(max(days, 1), 30)
	from := v.Status.At.Add(-time.Duration(days) * day)
	ledger, err := v.call.Caller.Ledger(v.ctx, from)
	return spendView{days, newCharts(ledger.Hours, from, v.Status.At), newBill(ledger.Families, ledger.EmptySweeps)}, err
}
