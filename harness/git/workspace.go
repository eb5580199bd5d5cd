package git

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"ainarres/substrate/disk"
)

// Checkout says what a workspace holds. Set either Commit or Branch.
type Checkout struct {
	// Commit is checked out exactly. Base, which defaults to it, is what a
	// reviewer compares it with.
	Commit, Base string
	// Branch's tip is checked out, with Reapply on top as uncommitted edits.
	Branch  string
	Reapply Change
	// Label is the caller's name for the workspace; Pool.Leftovers returns it.
	Label string
}

// Workspace is a private clone that borrows the repository's objects.
type Workspace struct {
	Dir       string   // the only folder here that a worker may write
	Base      string   // the commit from which its Change is measured
	Label     string   // from Checkout
	Conflicts []string // the files in which Checkout.Reapply conflicted

	repo       *Repo
	head       string   // the commit at HEAD
	start      string   // a commit with the tree that was checked out
	altered    manifest // the tracked files that set-up changed
	submodules []submodule

	mu   sync.Mutex // orders hand-offs and Put
	slot *slot      // nil after Put
}

// record is what a later process needs in order to hand a workspace off.
type record struct {
	Label, Base, Start string
	Conflicts, Made    []string
	Altered            manifest
	Submodules         []submodule
}

func (r record) workspace(repo *Repo, s *slot) *Workspace {
	s.made = r.Made
	return &Workspace{
		Dir: s.workDir(), Base: r.Base, Label: r.Label, Conflicts: r.Conflicts,
		repo: repo, start: r.Start, altered: r.Altered, submodules: r.Submodules, slot: s,
	}
}

func (ws *Workspace) writeRecord() error {
	text, err := json.Marshal(record{
		Label: ws.Label, Base: ws.Base, Start: ws.start,
		Conflicts: ws.Conflicts, Made: ws.slot.made, Altered: ws.altered, Submodules: ws.submodules,
	})
	if err != nil {
		return err
	}
	if err := disk.Replace(ws.slot.recordFile(), text); err != nil || ws.Label == "" {
		return err
	}
	return disk.Sync(ws.slot.recordFile()) // work that is to be saved needs it after a power loss too
}

// plan works out the commits of a workspace that has no folder yet.
func (r *Repo) plan(ctx context.Context, c Checkout) (*Workspace, error) {
	ws := &Workspace{Label: c.Label, repo: r}
	if c.Commit != "" {
		ws.Base, ws.head, ws.start = cmp.Or(c.Base, c.Commit), c.Commit, c.Commit
		return ws, checkIDs(ws.Base, ws.head)
	}
	tip, err := r.Tip(ctx, c.Branch)
	ws.Base, ws.head, ws.start = tip, tip, tip
	if err != nil || c.Reapply.IsZero() {
		return ws, err
	}
	result, err := r.merge(ctx, tip, c.Reapply)
	if err != nil {
		return nil, err
	}
	ws.Conflicts = result.conflicts
	ws.start, err = r.scaffold(ctx, result.tree, tip)
	return ws, err
}

// fill checks the workspace out in s and, unless setup is nil, sets it up.
func (ws *Workspace) fill(ctx context.Context, s *slot, p *Pool, setup func(context.Context, *Workspace) error) error {
	ws.slot, ws.Dir = s, s.workDir()
	if err := s.prepare(ctx, ws.repo, ws.start, p.config.SetupInputs); err != nil {
		return err
	}
	if s.start != ws.start {
		if err := ws.repo.setRef(ctx, p.refs+filepath.Base(s.dir), ws.start); err != nil {
			return err
		}
		s.start = ws.start
	}
	var err error
	if ws.submodules, err = ws.repo.checkOut(ctx, ws.Dir, s.indexFile(), ws.head, ws.start); err != nil {
		return err
	}
	root, err := os.OpenRoot(ws.Dir)
	if err != nil {
		return err
	}
	defer func() { _ = root.Close() }()
	if err := errors.Join(copyIndex(s.indexFile(), root, ".git"), s.takeManifest(ctx)); err != nil {
		return err
	}
	var failed error
	if setup != nil && !s.ready {
		failed = setup(ctx, ws)
		if ws.altered, err = s.noteSetup(ctx, failed == nil); err != nil {
			return err
		}
	}
	if err := errors.Join(ws.hideSetup(root), ws.writeRecord()); err != nil || failed == nil {
		return err
	}
	return &SetupError{Err: failed}
}

// hideSetup keeps what set-up made out of the worker's `git status`.
func (ws *Workspace) hideSetup(root *os.Root) error {
	if len(ws.slot.made) == 0 {
		return nil
	}
	excludes, err := ws.repo.excludes(ws.slot.made)
	if err != nil {
		return err
	}
	const file = ".git/info/exclude"
	if err := ignoreMissing(root.Remove(file)); err != nil {
		return err
	}
	return writeNew(root, file, strings.NewReader(excludes))
}
