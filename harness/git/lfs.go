package git

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
)

// takeLargeFiles copies into the repository the content that Git LFS set aside
// during a hand-off. Without it, only pointers to nothing would land.
func (r *Repo) takeLargeFiles(root *os.Root, gitDir string) error {
	if r.settings["filter.lfs.clean"]+r.settings["filter.lfs.process"] == "" {
		return nil
	}
	store := cmp.Or(r.settings["lfs.storage"], "lfs")
	if !filepath.IsAbs(store) {
		store = filepath.Join(r.CommonDir, store)
	}
	return fs.WalkDir(root.FS(), path.Join(gitDir, "lfs", "objects"), func(name string, d fs.DirEntry, err error) error {
		if err != nil || d.IsDir() {
			return ignoreMissing(err)
		}
		source, err := openUntrusted(root, name, MaxHandOff)
		if err != nil {
			return err
		}
		return errors.Join(storeLargeFile(store, io.LimitReader(source, MaxHandOff)), source.Close())
	})
}

// storeLargeFile files content under its own hash, whatever the worker called it.
func storeLargeFile(store string, content io.Reader) error {
	if err := os.MkdirAll(filepath.Join(store, "tmp"), 0o777); err != nil {
		return err
	}
	file, err := os.CreateTemp(filepath.Join(store, "tmp"), "ainarres-")
	if err != nil {
		return err
	}
	defer func() { _ = os.Remove(file.Name()) }()
	hash := sha256.New()
	_, err = io.Copy(io.MultiWriter(file, hash), content)
	if err := errors.Join(err, file.Chmod(0o644), file.Sync(), file.Close()); err != nil {
		return err
	}
	id := hex.EncodeToString(hash.Sum(nil))
	folder := filepath.Join(store, "objects", id[:2], id[2:4])
	if err := os.MkdirAll(folder, 0o777); err != nil {
		return err
	}
	return os.Rename(file.Name(), filepath.Join(folder, id))
}
