package git

import (
	"errors"
	"fmt"
	"strings"
)

// ErrNothingToCommit means that the tip already contains a change.
var ErrNothingToCommit = errors.New("the branch already contains this change, so there is nothing to commit")

// ErrMoved means that the branch is no longer where the caller last saw it.
var ErrMoved = errors.New("the branch has moved")

// ConflictError means that a change does not apply to a tip.
type ConflictError struct{ Files []string }

func (e *ConflictError) Error() string {
	return "the change conflicts with the branch in " + nameSome(e.Files)
}

// UnresolvedError means that work cannot be handed off as it stands.
type UnresolvedError struct {
	Files      []string // still hold conflict markers
	Submodules []string // hold edits or commits that exist only in the workspace
	Rebasing   bool     // a rebase has commits left to replay
}

func (e *UnresolvedError) Error() string {
	if len(e.Files) > 0 {
		return "conflict markers remain in " + nameSome(e.Files) + "; resolve them and try again"
	}
	if e.Rebasing {
		return "a rebase is half done; finish or abort it and try again"
	}
	return "work inside a submodule cannot land; undo the changes in " + nameSome(e.Submodules) + " and try again"
}

// ObstructedError means that a person's checkout cannot be fast-forwarded yet.
type ObstructedError struct {
	Checkout string
	Files    []string // the person's files that are in the way
	Reason   string   // the cause, when it is not files
}

func (e *ObstructedError) Error() string {
	if len(e.Files) > 0 {
		return fmt.Sprintf("your own files are in the way in %s: %s; commit, stash or move them", e.Checkout, nameSome(e.Files))
	}
	return fmt.Sprintf("the checkout %s cannot be updated: %s", e.Checkout, e.Reason)
}

// SetupError wraps the failure of PoolConfig.Setup.
type SetupError struct{ Err error }

func (e *SetupError) Error() string { return "the set-up step failed: " + e.Err.Error() }
func (e *SetupError) Unwrap() error { return e.Err }

// nameSome lists file names for a one-line message.
func nameSome(files []string) string {
	const most = 20
	var names []string
	for _, file := range files[:min(len(files), most)] {
		if quoted := fmt.Sprintf("%q", file); quoted != `"`+file+`"` {
			file = quoted
		}
		names = append(names, file)
	}
	if len(files) > most {
		names = append(names, fmt.Sprintf("and %d more", len(files)-most))
	}
	return strings.Join(names, ", ")
}
