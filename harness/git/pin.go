package git

import (
	"context"
	"fmt"
	"strings"

	"ainarres/substrate"
)

// RefPrefix, followed by a name, is the ref at which work is pinned.
const RefPrefix = "refs/ainarres/"

// heldPrefix pins what workspaces and the merge queue are using, which a
// rewritten branch and `git gc` would otherwise take from under them.
const heldPrefix = RefPrefix + "_held/"

const nameCharacters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-"

func checkName(name string) error {
	if name == "" || strings.Trim(name, nameCharacters) != "" {
		return substrate.Refuse(substrate.CodeInvalid, "%q cannot name a task's work; use letters, digits and hyphens", name)
	}
	return nil
}

// Pin keeps commit and its ancestors from `git gc`, replacing name's last pin.
func (r *Repo) Pin(ctx context.Context, name, commit string) error {
	if err := checkName(name); err != nil {
		return err
	}
	if err := checkIDs(commit); err != nil {
		return err
	}
	if err := r.setRef(ctx, RefPrefix+name, commit); err != nil {
		return err
	}
	return r.flushRef(RefPrefix + name)
}

func (r *Repo) setRef(ctx context.Context, ref, id string) error {
	return r.updateRefs(ctx, "", ref, id)
}

// Unpin drops pins. A name that is not pinned is no error.
func (r *Repo) Unpin(ctx context.Context, names ...string) error {
	for _, name := range names {
		if err := checkName(name); err != nil {
			return err
		}
	}
	return r.deleteRefs(ctx, RefPrefix, names...)
}

func (r *Repo) deleteRefs(ctx context.Context, prefix string, names ...string) error {
	if len(names) == 0 {
		return nil
	}
	var orders strings.Builder
	for _, name := range sortedSet(append([]string(nil), names...)) {
		fmt.Fprintf(&orders, "delete %s%s\n", prefix, name)
	}
	return r.updateRefs(ctx, orders.String(), "--stdin")
}

// Saved returns what a hand-off pinned as name, or the zero Change.
func (r *Repo) Saved(ctx context.Context, name string) (Change, error) {
	out, err := r.git(ctx, "for-each-ref", "--format=%(objectname) %(parent) %(subject)", RefPrefix+name)
	ids, ours := strings.CutSuffix(out, " "+handOffSubject+name)
	if !ours { // Adopt pins commits too, and their parent need not be their base.
		return Change{}, err
	}
	commit, base, _ := strings.Cut(ids, " ")
	return Change{Base: base, Commit: commit}, err
}

// DropHeld frees what any pool holds. It is for a repository that was moved or
// copied, whose pools have other names now.
func (r *Repo) DropHeld(ctx context.Context) error {
	refs, err := r.git(ctx, "for-each-ref", "--format=%(refname)", heldPrefix)
	if err != nil {
		return err
	}
	return r.deleteRefs(ctx, "", strings.Fields(refs)...)
}

// Pinned maps each pinned name to its commit.
func (r *Repo) Pinned(ctx context.Context) (map[string]string, error) {
	return r.refsIn(ctx, RefPrefix)
}

// refsIn maps the names of the refs directly below prefix to their commits.
func (r *Repo) refsIn(ctx context.Context, prefix string) (map[string]string, error) {
	out, err := r.git(ctx, "for-each-ref", "--format=%(refname:lstrip=-1) %(objectname)", prefix+"*")
	if err != nil {
		return nil, err
	}
	pins := map[string]string{}
	for line := range strings.Lines(out) {
		name, commit, _ := strings.Cut(strings.TrimSpace(line), " ")
		pins[name] = commit
	}
	return pins, nil
}

// Adopt pins, as name, a commit that a worker made in the repository by
// itself, and returns what it adds to branch. The Change is zero if the branch
// already contains the commit.
func (r *Repo) Adopt(ctx context.Context, branch, name, commit string) (Change, error) {
	tip, err := r.Tip(ctx, branch)
	if err != nil {
		return Change{}, err
	}
	id, err := r.git(ctx, "rev-parse", "--verify", "--quiet", "--end-of-options", commit+"^{commit}")
	if saidNo(err) || err == nil && !isID(id) {
		return Change{}, substrate.Refuse(substrate.CodeNotFound,
			"%q is not a commit in %s; push or fetch it there first", commit, r.Top)
	} else if err != nil {
		return Change{}, err
	}
	base, err := r.git(ctx, "merge-base", tip, id)
	if saidNo(err) {
		return Change{}, substrate.Refuse(substrate.CodeInvalid,
			"%s shares no history with %s; rebase it onto that branch", commit, branch)
	} else if err != nil || base == id {
		return Change{}, err
	}
	if err := r.Pin(ctx, name, id); err != nil {
		return Change{}, err
	}
	return Change{Base: base, Commit: id}, nil
}
