//go:build !linux

package substrate

import (
	"context"
	"errors"
	"os"
	"time"

	"github.com/fsnotify/fsnotify"
)

// bell has nothing to do here: writing the mark is the signal.
type bell struct{}

func (*bell) ring(*os.File) {}
func (*bell) close()        {}

// listen calls wake after each commit from now on, and every slowPoll, until ctx ends.
func listen(ctx context.Context, path string, wake func()) error {
	watcher, err := fsnotify.NewWatcher()
	if err != nil {
		return err
	}
	if err := watcher.Add(path); err != nil {
		return errors.Join(err, watcher.Close())
	}
	go func() {
		defer watcher.Close()
		for tick := time.Tick(slowPoll); ctx.Err() == nil; wake() {
			select {
			case <-watcher.Events:
			case <-watcher.Errors: // lost events only mean that we should wake
			case <-tick:
			case <-ctx.Done():
			}
		}
	}()
	return nil
}
