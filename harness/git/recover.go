package git

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"
)

// intent is a landing that has begun.
type intent struct {
	Branch, From, To string
	Checkouts        []checkoutPaths
}

type checkoutPaths struct{ Dir, GitDir string }

// journal is a locked file that holds an intent, or nothing between landings.
type journal struct{ lockedFile }

const journalName = "ainarres-landing"

// Recover waits for a landing that outlived its supervisor, or undoes one that
// was killed halfway, and removes the locks that killed git processes of ours
// left. Call it at each start.
func (r *Repo) Recover(ctx context.Context) error {
	journal, err := r.openJournal(ctx)
	if err != nil {
		return err
	}
	defer journal.close()
	if err := r.unlockOwnRefs(ctx); err != nil {
		return err
	}
	return r.deleteRefs(ctx, heldPrefix, stackName) // which also frees what a killed deletion had locked
}

// openJournal waits for the journal's lock and repairs what its last holder left.
func (r *Repo) openJournal(ctx context.Context) (journal, error) {
	file, err := lockFile(ctx, filepath.Join(r.CommonDir, journalName))
	if err == nil {
		if err = r.repair(ctx, journal{file}); err != nil {
			file.close()
		}
	}
	if err != nil {
		return journal{}, fmt.Errorf("finish the last landing: %w", err)
	}
	return journal{file}, nil
}

func (j journal) record(plan intent) error {
	text, err := json.Marshal(plan)
	if err != nil {
		return err
	}
	_, err = j.file.WriteAt(text, 0)
	return errors.Join(err, j.file.Sync())
}

func (j journal) clear() error { return j.file.Truncate(0) }

// repair undoes what the journal's landing did, unless it moved the branch,
// which is its last step.
func (r *Repo) repair(ctx context.Context, j journal) error {
	info, err := j.file.Stat()
	if err != nil || info.Size() == 0 {
		return err
	}
	text, err := io.ReadAll(io.NewSectionReader(j.file, 0, info.Size()))
	if err != nil {
		return err
	}
	var plan intent
	if json.Unmarshal(text, &plan) != nil {
		return j.clear() // The record was cut short, so nothing had begun.
	}
	// A copy of the repository must not repair the original's checkout.
	plan.Checkouts = slices.DeleteFunc(plan.Checkouts, func(c checkoutPaths) bool { return !within(c.GitDir, r.CommonDir) || !exists(c.GitDir) })
	if err := r.unlock(ctx, plan, info.ModTime()); err != nil {
		return err
	}
	tip, err := r.git(ctx, "rev-parse", "--verify", "--quiet", branchPrefix+plan.Branch)
	if err != nil && !saidNo(err) {
		return err
	}
	for _, c := range plan.Checkouts {
		if tip == plan.From && exists(c.Dir) {
			if err := r.rollBack(ctx, c, plan, info.ModTime()); err != nil {
				return err
			}
		}
	}
	return errors.Join(r.flushRef(branchPrefix+plan.Branch), j.clear())
}

// unlock removes the locks of a killed landing. The branch's names the new commit.
func (r *Repo) unlock(ctx context.Context, plan intent, began time.Time) error {
	var locks []string
	for _, c := range plan.Checkouts {
		note, err := lockFile(ctx, c.indexNote())
		if err != nil {
			return err
		}
		err = note.settle(ctx, c.unlockIndex)
		if note.close(); err != nil {
			return err
		}
		locks = append(locks, filepath.Join(c.GitDir, "HEAD.lock"))
	}
	refLock := filepath.Join(r.CommonDir, branchPrefix+plan.Branch+".lock")
	if target, err := os.ReadFile(refLock); err == nil && strings.HasPrefix(plan.To+"\n", string(target)) {
		locks = append(locks, refLock)
	}
	return removeLocks(ctx, began, locks...)
}

// rollBack restores the paths that an unfinished landing wrote in a checkout.
func (r *Repo) rollBack(ctx context.Context, checkout checkoutPaths, plan intent, began time.Time) error {
	dir := checkout.Dir
	c := command{dir: dir, env: []string{"GIT_LITERAL_PATHSPECS=1"}}
	if head, err := c.run(ctx, "symbolic-ref", "--quiet", "HEAD"); saidNo(err) {
		return nil
	} else if head != branchPrefix+plan.Branch {
		return err
	}
	edits, err := r.halfLanded(ctx, dir, plan, began)
	if err != nil || len(edits) == 0 {
		return err
	}
	var all, restore []string
	for _, e := range edits {
		all = append(all, e.path)
		if e.oldMode != modeAbsent {
			restore = append(restore, e.path)
		} else if ignoreMissing(os.Remove(filepath.Join(dir, e.path))) == nil {
			for parent := range parents(e.path) {
				_ = syscall.Rmdir(filepath.Join(dir, parent)) // Only if it is empty.
			}
		}
	}
	c.stdin = strings.NewReader(joinRecords(all))
	if err := noted(ctx, checkout.indexNote(), checkout.unlockIndex, c, "reset", "--quiet", "--pathspec-from-file=-", "--pathspec-file-nul", plan.From); err != nil {
		return err
	}
	// Removing the files first spares --force, which would also delete folders.
	for _, file := range restore {
		_ = os.Remove(filepath.Join(dir, file))
	}
	c.stdin = strings.NewReader(joinRecords(restore))
	return noted(ctx, checkout.indexNote(), checkout.unlockIndex, c, "checkout-index", "--index", "-z", "--stdin")
}

// halfLanded lists the landing's paths that are missing, or that were written
// since it began and are empty or as it meant them. Any other content may be a
// person's, and stays.
func (r *Repo) halfLanded(ctx context.Context, dir string, plan intent, began time.Time) ([]edit, error) {
	edits, err := r.edits(ctx, Change{Base: plan.From, Commit: plan.To})
	if err != nil {
		return nil, err
	}
	var differing []string
	err = r.withIndexOf(ctx, dir, plan.To, func(c command) error {
		out, err := c.run(ctx, "ls-files", "--modified", "-z")
		differing = sortedSet(records(out))
		return err
	})
	return slices.DeleteFunc(edits, func(e edit) bool {
		info, err := os.Lstat(filepath.Join(dir, e.path))
		if err != nil {
			return false
		}
		if info.IsDir() {
			return e.oldMode == modeAbsent || e.oldMode == modeSubmodule
		}
		_, differs := slices.BinarySearch(differing, e.path)
		return info.ModTime().Before(began) || e.newMode == modeAbsent || differs && info.Size() > 0
	}), err
}

func pause(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(d):
		return nil
	}
}

func ignoreMissing(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

// within reports whether file is dir or lies below it.
func within(file, dir string) bool { return file == dir || strings.HasPrefix(file, dir+"/") }
