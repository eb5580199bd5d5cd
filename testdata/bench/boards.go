package main

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"slices"
	"strconv"
	"time"

	"ainarres/substrate"
	"golang.org/x/sync/errgroup"
)

// boardKey names a board that parts share.
type boardKey struct {
	shape string
	tasks int
}

func (k boardKey) String() string { return fmt.Sprintf("%s-%d", k.shape, k.tasks) }

func shapeNamed(name string) shape {
	all := shapes()
	return all[slices.IndexFunc(all, func(s shape) bool { return s.name == name })]
}

// keysOf returns the shape's board for each size. Heavy bodies stop at a size that fits a disk.
func (b *bench) keysOf(s shape) (keys []boardKey) {
	for _, tasks := range b.sizes {
		if s.name == heavyShape {
			tasks = min(tasks, b.heavy)
		}
		keys = append(keys, boardKey{s.name, tasks})
	}
	return keys
}

func (b *bench) everyBoard() []boardKey   { return slices.Concat(mapped(b.shapes, b.keysOf)...) }
func (b *bench) historyBoard() []boardKey { return []boardKey{{"done", b.history}} }

// buildBoards builds each board in a process of its own, which keeps the work out
// of the profile and off the one lock of the SQLite driver's allocator.
func (b *bench) buildBoards(ctx context.Context, keys []boardKey) error {
	kept, err := filepath.Abs(cmp.Or(b.kept, b.dir))
	if err != nil {
		return err
	}
	slices.SortStableFunc(keys, func(x, y boardKey) int { return y.tasks - x.tasks })
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(runtime.NumCPU())
	for _, key := range keys {
		if b.boards[key] != nil {
			continue
		}
		// Timed calls add tasks, which would soon show on a small board that was kept.
		s := &site{b, filepath.Join(b.dir, "board-"+key.String())}
		if key.tasks >= full.history {
			s.dir = filepath.Join(kept, filepath.Base(s.dir))
		}
		b.boards[key] = s
		group.Go(func() error { return s.build(ctx, key) })
	}
	return group.Wait()
}

func (s *site) build(ctx context.Context, key boardKey) error {
	settings, stampFile := pullSettings(shapeNamed(key.shape).families), filepath.Join(s.dir, ".git", "bench-stamp")
	stamp, err := stampOf(settings)
	if old, _ := os.ReadFile(stampFile); err != nil || string(old) == stamp {
		return err
	}
	start := time.Now()
	self, err := os.Executable()
	if err = errors.Join(err, os.RemoveAll(s.dir)); err != nil {
		return err
	}
	if err := s.init(ctx, settings, 0); err != nil {
		return err
	}
	if _, err := outputOf(command(ctx, s.dir, nil, self, fillCommand, s.dir, key.shape, strconv.Itoa(key.tasks))); err != nil {
		return err
	}
	if key.tasks >= full.history {
		log.Printf("board %s: %.0f s", key, time.Since(start).Seconds())
	}
	return os.WriteFile(stampFile, []byte(stamp), 0o600)
}

// stampOf sums up what a kept board was built from.
func stampOf(settings string) (string, error) {
	sum := sha256.New()
	fmt.Fprint(sum, recipe, settings)
	schema, _ := filepath.Glob(filepath.Join(product, "substrate", "migrations", "*.sql")) // the pattern is valid
	if len(schema) == 0 {
		return "", errors.New("the board's schema is not in substrate/migrations")
	}
	for _, path := range schema {
		text, err := os.ReadFile(path)
		if err != nil {
			return "", err
		}
		sum.Write(text)
	}
	return fmt.Sprintf("%x", sum.Sum(nil)), nil
}

// fillCommand is how the benchmark calls itself: fill FOLDER SHAPE TASKS.
const fillCommand = "fill"

func fillMain(ctx context.Context, args []string) error {
	if len(args) != 3 {
		return errors.New("fill takes a folder, a shape and a number of tasks")
	}
	tasks, err := strconv.Atoi(args[2])
	if err != nil {
		return err
	}
	debug.SetGCPercent(400)
	s := &site{dir: args[0]}
	if err := s.asOwner(ctx, func(owner *substrate.Caller) error { return shapeNamed(args[1]).fill(ctx, owner, tasks) }); err != nil {
		return err
	}
	want := substrate.Counts{Ready: int64(tasks)}
	switch args[1] {
	case "done":
		want = substrate.Counts{Done: int64(tasks)}
	case "waiting", "chain":
		want = substrate.Counts{Ready: 1, Waiting: int64(tasks - 1)}
	}
	return s.expect(ctx, want)
}
