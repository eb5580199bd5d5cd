package agent_test

import (
	"testing"

	"github.com/matryer/is"

	"ainarres/harness/agent"
)

func TestRenderDropsEveryMarkThatReordersText(t *testing.T) {
	line := "a\u200eb\u200fc\u061cd\u202ee\u2066f\x1b[2Kg"
	is.New(t).Equal(lookup(t, agent.Script).Render([]byte(line)), "abcdefg")
}
