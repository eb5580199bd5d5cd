package harness

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"ainarres/lanes"
	"ainarres/substrate"
)

// A prompt carries the newest history. The rest is a command away.
const (
	promptEvents = 30
	promptNote   = 16 << 10
)

// prompt is what a worker reads on its standard input: its role card, the task,
// the history, and the facts of its workspace.
func (l *launch) prompt(ctx context.Context) (string, error) {
	var text strings.Builder
	k := l.lease.Task
	fmt.Fprintf(&text, "%s\n\n# Task %d, at %s\n\n%s", strings.TrimSpace(lanes.Card(l.lease.Stage)), k.Number, k.Stage, quoted(k.Title+"\n\n"+k.Body))
	if k.Parent != 0 || l.lease.Stage.Role == lanes.RoleDesigner {
		detail, err := l.lease.Worker.Show(ctx, substrate.Number(k.Number))
		if err != nil {
			return "", err
		}
		writeKin(&text, k, detail.Chain)
	}
	writeHistory(&text, k)
	text.WriteString("\n## Your workspace\n\n")
	for _, fact := range l.facts {
		fmt.Fprintf(&text, "- %s\n", fact)
	}
	if l.shop.Check != "" && l.ws != nil {
		fmt.Fprintf(&text, "- The project's check must pass before anything lands:\n%s", quoted(l.shop.Check))
	}
	if k.Check != "" {
		fmt.Fprintf(&text, "- This task's own check must pass too:\n%s", quoted(k.Check))
	}
	return text.String(), nil
}

func writeKin(text *strings.Builder, k substrate.Task, chain []substrate.Task) {
	var children []string
	for _, other := range chain {
		switch {
		case other.Number == k.Parent:
			fmt.Fprintf(text, "\n## For context: it comes from task %d\n\n%s", other.Number, quoted(cut(other.Title+"\n\n"+other.Body, other.Number)))
		case other.Parent == k.Number:
			children = append(children, strings.TrimSpace(fmt.Sprintf("#%d %s: %s %s", other.Number, other.State, other.Title, other.Commit)))
		}
	}
	if children != nil {
		fmt.Fprintf(text, "\n## Its children, with their commits\n\n%s", quoted(strings.Join(children, "\n")))
	}
}

func writeHistory(text *strings.Builder, k substrate.Task) {
	events := slices.DeleteFunc(slices.Clone(k.History), func(e substrate.Event) bool {
		return e.Note == "" || e.Kind == substrate.EventAdded || e.Kind == substrate.EventEdited
	})
	if len(events) == 0 {
		return
	}
	text.WriteString("\n## History, oldest first\n")
	if older := len(events) - promptEvents; older > 0 {
		fmt.Fprintf(text, "\n`ainarres show %d` has %d older entries.\n", k.Number, older)
		events = events[older:]
	}
	for _, e := range events {
		fmt.Fprintf(text, "\n%s at %s, by %s:\n%s", e.Kind, e.Stage, e.Family, quoted(cut(e.Note, k.Number)))
	}
}

func cut(note string, task int64) string {
	if len(note) <= promptNote {
		return note
	}
	return fmt.Sprintf("%s\n[`ainarres show %d` has the rest]", substrate.CleanText(note[:promptNote]), task)
}

// quoted fences text with more backquotes than it holds in a row, so that it
// cannot end the quotation and pass for part of the role card.
func quoted(text string) string {
	longest, run := 2, 0
	for _, c := range []byte(text) {
		if run++; c != '`' {
			run = 0
		}
		longest = max(longest, run)
	}
	fence := strings.Repeat("`", longest+1)
	return fence + "\n" + strings.TrimSpace(text) + "\n" + fence + "\n"
}
