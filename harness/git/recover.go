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
type journal struct{ file *os.File }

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
	return filepath.WalkDir(filepath.Join(r.CommonDir, RefPrefix), func(file string, _ fs.DirEntry, err error) error {
		if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
			return nil
		} else if err != nil || !strings.HasSuffix(file, ".lock") || !isStale(ctx, file) {
			return err
		}
		return ignoreMissing(os.Remove(file))
	})
}

// openJournal waits for the journal's lock and repairs what its last holder left.
func (r *Repo) openJournal(ctx context.Context) (journal, error) {
	file, err := os.OpenFile(filepath.Join(r.CommonDir, journalName), os.O_RDWR|os.O_CREATE, 0o666)
	if err != nil {
		return journal{}, err
	}
	j := journal{file}
	for {
		err = syscall.Flock(int(file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB)
		if !errors.Is(err, syscall.EWOULDBLOCK) {
			break
		}
		if err = pause(ctx, 5*time.Millisecond); err != nil {
			break
		}
	}
	if err == nil {
		err = r.repair(ctx, j)
	}
	if err != nil {
		_ = file.Close()
		return journal{}, fmt.Errorf("finish the last landing: %w", err)
	}
	return j, nil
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

// close unlocks explicitly, since a daemon started by a filter could hold the
// descriptor that the landing inherited.
func (j journal) close() {
	_ = syscall.Flock(int(j.file.Fd()), syscall.LOCK_UN)
	_ = j.file.Close()
}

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
	if err := r.unlock(ctx, plan, info.ModTime()); err != nil {
		return err
	}
	tip, err := r.git(ctx, "rev-parse", "--verify", "--quiet", branchPrefix+plan.Branch)
	if err != nil && !saidNo(err) {
		return err
	}
	for _, c := range plan.Checkouts {
		// A copy of the repository must not repair the original's checkout.
		if tip == plan.From && within(c.GitDir, r.CommonDir) && exists(c.Dir) {
			if err := r.rollBack(ctx, c.Dir, plan, info.ModTime()); err != nil {
				return err
			}
		}
	}
	return errors.Join(r.flushRef(branchPrefix+plan.Branch), j.clear())
}

// unlock removes the locks of a killed landing. The branch's lock is taken
// before the index's and names the new commit, so it shows whose they are.
func (r *Repo) unlock(ctx context.Context, plan intent, began time.Time) error {
	ours := func(lock string) bool {
		// A lock from before the landing or long after it is somebody else's.
		info, err := os.Lstat(lock)
		return err == nil && within(lock, r.CommonDir) && !info.ModTime().Before(began) &&
			info.ModTime().Sub(began) < time.Minute && isStale(ctx, lock)
	}
	refLock := filepath.Join(r.CommonDir, branchPrefix+plan.Branch+".lock")
	target, err := os.ReadFile(refLock)
	killed := err == nil && strings.HasPrefix(plan.To+"\n", string(target)) && ours(refLock)
	var errs []error
	for _, c := range plan.Checkouts {
		// HEAD's lock outlives the branch's by an instant.
		if lock := filepath.Join(c.GitDir, "HEAD.lock"); ours(lock) {
			errs = append(errs, os.Remove(lock))
		}
		if lock := filepath.Join(c.GitDir, "index.lock"); killed && ours(lock) {
			errs = append(errs, os.Remove(lock))
		}
	}
	if killed && ctx.Err() == nil {
		errs = append(errs, os.Remove(refLock))
	}
	return errors.Join(append(errs, ctx.Err())...)
}

// isStale gives a living holder a second from the lock's last change.
func isStale(ctx context.Context, lock string) bool {
	before, err := os.Lstat(lock)
	if err != nil || pause(ctx, min(time.Second, time.Second-time.Since(before.ModTime()))) != nil {
		return false
	}
	after, err := os.Lstat(lock)
	return err == nil && after.ModTime().Equal(before.ModTime())
}

// rollBack restores the paths that an unfinished landing wrote in dir.
func (r *Repo) rollBack(ctx context.Context, dir string, plan intent, began time.Time) error {
	c := command{dir: dir, env: []string{"GIT_LITERAL_PATHSPECS=1"}}
	if head, _ := c.run(ctx, "symbolic-ref", "--quiet", "HEAD"); head != branchPrefix+plan.Branch {
		return ctx.Err()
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
	if _, err := c.run(ctx, "reset", "--quiet", "--pathspec-from-file=-", "--pathspec-file-nul", plan.From); err != nil {
		return err
	}
	// Removing the files first spares --force, which would also delete folders.
	for _, file := range restore {
		_ = os.Remove(filepath.Join(dir, file))
	}
	c.stdin = strings.NewReader(joinRecords(restore))
	_, err = c.run(ctx, "checkout-index", "--index", "-z", "--stdin")
	return err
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
	err = withIndexOf(ctx, dir, plan.To, func(c command) error {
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
