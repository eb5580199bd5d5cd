// Package disk holds the operations on files that several packages need,
// and that take more than one call.
package disk

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
)

// Replace makes data the content of a private file, and makes its folder if need be.
// A reader sees the old or the new and never a part. It flushes nothing, and is for
// one writer at a time.
func Replace(path string, data []byte) error {
	// Not its parents, which would bring back the path of a repository that has moved.
	if err := os.Mkdir(filepath.Dir(path), 0o700); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	if err := os.WriteFile(path+".new", data, 0o600); err != nil {
		return err
	}
	return os.Rename(path+".new", path)
}

// Sync flushes a file or a folder. It must never see an open database: closing
// that would drop SQLite's locks.
func Sync(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(file.Sync(), file.Close())
}

// Glob returns the sorted paths of dir's entries that match a valid pattern. Unlike
// filepath.Glob it takes dir literally, whatever is in its name.
func Glob(dir, pattern string) []string {
	paths, _ := fs.Glob(os.DirFS(dir), pattern)
	for i, name := range paths {
		paths[i] = filepath.Join(dir, name)
	}
	return paths
}

// RemoveTree also removes what a worker made read-only. It follows no link.
func RemoveTree(dir string) error {
	if os.RemoveAll(dir) == nil {
		return nil
	}
	_ = filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() {
			_ = os.Chmod(path, 0o700) // a failure shows in the removal
		}
		return nil
	})
	return os.RemoveAll(dir)
}

// OpenRegular opens a file that a worker controls, and returns its size. The root keeps
// a link from leading out, and O_NONBLOCK keeps a named pipe from holding us.
func OpenRegular(root *os.Root, name string) (*os.File, int64, error) {
	file, err := root.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, 0, err
	}
	info, err := file.Stat()
	if err == nil && !info.Mode().IsRegular() {
		err = fmt.Errorf("%s is not a regular file", name)
	}
	if err != nil {
		return nil, 0, errors.Join(err, file.Close())
	}
	return file, info.Size(), nil
}
