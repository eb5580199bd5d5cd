package git

import (
	"context"
	"errors"
	"io/fs"
	"iter"
	"os"
	"path"
	"path/filepath"
	"strings"
)

// Obstacles is the dry run of landing c on branch. It returns an
// *ObstructedError if a checkout is in the way, and nil if none is. It takes
// no lock and changes no checkout.
func (r *Repo) Obstacles(ctx context.Context, branch string, c Change) error {
	if c.IsZero() {
		return nil
	}
	tip, err := r.Tip(ctx, branch)
	if err != nil {
		return err
	}
	result, err := r.merge(ctx, tip, c)
	if err != nil || len(result.conflicts) > 0 {
		return err // A conflict is not worth waiting for: Land sends it back.
	}
	checkouts, err := r.survey(ctx, branch)
	if err != nil {
		return err
	}
	return r.obstruction(ctx, checkouts, Change{Base: tip, Commit: result.tree})
}

// worktree is the state of a person's checkout of the branch.
type worktree struct {
	dir, gitDir string
	busy        string // why nothing can land now, if so
	foldCase    bool
	tracked     map[string]indexEntry
	dirty       map[string]bool   // staged or modified paths
	dirtyBelow  map[string]string // for each folder with dirty paths, one of them
}

// obstruction returns an *ObstructedError if c cannot be made in a checkout.
func (r *Repo) obstruction(ctx context.Context, checkouts []*worktree, c Change) error {
	if len(checkouts) == 0 {
		return nil
	}
	edits, err := r.edits(ctx, c)
	if err != nil || len(edits) == 0 {
		return err
	}
	for _, w := range checkouts {
		if w.busy != "" {
			return &ObstructedError{Checkout: w.dir, Reason: w.busy}
		}
		var files []string
		for _, e := range edits {
			found, err := w.inTheWay(ctx, e)
			if err != nil {
				return err
			}
			files = append(files, found...)
		}
		if len(files) > 0 {
			return &ObstructedError{Checkout: w.dir, Files: sortedSet(files)}
		}
	}
	return nil
}

// survey reads every worktree that has branch checked out, or will return to it.
func (r *Repo) survey(ctx context.Context, branch string) ([]*worktree, error) {
	out, err := r.git(ctx, "worktree", "list", "--porcelain", "-z")
	if err != nil {
		return nil, err
	}
	var checkouts []*worktree
	for block := range strings.SplitSeq(strings.TrimSuffix(out, "\x00\x00"), "\x00\x00") {
		dir, about, _ := strings.Cut(strings.TrimPrefix(block, "worktree "), "\x00")
		onBranch := strings.Contains(about+"\x00", "\x00branch "+branchPrefix+branch+"\x00")
		if dir == r.gitDir {
			dir = r.Top // Git lists a checkout whose .git is elsewhere by that folder.
		}
		if !onBranch && !strings.Contains(about, "\x00detached") || !exists(filepath.Join(dir, ".git")) {
			continue
		}
		w := &worktree{dir: dir, gitDir: r.gitDir, foldCase: r.enabled("core.ignorecase")}
		if dir != r.Top {
			if w.gitDir, err = (command{dir: dir}).run(ctx, "rev-parse", "--absolute-git-dir"); err != nil {
				return nil, err
			}
		}
		w.busy = w.operation(branch, onBranch)
		if onBranch && w.busy == "" {
			if err := w.readFiles(ctx); err != nil {
				return nil, err
			}
		}
		if onBranch || w.busy != "" {
			checkouts = append(checkouts, w)
		}
	}
	return checkouts, nil
}

// operation describes what the person is in the middle of doing to branch.
func (w *worktree) operation(branch string, onBranch bool) string {
	for _, op := range []struct{ file, name string }{
		{"rebase-merge/head-name", "a rebase"},
		{"rebase-apply/head-name", "a rebase"},
		{"BISECT_START", "a bisection"},
		{"rebase-apply/applying", "`git am`"},
		{"MERGE_HEAD", "a merge"},
		{"CHERRY_PICK_HEAD", "a cherry-pick"},
		{"REVERT_HEAD", "a revert"},
	} {
		content, err := os.ReadFile(filepath.Join(w.gitDir, op.file))
		if err == nil && (onBranch || strings.TrimPrefix(strings.TrimSpace(string(content)), branchPrefix) == branch) {
			return op.name + " is under way; finish or abort it"
		}
	}
	if lock := filepath.Join(w.gitDir, "index.lock"); onBranch && exists(lock) {
		return "git is busy there; if it is not, remove " + lock
	}
	return ""
}

func (w *worktree) readFiles(ctx context.Context) error {
	c := command{dir: w.dir}
	entries, err := listIndex(ctx, c)
	if err != nil {
		return err
	}
	w.tracked = make(map[string]indexEntry, len(entries))
	for _, entry := range entries {
		w.tracked[w.key(entry.path)] = entry
		if entry.unmerged {
			w.busy = "there is a conflict in " + nameSome([]string{entry.path}) + "; resolve it"
		}
	}
	out, err := c.run(ctx, "status", "--porcelain", "-z", "--no-renames", "--untracked-files=no", "--ignore-submodules=dirty")
	w.dirty, w.dirtyBelow = map[string]bool{}, map[string]string{}
	for _, record := range records(out) {
		state, file := record[:2], record[3:]
		if state == " M" && w.tracked[w.key(file)].mode == modeSubmodule {
			continue // A fast-forward leaves a submodule's own checkout alone.
		}
		w.dirty[w.key(file)] = true
		for dir := range parents(file) {
			w.dirtyBelow[w.key(dir)] = file
		}
	}
	return err
}

func (w *worktree) key(file string) string {
	if w.foldCase {
		return strings.ToLower(file)
	}
	return file
}

// inTheWay names the person's files that e would overwrite or remove. It looks
// at the disk itself, because git would overwrite ignored files without a word.
func (w *worktree) inTheWay(ctx context.Context, e edit) ([]string, error) {
	if w.dirty[w.key(e.path)] {
		return []string{e.path}, nil
	}
	if file, ok := w.dirtyBelow[w.key(e.path)]; ok {
		return []string{file}, nil
	}
	for dir := range parents(e.path) {
		info, err := os.Lstat(filepath.Join(w.dir, dir))
		if w.dirty[w.key(dir)] {
			return []string{dir}, nil
		} else if err == nil && !info.IsDir() {
			return w.personal(ctx, dir)
		}
	}
	if e.newMode == modeSubmodule && e.oldMode == modeSubmodule || e.newMode == modeAbsent && e.oldMode == modeSubmodule {
		return nil, nil
	}
	return w.personal(ctx, e.path)
}

// personal names the files at or below name that are untracked, ignored, or
// edited where `git status` does not look.
func (w *worktree) personal(ctx context.Context, name string) ([]string, error) {
	var files []string
	err := filepath.WalkDir(filepath.Join(w.dir, name), func(full string, d fs.DirEntry, err error) error {
		if errors.Is(err, fs.ErrNotExist) {
			return nil
		} else if err != nil || d.IsDir() {
			return err
		}
		file := strings.TrimPrefix(full, w.dir+"/")
		entry, unchanged := w.tracked[w.key(file)]
		if entry.unwatched && d.Type().IsRegular() {
			id, err := command{dir: w.dir}.run(ctx, "hash-object", "--", file)
			if err != nil {
				return err
			}
			unchanged = id == entry.id
		}
		if !unchanged {
			files = append(files, file)
		}
		return nil
	})
	return files, err
}

// parents yields the folders above a relative path, nearest first.
func parents(file string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for dir := path.Dir(file); dir != "." && yield(dir); {
			dir = path.Dir(dir)
		}
	}
}

func exists(file string) bool {
	_, err := os.Lstat(file)
	return err == nil
}
