package git

import (
	"bytes"
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"

	"ainarres/substrate"
)

// Change is the difference between the trees of two commits, given by their
// full names. Base need not be an ancestor of Commit or of the branch. The
// zero Change changes nothing.
type Change struct{ Base, Commit string }

// IsZero reports whether c is the zero Change.
func (c Change) IsZero() bool { return c.Commit == "" }

// checkIDs keeps text that git would read as an option off its command line.
func checkIDs(ids ...string) error {
	for _, id := range ids {
		if !isID(id) {
			return substrate.Refuse(substrate.CodeInvalid, "%q is not the full name of a commit; pass what `git rev-parse` prints", id)
		}
	}
	return nil
}

// Diff returns at most maxBytes of c as a patch, and whether there was more.
func (r *Repo) Diff(ctx context.Context, c Change, maxBytes int) (patch string, truncated bool, err error) {
	if c.IsZero() {
		return "", false, nil
	}
	if err := checkIDs(c.Base, c.Commit); err != nil {
		return "", false, err
	}
	var stderr bytes.Buffer
	cmd := command{dir: r.Top}.prepare(ctx, "diff-tree", "-p", "-M", "--no-ext-diff", "--no-textconv",
		"--ignore-submodules=none", c.Base, c.Commit, "--")
	cmd.Stderr = &stderr
	stdout, err := cmd.StdoutPipe()
	if err != nil {
		return "", false, err
	}
	if err := cmd.Start(); err != nil {
		return "", false, err
	}
	maxBytes = max(maxBytes, 0)
	text, readErr := io.ReadAll(io.LimitReader(stdout, int64(maxBytes)+1))
	_ = stdout.Close() // Ends git early if there is more.
	err = errors.Join(readErr, cmd.Wait())
	if len(text) > maxBytes {
		return strings.ToValidUTF8(string(text[:maxBytes]), "\uFFFD"), true, nil
	}
	return strings.ToValidUTF8(string(text), "\uFFFD"), false, failure(ctx, "diff-tree", err, stderr.String())
}

// Files names every path that c adds, alters or deletes. A rename is both.
func (r *Repo) Files(ctx context.Context, c Change) ([]string, error) {
	edits, err := r.edits(ctx, c)
	var files []string
	for _, e := range edits {
		files = append(files, e.path)
	}
	return files, err
}

// The modes of an absent path and of a submodule in git's raw listings.
const (
	modeAbsent    = "000000"
	modeSubmodule = "160000"
)

// edit is what a change does to one path.
type edit struct{ path, oldMode, newMode string }

// edits lists what c does, within the pathspecs if there are any.
func (r *Repo) edits(ctx context.Context, c Change, pathspecs ...string) ([]edit, error) {
	if c.IsZero() || c.Base == c.Commit {
		return nil, nil
	}
	if err := checkIDs(c.Base, c.Commit); err != nil {
		return nil, err
	}
	args := []string{"diff-tree", "-r", "-z", "--no-renames", "--ignore-submodules=none", c.Base, c.Commit, "--"}
	out, err := r.git(ctx, append(args, pathspecs...)...)
	if err != nil {
		return nil, err
	}
	var edits []edit
	for fields := records(out); len(fields) >= 2; fields = fields[2:] {
		modes := strings.Fields(strings.TrimPrefix(fields[0], ":"))
		edits = append(edits, edit{path: fields[1], oldMode: modes[0], newMode: modes[1]})
	}
	return edits, nil
}

// withIndexOf lets use run git in dir with a throwaway index that holds commit.
func (r *Repo) withIndexOf(ctx context.Context, dir, commit string, use func(command) error) error {
	tmp, err := os.MkdirTemp(r.Scratch, "ainarres-index-")
	if err != nil {
		return err
	}
	c := command{dir: dir, env: []string{"GIT_INDEX_FILE=" + filepath.Join(tmp, "index")}}
	if _, err = c.run(ctx, "read-tree", commit); err == nil {
		err = use(c)
	}
	return errors.Join(err, os.RemoveAll(tmp))
}

// indexEntry is a line of `git ls-files --stage -v`.
type indexEntry struct {
	path, mode, id string
	// unwatched marks assume-unchanged and skip-worktree entries, whose edits
	// `git status` does not show.
	unwatched bool
	unmerged  bool
}

func listIndex(ctx context.Context, c command) ([]indexEntry, error) {
	out, err := c.run(ctx, "ls-files", "--stage", "-v", "-z")
	if err != nil {
		return nil, err
	}
	var entries []indexEntry
	for _, record := range records(out) {
		about, path, _ := strings.Cut(record, "\t")
		f := strings.Fields(about) // tag, mode, object, stage
		entries = append(entries, indexEntry{path: path, mode: f[1], id: f[2], unwatched: f[0] != "H", unmerged: f[3] != "0"})
	}
	return entries, nil
}
