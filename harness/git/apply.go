package git

import (
	"context"
	"fmt"
	"strconv"
	"strings"
)

// unresolvedTrailer names, in the commit of saved work, a file that still
// holds conflict markers. The mark thus travels with the commit.
const unresolvedTrailer = "Ainarres-Unresolved: "

// merged is a change applied to a tip.
type merged struct {
	tree      string
	unchanged bool // the tree is the tip's own
	conflicts []string
}

// Apply makes one commit on tip that holds c, and moves no ref. It returns a
// *ConflictError if c does not apply or was saved with conflict markers, and
// ErrNothingToCommit if tip already contains c.
func (r *Repo) Apply(ctx context.Context, tip string, c Change, m Message) (string, error) {
	if err := checkName(m.Task); err != nil {
		return "", err
	}
	if c.IsZero() {
		return "", ErrNothingToCommit
	}
	result, err := r.merge(ctx, tip, c)
	switch {
	case err != nil:
		return "", err
	case len(result.conflicts) > 0:
		return "", &ConflictError{Files: result.conflicts}
	case result.unchanged:
		return "", ErrNothingToCommit
	}
	var env []string
	// Git refuses a name made only of these characters.
	if author := oneLine(m.Author); strings.Trim(author, ` .,:;<>"\'`) != "" {
		env = []string{"GIT_AUTHOR_NAME=" + author}
	}
	return r.commit(ctx, result.tree, tip, m.String(), env...)
}

func (r *Repo) commit(ctx context.Context, tree, parent, message string, env ...string) (string, error) {
	c := command{dir: r.Top, env: env, stdin: strings.NewReader(message)}
	return c.run(ctx, "commit-tree", "--no-gpg-sign", "-p", parent, tree)
}

// merge applies c to tip, leaving markers where they conflict.
func (r *Repo) merge(ctx context.Context, tip string, c Change) (merged, error) {
	if err := checkIDs(tip, c.Base, c.Commit); err != nil {
		return merged{}, err
	}
	commits, err := r.describe(ctx, tip, c.Commit)
	if err != nil {
		return merged{}, err
	}
	ours, theirs := commits[tip], commits[c.Commit]
	result := merged{tree: theirs.tree}
	if tip != c.Base {
		if result, err = r.mergeTrees(ctx, c.Base, ours, theirs); err != nil {
			return merged{}, err
		}
	}
	result.unchanged = result.tree == ours.tree
	result.conflicts = sortedSet(append(result.conflicts, theirs.unresolved...))
	return result, nil
}

func (r *Repo) mergeTrees(ctx context.Context, base string, sides ...commitInfo) (merged, error) {
	args := []string{"merge-tree", "--write-tree", "--name-only", "--no-messages", "-z"}
	for _, side := range sides {
		id, err := r.childOf(ctx, base, side)
		if err != nil {
			return merged{}, err
		}
		args = append(args, id)
	}
	out, err := r.git(ctx, args...)
	fields := records(out)
	if err != nil && (!saidNo(err) || len(fields) == 0) {
		return merged{}, err
	}
	if err != nil && len(fields) == 1 {
		// Some conflicts between renamed folders belong to no file.
		fields = append(fields, ".")
	}
	return merged{tree: fields[0], conflicts: fields[1:]}, nil
}

// childOf returns a commit with the tree of c whose only parent is base. Before
// git 2.40, that is the only way to tell merge-tree which base to use.
func (r *Repo) childOf(ctx context.Context, base string, c commitInfo) (string, error) {
	if c.parents == base {
		return c.id, nil
	}
	return r.scaffold(ctx, c.tree, base)
}

// scaffold makes a commit that never lands. Its date is fixed so that repeating
// it adds no object, and late so that a search for a merge base ends at once.
func (r *Repo) scaffold(ctx context.Context, tree, parent string) (string, error) {
	const date = "@4000000000 +0000"
	return r.commit(ctx, tree, parent, "Scaffolding for a merge\n", "GIT_AUTHOR_DATE="+date, "GIT_COMMITTER_DATE="+date)
}

type commitInfo struct {
	id, tree, parents string
	unresolved        []string
}

func (r *Repo) describe(ctx context.Context, ids ...string) (map[string]commitInfo, error) {
	args := []string{"rev-list", "--no-walk", "--no-commit-header", "--encoding=UTF-8", "--format=%x00%H%n%T%n%P%n%B"}
	out, err := r.git(ctx, append(append(args, ids...), "--")...)
	if err != nil {
		return nil, err
	}
	commits := map[string]commitInfo{}
	for _, record := range records(out) {
		lines := strings.Split(record, "\n")
		c := commitInfo{id: lines[0], tree: lines[1], parents: lines[2]}
		for _, line := range lines[3:] {
			if quoted, ok := strings.CutPrefix(line, unresolvedTrailer); ok {
				if file, err := strconv.Unquote(quoted); err == nil {
					c.unresolved = append(c.unresolved, file)
				}
			}
		}
		commits[c.id] = c
	}
	for _, id := range ids {
		if _, ok := commits[id]; !ok {
			return nil, fmt.Errorf("%s is not a commit", id)
		}
	}
	return commits, nil
}
