package agent_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/matryer/is"

	"ainarres/harness/agent"
)

// captured is about when the captures were made.
func captured() time.Time { return time.Date(2027, time.January, 2, 9, 3, 45, 0, time.UTC) }

func lookup(t testing.TB, name string) agent.CLI {
	t.Helper()
	c, ok := agent.Lookup(name)
	if !ok {
		t.Fatalf("no harness %q", name)
	}
	return c
}

func environment(vars map[string]string) func(string) string {
	return func(name string) string { return vars[name] }
}

func newLaunch(t *testing.T) agent.Launch {
	return agent.Launch{Home: t.TempDir(), Workspace: t.TempDir(), State: t.TempDir(), Getenv: environment(nil)}
}

func write(t *testing.T, dir, name, text string) {
	t.Helper()
	is, path := is.New(t), filepath.Join(dir, name)
	is.NoErr(os.MkdirAll(filepath.Dir(path), 0o700))
	is.NoErr(os.WriteFile(path, []byte(text), 0o700))
}

func read(t testing.TB, path ...string) string {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(path...))
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

// show makes values with pointers comparable and readable.
func show(value any) string {
	data, _ := json.Marshal(value)
	return string(data)
}

func kindOf(f *agent.Fault) agent.FaultKind {
	if f == nil {
		return ""
	}
	return f.Kind
}
