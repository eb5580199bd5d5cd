package substrate

import "slices"

// The most rows of each kind that recent holds, and the most text of one task.
const (
	recentRows = 1024
	recentText = 4 << 10
)

// recent is the rows that this connection wrote last, which its next verbs would
// otherwise read back. It goes with the rest of the cache, and holds no rule.
type recent struct {
	// latestClaims is by worker.
	latestClaims map[string]Claim
	savedTasks   map[int64]task
}

func keep[K comparable, V any](rows *map[K]V, key K, row V) {
	if *rows == nil || len(*rows) >= recentRows {
		*rows = map[K]V{}
	}
	(*rows)[key] = row
}

// wroteClaim follows every write to a claim.
func (r *recent) wroteClaim(claim Claim) {
	if r.latestClaims[claim.Worker].ID == claim.ID {
		r.latestClaims[claim.Worker] = claim
	}
}

// wroteTask follows every write to a task.
func (r *recent) wroteTask(k *task) {
	if k.State.Finished() || len(k.Body)+len(k.Check)+len(k.Reason) > recentText {
		delete(r.savedTasks, k.Number)
		return
	}
	saved := *k
	// The verb's caller gets these, and may change them.
	saved.After, saved.Needs, saved.History = slices.Clone(k.After), slices.Clone(k.Needs), nil
	keep(&r.savedTasks, k.Number, saved)
}

// takeTask gives a task up, so that a verb which changes it and then refuses
// leaves no trace here.
func (r *recent) takeTask(number int64) *task {
	k, ok := r.savedTasks[number]
	if !ok {
		return nil
	}
	delete(r.savedTasks, number)
	return &k
}
