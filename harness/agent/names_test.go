package agent_test

import (
	"slices"
	"testing"

	"github.com/matryer/is"

	"ainarres/harness/agent"
)

func TestEveryHarnessCanBeNamedInAConfiguration(t *testing.T) {
	want := []string{agent.Script}
	for _, cli := range agent.All() {
		want = append(want, cli.Name)
	}
	is.New(t).Equal(slices.Sorted(slices.Values(agent.Names())), slices.Sorted(slices.Values(want)))
}
