package harness

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"ainarres/harness/proc"
	"ainarres/substrate"
	"ainarres/substrate/disk"
)

const (
	notifyPause   = 500 * time.Millisecond
	notifyTimeout = 30 * time.Second
	// notifyRetry is the wait after a notify command has failed.
	notifyRetry = time.Minute

	noticeRunEnded substrate.NoticeKind = "run_ended"
	noticeWiped    substrate.NoticeKind = "wiped"
)

// notifier runs the notify command once for each thing that needs a person. What
// it has told is kept in a file, so a restart repeats nothing.
type notifier struct {
	*supervisor
	dir, memo string
	told      []string
}

func newNotifier(s *supervisor, dir string) *notifier {
	n := &notifier{supervisor: s, dir: dir, memo: filepath.Join(s.files.Run, "notified.json")}
	if data, err := os.ReadFile(n.memo); err == nil {
		_ = json.Unmarshal(data, &n.told) // at worst a person is told twice
	}
	return n
}

func (n *notifier) follow(ctx context.Context) {
	for {
		changed := n.owner.Board().Changed()
		var retry <-chan time.Time
		// A command that has begun is let finish, or it would be run again.
		if err := n.tellNews(context.WithoutCancel(ctx)); err != nil {
			n.progress.say("notify: %v", err)
			changed, retry = nil, time.After(notifyRetry)
		}
		select {
		case <-changed:
		case <-n.noticed:
		case <-retry:
		case <-ctx.Done():
		}
		select {
		case <-time.After(notifyPause):
		case <-ctx.Done():
			return
		}
	}
}

// tellNews also forgets what no longer needs a person, so it is told again if it returns.
func (n *notifier) tellNews(ctx context.Context) error {
	if n.latest.Load().Notify == "" {
		return nil
	}
	inbox, err := n.owner.Inbox(ctx)
	if err != nil {
		return err
	}
	var told []string
	for _, item := range inbox.Items {
		known := slices.Contains(n.told, item.Key())
		if !known && err == nil {
			err = n.tell(ctx, item)
			known = err == nil
		}
		if known {
			told = append(told, item.Key())
		}
	}
	// While the branch is examined again its notice is gone, but not its cause.
	if b := n.baseline.Load(); b == nil || b.failed != nil {
		for _, key := range n.told {
			if strings.HasPrefix(key, string(substrate.NoticeCheckFailing)) && !slices.Contains(told, key) {
				told = append(told, key)
			}
		}
	}
	if slices.Equal(told, n.told) {
		return err
	}
	n.told = told
	data, encodeErr := json.Marshal(told)
	return errors.Join(err, encodeErr, disk.Replace(n.memo, data))
}

// finish tells what is left to tell, and that the run has ended.
func (n *notifier) finish(ctx context.Context, ended error) {
	if n.latest.Load().Notify == "" {
		return
	}
	counts := n.outlook.Counts
	last := substrate.Notice{Kind: noticeRunEnded, Fix: "ainarres report", Text: fmt.Sprintf("the run has ended: %d done, %d blocked, %d open", counts.Done, counts.Blocked, counts.Open()-counts.Blocked)}
	var err error
	if substrate.CodeOf(ended) == substrate.CodeWiped {
		last = substrate.Notice{Kind: noticeWiped, Fix: "ainarres restore", Text: ended.Error()}
	} else {
		err = n.tellNews(ctx)
	}
	if err := errors.Join(err, n.tell(ctx, substrate.InboxItem{Notice: last})); err != nil {
		n.progress.say("notify: %v", err)
	}
}

// tell runs the owner's own command, so it is not confined. Text reaches it only
// as JSON on its standard input.
func (n *notifier) tell(ctx context.Context, item substrate.InboxItem) error {
	data, err := json.Marshal(item)
	if err != nil {
		return err
	}
	ctx, cancel := withWakingTimeout(ctx, notifyTimeout)
	defer cancel()
	var output cappedBuffer
	w := n.latest.Load()
	exit, err := proc.Run(ctx, proc.Spec{
		Argv: []string{"sh", "-c", w.Notify}, Dir: n.dir, Env: os.Environ(), Records: w.box.records,
		Stdin: bytes.NewReader(append(data, '\n')), Stdout: &output, Stderr: &output,
	})
	if err != nil && ctx.Err() != nil {
		err = fmt.Errorf("the command did not end within %s", notifyTimeout)
	} else if err == nil && !exit.Success() {
		err = fmt.Errorf("the command failed (%s): %.500s", exit, output.data.String())
	}
	return err
}
