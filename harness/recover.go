package harness

import (
	"bufio"
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/google/uuid"

	"ainarres/harness/agent"
	"ainarres/harness/git"
	"ainarres/harness/proc"
	"ainarres/substrate"
)

// jobsPerTidy is how often old transcripts and the refs of landed work are removed.
const jobsPerTidy = 100

// recover takes up after a supervisor that was killed: it ends the survivors, saves
// their work, and frees their claims. Each step may itself be killed and run again.
func (s *supervisor) recover(ctx context.Context) error {
	if _, err := proc.Reap(s.shop.box.records); err != nil {
		return err
	}
	if repo := s.shop.repo; repo != nil {
		if err := repo.Recover(ctx); err != nil {
			return err
		}
	}
	leftovers, pools, err := s.leftovers()
	if err != nil {
		return err
	}
	// The pins come first, so that work is safe even if its claim is gone.
	saved, unsaved := map[string]git.Change{}, map[*git.Workspace]bool{}
	for _, ws := range leftovers {
		if ws.Label == "" {
			continue
		}
		change, err := ws.Save(ctx, s.shop.box.gitIn(ws), ws.Label+rescued)
		if err != nil {
			unsaved[ws] = true
			s.unsaved.Store(true)
			s.progress.say("The unfinished work in %s could not be saved, and stays there: %v", ws.Dir, err)
		} else {
			saved[ws.Label] = change
		}
	}
	if err := s.releaseOrphans(ctx, saved, "the supervisor died while it was being worked on"); err != nil {
		return err
	}
	for i, ws := range leftovers {
		if !unsaved[ws] {
			err = errors.Join(err, pools[i].Put(ws))
		}
	}
	return errors.Join(err, removeTree(s.yard.scratch()), os.Mkdir(s.yard.scratch(), 0o700), s.tidy(ctx))
}

// rescued ends the name of work that was saved after a crash.
const rescued = "-rescued"

// leftovers returns the workspaces of every earlier pool, each with its pool.
func (s *supervisor) leftovers() (workspaces []*git.Workspace, pools []*git.Pool, err error) {
	entries, _ := os.ReadDir(s.yard.pools()) // there is none outside git
	for _, entry := range entries {
		root := filepath.Join(s.yard.pools(), entry.Name())
		pool := s.pools[root]
		if pool == nil && s.shop.repo != nil {
			if pool, err = git.NewPool(s.shop.repo, git.PoolConfig{Root: root}); err != nil {
				return nil, nil, err
			}
			s.retired = append(s.retired, pool)
		}
		if pool == nil {
			continue
		}
		found, err := pool.Leftovers()
		if err != nil {
			return nil, nil, err
		}
		workspaces, pools = append(workspaces, found...), append(pools, slices.Repeat([]*git.Pool{pool}, len(found))...)
	}
	return workspaces, pools, nil
}

// releaseOrphans ends every supervised claim. No job may be running.
func (s *supervisor) releaseOrphans(ctx context.Context, saved map[string]git.Change, reason string) error {
	orphans, err := s.board.Orphans(ctx)
	for _, lease := range orphans {
		err = errors.Join(err, s.bookTranscript(ctx, lease))
		if change, ok := saved[pinName(lease)]; ok && !change.IsZero() {
			err = errors.Join(err, lease.Interrupt(ctx, reason+"; its work is saved as "+git.RefPrefix+pinName(lease)+rescued, handoff(change)))
		} else {
			err = errors.Join(err, s.release(ctx, []*substrate.Lease{lease}, reason))
		}
	}
	return err
}

// release ends the claims that are still open, with no failure counted. A landing
// that reached the branch is recorded as done instead.
func (s *supervisor) release(ctx context.Context, leases []*substrate.Lease, reason string) (err error) {
	w := s.latest.Load()
	for _, lease := range leases {
		if k := lease.Task; lease.Claim.Family == substrate.FamilyIntegrator && k.Base != "" && w.repo != nil {
			// If git cannot say, the integrator asks again before it lands anything.
			landed, _ := w.repo.Landed(ctx, w.Branch, []string{k.ID}, k.Base)
			if change, ok := landed[k.ID]; ok && s.recordLanding(ctx, w, lease, change, git.Outcome{Status: git.StatusLanded, Landed: change}) == nil {
				continue
			}
		}
		err = errors.Join(err, unlessLost(lease.Interrupt(ctx, reason, nil)))
	}
	return err
}

// bookTranscript books what a dead launch's output shows that it had spent.
func (s *supervisor) bookTranscript(ctx context.Context, lease *substrate.Lease) error {
	family, _ := s.shop.family(lease.Claim.Family)
	cli, known := agent.Lookup(family.Harness)
	file, err := os.Open(transcriptPath(s.files, lease.Claim))
	if err != nil {
		return nil //nolint:nilerr // with no transcript the spend is unknown
	}
	defer file.Close()
	if !known || lease.Claim.Booked {
		return nil
	}
	reader, lines := cli.NewReader(time.Now), bufio.NewScanner(file)
	for lines.Buffer(nil, 2*maxAgentLine); lines.Scan(); {
		reader.Stdout(lines.Bytes())
	}
	if usage := reader.Usage(); usage != nil {
		_, err = lease.Worker.Spend(ctx, "", *usage)
	}
	return err
}

// tidy prunes transcripts, and drops the refs of tasks that have landed. Those of
// cancelled tasks stay, as their work is nowhere else.
func (s *supervisor) tidy(ctx context.Context) error {
	s.sinceTidy = 0
	err := pruneTranscripts(s.files.Logs, time.Now())
	if s.shop.repo == nil {
		return err
	}
	pins, pinErr := s.shop.repo.Pinned(ctx)
	var spent []string
	for name := range pins {
		id := name[:min(len(name), len(uuid.Nil.String()))]
		detail, err := s.owner.Show(ctx, substrate.Ref(id))
		if err != nil || detail.Task.State != substrate.StateDone {
			continue // unfinished, or another board's
		}
		delete(s.retries, detail.Task.Number)
		if slices.ContainsFunc(detail.Claims, func(c substrate.Attempt) bool { return c.Role == substrate.RoleIntegrator }) {
			spent = append(spent, name)
		}
	}
	return errors.Join(err, pinErr, s.shop.repo.Unpin(ctx, spent...))
}
