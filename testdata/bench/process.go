package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// command makes a process that cannot outlive its context or the benchmark.
func command(ctx context.Context, dir string, env []string, argv ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, argv[0], argv[1:]...)
	cmd.Dir, cmd.Env = dir, env
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGINT) }
	cmd.WaitDelay = 10 * time.Second
	return cmd
}

// outputOf runs a command, and explains a failure with what it printed.
func outputOf(cmd *exec.Cmd) ([]byte, error) {
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	return out, explain(cmd, err, out, stderr.Bytes())
}

func explain(cmd *exec.Cmd, err error, stdout, stderr []byte) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%.200s: %w: %.2000s%.2000s", strings.Join(cmd.Args, " "), err, stderr, stdout)
}

func (b *bench) program(name string) string { return filepath.Join(b.dir, "bin", name) }

// environment keeps the user's board, home and git settings out of the run.
func (b *bench) environment() []string {
	return []string{
		"PATH=" + os.Getenv("PATH"), "HOME=" + filepath.Join(b.dir, "home"), "TMPDIR=" + filepath.Join(b.dir, "tmp"),
		"GIT_CONFIG_NOSYSTEM=1",
	}
}

// cost is what one process took.
type cost struct {
	took time.Duration
	mb   float64
}

// measure runs a command under the program launch.
func (b *bench) measure(cmd *exec.Cmd) (out []byte, c cost, err error) {
	var stderr bytes.Buffer
	cmd.Args = append([]string{"launch", cmd.Path}, cmd.Args[1:]...)
	cmd.Path, cmd.Stderr = b.program("launch"), &stderr
	out, err = cmd.Output()
	said := bytes.TrimSpace(stderr.Bytes())
	var kib float64
	_, unread := fmt.Sscan(string(said[bytes.LastIndexByte(said, '\n')+1:]), &c.took, &kib)
	c.mb = megabytes(kib)
	return out, c, explain(cmd, errors.Join(err, unread), out, said)
}

// daemon is a process that runs until it is stopped. It prints to a file.
type daemon struct {
	cmd   *exec.Cmd
	log   string
	ended chan struct{}
}

func startDaemon(cmd *exec.Cmd, log string) (*daemon, error) {
	file, err := os.Create(log)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	cmd.Stdout, cmd.Stderr = file, file
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	d := &daemon{cmd: cmd, log: log, ended: make(chan struct{})}
	go func() {
		_ = cmd.Wait() // await reports an early end
		close(d.ended)
	}()
	return d, nil
}

func (d *daemon) printed() string {
	data, _ := os.ReadFile(d.log) // we made it
	return string(data)
}

// await polls until ready says so, and fails if the process ends first.
func (d *daemon) await(ctx context.Context, ready func() (bool, error)) error {
	for {
		if done, err := ready(); done || err != nil {
			return err
		}
		select {
		case <-d.ended:
			return fmt.Errorf("%s ended early (%s): %.2000s", d.cmd, d.cmd.ProcessState, d.printed())
		case <-ctx.Done():
			return fmt.Errorf("waiting for %s: %w: %.2000s", d.cmd, ctx.Err(), d.printed())
		case <-time.After(10 * time.Millisecond):
		}
	}
}

// stop interrupts the process until it ends, as a person at the terminal would.
func (d *daemon) stop() {
	for tries := 0; ; tries++ {
		signal := syscall.SIGINT
		if tries > 20 {
			signal = syscall.SIGKILL
		}
		_ = d.cmd.Process.Signal(signal) // it may have ended
		select {
		case <-d.ended:
			return
		case <-time.After(500 * time.Millisecond):
		}
	}
}

// memory reads a figure such as VmHWM, which unlike ru_maxrss starts afresh at exec.
func (d *daemon) memory(field string) (float64, error) {
	return procMB(fmt.Sprintf("/proc/%d/status", d.cmd.Process.Pid), field)
}

// cpuTime reads the clock that clock_getcpuclockid(3) names, which is exact where
// /proc counts in ticks of 10 ms.
func cpuTime(pid int) (time.Duration, error) {
	var now unix.Timespec
	err := unix.ClockGettime(int32(^pid<<3|2), &now)
	return time.Duration(now.Nano()), err
}

// settle waits until a process has all but stopped using the CPU.
func settle(ctx context.Context, pid int, quiet time.Duration) error {
	for last := -time.Hour; ; {
		used, err := cpuTime(pid)
		if err != nil || used-last < quiet/100 {
			return err
		}
		last = used
		if err := sleep(ctx, quiet); err != nil {
			return err
		}
	}
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(d):
		return nil
	}
}
