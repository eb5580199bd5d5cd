package harness

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"ainarres/substrate"
	"ainarres/substrate/disk"
)

// yard is the folder, outside the repository, that holds one process's
// workspaces, temporary folders and socket. Workers see only their own part.
type yard string

func yardsRoot() (string, error) {
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", substrate.Refuse(substrate.CodeInvalid, "there is no folder for workspaces (%v); set HOME or XDG_CACHE_HOME", err)
	}
	root := filepath.Join(cache, "ainarres")
	if err := os.MkdirAll(root, 0o700); err != nil {
		return "", substrate.Refuse(substrate.CodeInvalid, "the folder for workspaces cannot be made (%v); set XDG_CACHE_HOME to one that can be written", err)
	}
	return filepath.EvalSymlinks(root)
}

// boardYard goes by the board's path, so that the next supervisor finds what a
// dead one left, and a copy of the repository shares nothing with the original.
func boardYard(files substrate.Files) (yard, error) {
	root, err := yardsRoot()
	return yard(filepath.Join(root, digest(files.Board))), err
}

// newYard makes a yard for one command, which must remove it.
func newYard() (yard, error) {
	root, err := yardsRoot()
	if err != nil {
		return "", err
	}
	dir, err := os.MkdirTemp(root, "once")
	return yard(dir), err
}

func digest(words ...string) string {
	return fmt.Sprintf("%.5x", sha256.Sum256(fmt.Appendf(nil, "%q", words)))
}

func (y yard) tools() string   { return filepath.Join(string(y), "bin") }
func (y yard) scratch() string { return filepath.Join(string(y), "tmp") }
func (y yard) pools() string   { return filepath.Join(string(y), "work") }

// maxSocketPath fits sun_path on Linux and macOS.
const maxSocketPath = 100

// socket is in the yard, unless that path is too long for one.
func (y yard) socket() string {
	if path := filepath.Join(string(y), "socket", "s"); len(path) <= maxSocketPath {
		return path
	}
	return filepath.Join("/tmp", "ainarres-"+digest(string(y)), "s")
}

// url is the socket as api.EnvURL names it.
func (y yard) url() string { return "unix:" + y.socket() }

func (y yard) remove() error {
	return errors.Join(disk.RemoveTree(filepath.Dir(y.socket())), disk.RemoveTree(string(y)))
}
