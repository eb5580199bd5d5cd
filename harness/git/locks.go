package git

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"
)

// A killed git leaves its lock files, and they do not say whose they are. So a note
// in the .git folder is not empty while a git of ours may hold some. If it stays
// so, the locks that were taken just after it are ours to remove.
const (
	refsNote  = "ainarres-refs"
	indexNote = "ainarres-index"
)

// lockedFile is a file that one process holds at a time, with the children that it
// hands it to.
type lockedFile struct{ file *os.File }

func lockFile(ctx context.Context, path string) (lockedFile, error) {
	file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o666)
	if err != nil {
		return lockedFile{}, err
	}
	for {
		if err = syscall.Flock(int(file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); err == nil {
			return lockedFile{file}, nil
		}
		if errors.Is(err, syscall.EWOULDBLOCK) {
			err = pause(ctx, 5*time.Millisecond)
		}
		if err != nil {
			return lockedFile{}, errors.Join(err, file.Close())
		}
	}
}

// close unlocks explicitly, since a daemon started by a filter could hold the
// descriptor that git inherited.
func (l lockedFile) close() {
	_ = syscall.Flock(int(l.file.Fd()), syscall.LOCK_UN)
	_ = l.file.Close()
}

// noted runs git under a note. It calls unlock for a git that was killed, now or before.
func noted(ctx context.Context, path string, unlock func(ctx context.Context, since time.Time) error, c command, args ...string) error {
	note, err := lockFile(ctx, path)
	if err != nil {
		return err
	}
	defer note.close()
	// A change of size takes no room on a full disk.
	if err := note.settle(ctx, unlock); err != nil {
		return err
	} else if err := note.file.Truncate(1); err != nil {
		return err
	}
	c.holds = note.file
	_, err = c.run(ctx, args...)
	if exit, ok := errors.AsType[*exec.ExitError](err); err == nil || ok && exit.Exited() {
		return errors.Join(err, note.file.Truncate(0))
	}
	return errors.Join(err, note.settle(context.WithoutCancel(ctx), unlock))
}

// settle empties a note, after unlock if it was not empty.
func (l lockedFile) settle(ctx context.Context, unlock func(ctx context.Context, since time.Time) error) error {
	info, err := l.file.Stat()
	if err != nil || info.Size() == 0 {
		return err
	}
	if err := unlock(ctx, info.ModTime()); err != nil {
		return err
	}
	return l.file.Truncate(0)
}

// updateRefs runs `git update-ref` on refs of our own.
func (r *Repo) updateRefs(ctx context.Context, orders string, args ...string) error {
	r.refs.Lock() // spares this process's callers the polling of the note
	defer r.refs.Unlock()
	c := command{dir: r.Top, stdin: strings.NewReader(orders)}
	return noted(ctx, filepath.Join(r.CommonDir, refsNote), r.unlockRefs, c, append([]string{"update-ref"}, args...)...)
}

// unlockRefs also frees the packed refs, which git locks to delete any ref.
func (r *Repo) unlockRefs(ctx context.Context, since time.Time) error {
	packed := filepath.Join(r.CommonDir, "packed-refs")
	return errors.Join(r.unlockOwnRefs(ctx), removeLocks(ctx, since, packed+".new", packed+".lock"))
}

func (r *Repo) unlockOwnRefs(ctx context.Context) error {
	return filepath.WalkDir(filepath.Join(r.CommonDir, RefPrefix), func(file string, _ fs.DirEntry, err error) error {
		if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
			return nil
		} else if err != nil || !strings.HasSuffix(file, ".lock") || !isStale(ctx, file) {
			return err
		}
		return ignoreMissing(os.Remove(file))
	})
}

func (c checkoutPaths) indexNote() string { return filepath.Join(c.GitDir, indexNote) }

func (c checkoutPaths) unlockIndex(ctx context.Context, since time.Time) error {
	return removeLocks(ctx, since, filepath.Join(c.GitDir, "index.lock"))
}

// removeLocks removes those that were taken soon after since and have gone stale.
// A lock from before, or from long after, is somebody else's.
func removeLocks(ctx context.Context, since time.Time, locks ...string) (err error) {
	for _, lock := range locks {
		if info, gone := os.Lstat(lock); gone == nil && !info.ModTime().Before(since) && info.ModTime().Sub(since) < time.Minute && isStale(ctx, lock) {
			err = errors.Join(err, ignoreMissing(os.Remove(lock)))
		}
	}
	return errors.Join(err, ctx.Err())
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
