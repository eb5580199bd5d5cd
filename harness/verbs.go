// Package harness is the supervisor: it wakes the kinds of worker that the board
// has demand for, gives each a confined workspace, and runs the built-in checker
// and integrator.
//
// A task's way through it is supervisor.go (the loop), seats.go (claim first),
// launch.go (then launch), check.go and integrate.go. Every rule about who may do
// what is the board's; nothing here reads a task to choose who gets it.
package harness

import (
	"context"
	"net/http"
	"net/url"

	"ainarres/substrate"
	"ainarres/substrate/api"
)

// Views is what the supervisor shows to people. It comes from outside, since
// rendering is no job of this package.
type Views struct {
	Report      func(*api.Printer, substrate.Report)
	ReportLimit int
	Event       func(*api.Printer, substrate.Event)
	Notice      func(*api.Printer, substrate.Notice)
	Console     func(*api.Service, *url.URL) http.Handler
	Link        func(ctx context.Context, owner *substrate.Caller, origin *url.URL, monitor bool) (string, error)
}

// Verbs returns the verbs that this package defines.
func Verbs(views Views) api.Registry {
	return api.Registry{
		initVerb(), applyVerb(), demoVerb(views), doctorVerb(),
		runVerb(views), serveVerb(views), startVerb(), stopVerb(),
		diffVerb(), transcriptVerb(), operatorVerb(),
	}
}
