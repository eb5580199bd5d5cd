// Launch runs a command and ends its standard error with a line of two numbers:
// the command's nanoseconds and its peak memory in KiB.
//
// A child's ru_maxrss starts at the high-water mark of the process that forked it,
// so the figure is the command's own only if that process is as small as this one.
package main

import (
	"os"
	"syscall"
	"time"
)

func main() {
	attr := &syscall.ProcAttr{Env: os.Environ(), Files: []uintptr{0, 1, 2}, Sys: &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}}
	start := time.Now()
	pid, err := syscall.ForkExec(os.Args[1], os.Args[1:], attr)
	if err != nil {
		panic(err)
	}
	var status syscall.WaitStatus
	var usage syscall.Rusage
	if _, err := syscall.Wait4(pid, &status, 0, &usage); err != nil {
		panic(err)
	}
	took := time.Since(start)
	println()
	println(took.Nanoseconds(), usage.Maxrss)
	os.Exit(status.ExitStatus())
}
