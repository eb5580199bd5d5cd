package substrate

import (
	"context"
	"fmt"
	"slices"
)

// Verify examines the whole board: its pages, its triggers, its history and its
// running totals. It takes time in proportion to the board's size.
func (c *Caller) Verify(ctx context.Context) error {
	return c.read(ctx, Overseers, func(t *tx) error {
		damage := t.damage(true)
		if damage == "" {
			damage = t.miscount()
		}
		if damage != "" {
			return t.board.wiped(damage)
		}
		return nil
	})
}

// verify is the quick examination that comes before any verdict on a run.
func (t *tx) verify() error {
	if damage := t.damage(false); damage != "" {
		return t.board.wiped(damage)
	}
	return nil
}

// damage says what is wrong with the stored history, or "".
func (t *tx) damage(thorough bool) string {
	if thorough {
		var result string
		if t.scan([]any{&result}, "PRAGMA integrity_check(1)"); result != "ok" {
			return result
		}
	}
	// Ids are dense and rows are never deleted, so a gap is a loss.
	for _, table := range []string{"tasks", "events", "claims", "spend", "empty_sweeps", "governance_log", "audit_log", "operator_log", "credentials"} {
		if lost := t.number("SELECT max(rowid) FROM "+table) - t.number("SELECT count(*) FROM "+table); lost > 0 {
			return fmt.Sprintf("%s vanished from %s", plural(lost, "row"), table)
		}
	}
	if t.number(`SELECT sum(ready + waiting + held + blocked + done + cancelled) FROM queues`) != t.number(`SELECT max(id) FROM tasks`) {
		return "its tasks do not add up to its own count of them"
	}
	const triggers = `SELECT name, sql FROM sqlite_schema WHERE type = 'trigger'`
	type trigger struct{ name, text string }
	columns := func(r *trigger) []any { return []any{&r.name, &r.text} }
	have, format := all(t, columns, triggers), t.number("PRAGMA user_version")
	var want []trigger
	must(withConn(inMemory, func(model *tx) error {
		steps := migrations()
		model.upgrade(steps[:min(int(format), len(steps))], 0)
		want = all(model, columns, triggers)
		return nil
	}))
	for _, trigger := range want {
		if !slices.Contains(have, trigger) {
			return "the trigger " + trigger.name + " was dropped or altered, so its history cannot be trusted"
		}
	}
	return ""
}

// miscount compares the running totals with the rows that they count.
func (t *tx) miscount() string {
	counted := map[int64]*Counts{}
	for _, q := range t.queues {
		counted[q.id] = &Counts{}
	}
	var queue, n int64
	var state State
	t.each([]any{&queue, &state, &n}, func() {
		if counts := counted[queue]; counts != nil {
			*counts.of(state) += n
		}
	}, `SELECT queue, state, count(*) FROM tasks GROUP BY queue, state`)
	for _, q := range t.queues {
		if *counted[q.id] != q.Counts {
			return fmt.Sprintf("tasks at %s were changed from outside", q.stage)
		}
	}
	if !slices.EqualFunc(t.allRecords(), t.recordsSince(0), Record.sameTotals) {
		return "the families' records do not match the claims and spend"
	}
	return ""
}
