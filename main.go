// Ainarres runs a swarm of coding agents on a git repository, from one binary.
package main

import (
	"context"
	"os"
	"runtime/debug"
	"slices"

	"ainarres/harness"
	"ainarres/harness/proc"
	"ainarres/lanes"
	"ainarres/report"
	"ainarres/report/web"
	"ainarres/substrate/api"
)

func main() {
	proc.Main()
	os.Exit(registry().Main(context.Background(), os.Args[1:], os.Stdin, os.Stdout, os.Stderr))
}

func registry() api.Registry {
	views := harness.Views{
		Report: report.Print, ReportLimit: report.TextLimit, Event: report.PrintEvent, Notice: report.PrintNotice,
		Console: web.Console, Link: web.Link,
	}
	return slices.Concat(report.Verbs(), harness.Verbs(views), api.Verbs(), lanes.Verbs(), web.Verbs(), api.Registry{api.Version(version)})
}

func version() string {
	release, revision, modified := "(devel)", "", ""
	if info, ok := debug.ReadBuildInfo(); ok {
		release = info.Main.Version
		for _, setting := range info.Settings {
			switch {
			case setting.Key == "vcs.revision":
				revision = setting.Value
			case setting.Key == "vcs.modified" && setting.Value == "true":
				modified = ", modified"
			}
		}
	}
	if revision == "" {
		return release + " (commit unknown: built by `go run`, with -buildvcs=false or outside git)"
	}
	return release + " (commit " + revision + modified + ")"
}
