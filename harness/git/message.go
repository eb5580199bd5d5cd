package git

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"
	"unicode"
)

const taskTrailer = "Ainarres-Task: "

// Message is what the commit of a landed task says.
type Message struct {
	Title, Body string
	Task        string // the task's UUID
	Number      int64  // the task's number; 0 leaves it out
	Author      string // the family that wrote the change
	Reviewer    string // the family that approved it
}

// meaningful matches a line that git or a forge would act on: a trailer, the
// start of a patch, or the scissors below which git ignores the rest.
var meaningful = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?m)^([ \t]*\w+(-\w+)+[ \t]*:|---|diff -|Index: |\S+ -+ >8 -)`)
})

// String is the commit message. Its trailers come from the fields alone.
func (m Message) String() string {
	title := oneLine(m.Title)
	if title == "" {
		title = "Untitled task"
	}
	text := strings.TrimSpace(title + "\n\n" + plainText(m.Body))
	text = meaningful().ReplaceAllString(text, "> $0") + "\n\n" + taskTrailer + oneLine(m.Task) + "\n"
	if m.Number != 0 {
		text += fmt.Sprintf("Ainarres-Number: %d\n", m.Number)
	}
	if author := oneLine(m.Author); author != "" {
		text += "Ainarres-Author: " + author + "\n"
	}
	if reviewer := oneLine(m.Reviewer); reviewer != "" {
		text += "Ainarres-Reviewer: " + reviewer + "\n"
	}
	return text
}

// plainText drops control characters, which a terminal would act on.
func plainText(s string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) && r != '\n' && r != '\t' {
			return -1
		}
		return r
	}, s)
}

func oneLine(s string) string { return strings.Join(strings.Fields(plainText(s)), " ") }

// Landed maps those of the task UUIDs that have a commit on branch to the
// change that the commit made. To spare a long history, pass as since the Base
// of each task's change: what is older than all of them is not read.
func (r *Repo) Landed(ctx context.Context, branch string, ids []string, since ...string) (map[string]Change, error) {
	tip, err := r.Tip(ctx, branch)
	if err != nil {
		return nil, err
	}
	return r.landedAt(ctx, tip, ids, since)
}

func (r *Repo) landedAt(ctx context.Context, tip string, ids, since []string) (map[string]Change, error) {
	landed := map[string]Change{}
	floor := r.commonAncestor(ctx, since)
	if len(ids) == 0 || floor == tip {
		return landed, nil
	}
	args := []string{"rev-list", "--no-commit-header", "--encoding=UTF-8", "--format=%x00%H %P%n%B",
		"--fixed-strings", "--grep=" + taskTrailer, "--ignore-missing", tip}
	if floor != "" {
		args = append(args, "^"+floor)
	}
	out, err := r.git(ctx, append(args, "--")...)
	if err != nil {
		return nil, err
	}
	wanted := sortedSet(slices.Clone(ids))
	for _, record := range records(out) {
		header, message, _ := strings.Cut(record, "\n")
		commits := append(strings.Fields(header), "") // A root has no parent.
		for line := range strings.SplitSeq(message, "\n") {
			id, isTrailer := strings.CutPrefix(line, taskTrailer)
			if _, ok := slices.BinarySearch(wanted, id); ok && isTrailer {
				landed[id] = Change{Base: commits[1], Commit: commits[0]}
			}
		}
	}
	return landed, nil
}

// commonAncestor returns "" if it finds none, which costs only a longer search.
func (r *Repo) commonAncestor(ctx context.Context, commits []string) string {
	commits = sortedSet(slices.DeleteFunc(slices.Clone(commits), func(c string) bool { return !isID(c) }))
	if len(commits) < 2 {
		return strings.Join(commits, "")
	}
	ancestor, _ := r.git(ctx, append([]string{"merge-base", "--octopus"}, commits...)...)
	return ancestor
}
