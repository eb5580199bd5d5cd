package git

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/matryer/is"
)

func TestMain(m *testing.M) {
	if dir := os.Getenv("LAND_IN"); dir != "" {
		landAsSupervisor(dir)
	}
	// The tests see none of the real user's settings, and have no user.name.
	for key, value := range map[string]string{
		"GIT_CONFIG_GLOBAL": os.DevNull, "GIT_CONFIG_NOSYSTEM": "1", "XDG_CONFIG_HOME": "/nonexistent",
	} {
		if err := os.Setenv(key, value); err != nil {
			panic(err)
		}
	}
	os.Exit(m.Run())
}

// fixture is a repository whose path has spaces and whose branch is trunk.
type fixture struct {
	*Repo
	t    testing.TB
	is   *is.I
	ctx  context.Context
	next int
}

const trunk = "trunk"

func newFixture(t testing.TB, script string, initOptions ...string) *fixture {
	dir := filepath.Join(t.TempDir(), "my repo")
	sh(t, filepath.Dir(dir), "git init -q --template= -b trunk "+strings.Join(initOptions, " ")+` 'my repo'; cd 'my repo'
		mkdir .git/info; printf '1\n2\n3\n4\n5\n6\n7\n8\n9\n' >a; echo b >b; echo '*.log' >.gitignore
		`+script+"\ngit add -A; git commit -qm first")
	return openFixture(t, dir)
}

func openFixture(t testing.TB, dir string) *fixture {
	f := &fixture{t: t, is: is.New(t), ctx: t.Context()}
	var err error
	f.Repo, err = Open(f.ctx, dir)
	f.is.NoErr(err)
	return f
}

// sh acts as a person or a worker.
func sh(t testing.TB, dir, script string) string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), "sh", "-ec", script)
	cmd.Dir, cmd.Env = dir, environment()
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", script, err, out)
	}
	return strings.TrimSuffix(string(out), "\n")
}

func (f *fixture) sh(script string) string {
	f.t.Helper()
	return sh(f.t, f.Top, script)
}

// plain stands where confinement would.
func plain(ctx context.Context, dir string, env []string, argv ...string) ([]byte, error) {
	cmd := exec.CommandContext(ctx, argv[0], argv[1:]...)
	cmd.Dir, cmd.Env = dir, env
	return cmd.CombinedOutput()
}

func (f *fixture) tip() string {
	tip, err := f.Tip(f.ctx, trunk)
	f.is.NoErr(err)
	return tip
}

func (f *fixture) pool(config PoolConfig) *Pool {
	if config.Root == "" {
		config.Root = filepath.Join(f.t.TempDir(), "work spaces")
	}
	config.Max = 4
	p, err := NewPool(f.Repo, config)
	f.is.NoErr(err)
	f.t.Cleanup(func() { f.is.NoErr(p.Close()) })
	return p
}

func (f *fixture) get(p *Pool, c Checkout) *Workspace {
	f.t.Helper()
	if c.Commit == "" {
		c.Branch = trunk
	}
	ws, err := p.Get(f.ctx, c)
	if err != nil {
		f.t.Fatal(err)
	}
	return ws
}

func (f *fixture) handOff(ws *Workspace) Change {
	f.t.Helper()
	f.next++
	change, err := ws.HandOff(f.ctx, plain, fmt.Sprint("task-", f.next))
	if err != nil {
		f.t.Fatal(err)
	}
	return change
}

// items has a worker run each script on the tip.
func (f *fixture) items(scripts ...string) []Item {
	p := f.pool(PoolConfig{})
	var items []Item
	for _, script := range scripts {
		ws := f.get(p, Checkout{})
		sh(f.t, ws.Dir, script)
		change := f.handOff(ws)
		f.is.NoErr(p.Put(ws))
		items = append(items, Item{change, Message{Title: "Work", Task: fmt.Sprint("task-", f.next), Author: "script+one"}})
	}
	return items
}

// commitOf applies what script does to the tip.
func (f *fixture) commitOf(script string) (Change, string) {
	item := f.items(script)[0]
	commit, err := f.Apply(f.ctx, f.tip(), item.Change, item.Message)
	f.is.NoErr(err)
	return item.Change, commit
}

func (f *fixture) files(c Change) string {
	files, err := f.Files(f.ctx, c)
	f.is.NoErr(err)
	return strings.Join(files, ",")
}

// onDisk lists the name and content of everything in dir but .git.
func onDisk(t testing.TB, dir string) string {
	var all strings.Builder
	err := filepath.WalkDir(dir, func(name string, d fs.DirEntry, err error) error {
		if err != nil {
			return err
		} else if d.Name() == ".git" && d.IsDir() {
			return fs.SkipDir
		}
		content, _ := os.ReadFile(name) // A folder has none.
		fmt.Fprintf(&all, "%s=%q\n", strings.TrimPrefix(name, dir), content)
		return nil
	})
	is.New(t).NoErr(err)
	return all.String()
}

func as[E error](t testing.TB, err error) E {
	t.Helper()
	e, ok := errors.AsType[E](err)
	if !ok {
		t.Fatalf("got %v, want a %T", err, e)
	}
	return e
}

func mentions(t testing.TB, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Fatalf("got %v, want an error with %q", err, text)
	}
}
