package main

import (
	"context"

	"ainarres/substrate"
)

type (
	caller = *substrate.Caller
	task   = substrate.Task
)

// noTask fits a view into call.library.
func noTask[T any](_ T, err error) (task, error) { return task{}, err }

func taskArg(number int64) arg { return arg{"task", substrate.Number(number), asWord} }

func addCall(lane, body string, priority int) call {
	return call{verb: "add", want: substrate.StateReady,
		args: []arg{{"title", payload, asWord}, {"lane", lane, asFlag}, {"body", body, asFlag}, {"priority", priority, asFlag}},
		library: func(ctx context.Context, c caller) (task, error) {
			return c.Add(ctx, substrate.NewTask{Title: payload, Lane: lane, Body: body, Priority: priority})
		}}
}

func claimCall() call {
	return call{verb: "claim", want: substrate.StateHeld, library: func(ctx context.Context, c caller) (task, error) {
		claimed, err := c.Claim(ctx, "", 0)
		return claimed.Task, err
	}}
}

func advanceCall(want substrate.State) call {
	return call{verb: "advance", want: want, library: func(ctx context.Context, c caller) (task, error) {
		return c.Advance(ctx, substrate.Verdict{})
	}}
}

const reason = "To time it"

func reasonCall(verb string, want substrate.State, verdict func(caller, context.Context, substrate.Verdict) (task, error)) call {
	return call{verb: verb, want: want, args: []arg{{"reason", reason, asFlag}}, library: func(ctx context.Context, c caller) (task, error) {
		return verdict(c, ctx, substrate.Verdict{Note: reason})
	}}
}

// holderCalls leave the task held.
func holderCalls() []call {
	return []call{
		{verb: "heartbeat", want: substrate.StateHeld, library: func(ctx context.Context, c caller) (task, error) { return c.Heartbeat(ctx, "") }},
		{verb: "progress", want: substrate.StateHeld, args: []arg{{"note", reason, asWord}},
			library: func(ctx context.Context, c caller) (task, error) { return c.Progress(ctx, "", reason) }},
		{verb: "spend", key: "booked_on", args: []arg{{"input", 1000, asFlag}},
			library: func(ctx context.Context, c caller) (task, error) {
				return noTask(c.Spend(ctx, "", substrate.Usage{Input: 1000}))
			}},
	}
}

func splitCall() call {
	children := drafts(3, "")
	return call{verb: "split", want: substrate.StateWaiting, args: []arg{{"children", children, asInput}},
		library: func(ctx context.Context, c caller) (task, error) {
			parent, _, err := c.Split(ctx, "", children)
			return parent, err
		}}
}

// ownerCall is a verb that takes a task and a text, which has this name.
func ownerCall(verb string, number int64, text string, want substrate.State, do func(caller, context.Context, substrate.Ref, string) (task, error)) call {
	return call{verb: verb, want: want, args: []arg{taskArg(number), {text, reason, asFlag}}, library: func(ctx context.Context, c caller) (task, error) {
		return do(c, ctx, substrate.Number(number), reason)
	}}
}

func cancelCall(number int64) call {
	return ownerCall("cancel", number, "reason", substrate.StateCancelled, caller.Cancel)
}

func editCall(number int64) call {
	return ownerCall("edit", number, "title", substrate.StateReady, func(c caller, ctx context.Context, ref substrate.Ref, title string) (task, error) {
		return c.Edit(ctx, ref, substrate.Edit{Title: &title})
	})
}

func briefCall(number int64) call {
	return ownerCall("brief", number, "body", substrate.StateReady, func(c caller, ctx context.Context, ref substrate.Ref, body string) (task, error) {
		return c.Brief(ctx, ref, "", body)
	})
}

func requestCall() call {
	return call{verb: "request", want: substrate.StateReady, args: []arg{{"text", payload, asWord}},
		library: func(ctx context.Context, c caller) (task, error) { return c.Request(ctx, payload) }}
}

// instanceCalls act on the instance, and leave it as they found it.
func instanceCalls() []call {
	const family = "pull+1"
	familyArg := arg{"family", family, asWord}
	sanction := func(verb string, do func(caller, context.Context, string, string, string) (string, error)) call {
		return call{verb: verb, args: []arg{familyArg, {"feature", "role:worker", asWord}, {"reason", reason, asFlag}},
			library: func(ctx context.Context, c caller) (task, error) {
				return noTask(do(c, ctx, family, "role:worker", reason))
			}}
	}
	act := func(verb string, do func(caller, context.Context) error, args ...arg) call {
		return call{verb: verb, args: args, library: func(ctx context.Context, c caller) (task, error) { return task{}, do(c, ctx) }}
	}
	return []call{
		sanction("ban", caller.Ban), sanction("lift", caller.Lift),
		act("pause", caller.Pause), act("resume", caller.Resume),
		act("note", func(c caller, ctx context.Context) error { return c.Note(ctx, reason) }, arg{"text", reason, asWord}),
		act("flag", func(c caller, ctx context.Context) error {
			_, err := c.Flag(ctx, family, substrate.FlagOverspend, reason, "")
			return err
		}, familyArg, arg{"kind", substrate.FlagOverspend, asFlag}, arg{"note", reason, asFlag}),
	}
}

func view[T any](verb, key string, read func(caller, context.Context) (T, error), args ...arg) call {
	return call{verb: verb, key: key, args: args, library: func(ctx context.Context, c caller) (task, error) { return noTask(read(c, ctx)) }}
}

// glanceCalls are the views that should cost little more than a claim.
func glanceCalls(number int64) []call {
	return []call{
		view("demand", "demand", caller.Demand),
		view("status", "counts", caller.Status),
		view("why", "text", func(c caller, ctx context.Context) (substrate.Notice, error) {
			return c.Why(ctx, substrate.Number(number))
		}, taskArg(number)),
	}
}

// pageLength is the limit on a list. A list of all costs what its output does.
const pageLength = 50

func viewCalls(number int64) []call {
	ref := substrate.Number(number)
	return append(glanceCalls(number),
		view("show", "task", func(c caller, ctx context.Context) (substrate.Detail, error) { return c.Show(ctx, ref) }, taskArg(number)),
		view("log", "events", func(c caller, ctx context.Context) ([]substrate.Event, error) {
			return c.Log(ctx, substrate.LogQuery{Task: ref})
		}, taskArg(number)),
		view("list", "tasks", func(c caller, ctx context.Context) ([]task, error) {
			return c.List(ctx, substrate.Filter{Limit: pageLength})
		}, arg{"limit", pageLength, asFlag}),
		view("inbox", "inbox", caller.Inbox),
		view("watch", "watch", caller.Watch),
		view("governance", "banned", caller.Governance),
		view("report", "verdict", func(c caller, ctx context.Context) (substrate.Report, error) {
			return c.Report(ctx, substrate.ReportQuery{Limit: pageLength})
		}, arg{"limit", pageLength, asFlag}),
	)
}
