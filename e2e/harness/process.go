// Package harness runs fleetload's built programs, and their peers, for tests
// and benchmarks. Whatever it starts is stopped when the test ends.
package harness

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
)

// Patience is how long a test waits for something that should happen. It bounds
// a failure and asserts no speed.
const Patience = 90 * time.Second

// Await returns once a condition holds, and fails the test if it never does.
func Await(tb testing.TB, what string, condition func() bool) {
	tb.Helper()
	for deadline := time.Now().Add(Patience); !condition(); time.Sleep(50 * time.Millisecond) {
		require.True(tb, time.Now().Before(deadline), "timed out waiting until %s", what)
	}
}

// Process is a running program, with its output in a file.
type Process struct {
	tb     testing.TB
	cmd    *exec.Cmd
	log    string
	exited chan struct{}
}

// Start runs a command. Its log is shown if the test fails.
func Start(tb testing.TB, cmd *exec.Cmd) *Process {
	tb.Helper()
	p := &Process{tb: tb, cmd: cmd, log: filepath.Join(tb.TempDir(), "log"), exited: make(chan struct{})}
	log, err := os.Create(p.log)
	require.NoError(tb, err)
	defer log.Close()
	cmd.Stdout, cmd.Stderr = log, log
	require.NoError(tb, cmd.Start())
	go func() {
		_ = cmd.Wait() // Stop reports the status.
		close(p.exited)
	}()
	tb.Cleanup(func() {
		p.Kill()
		output := p.Log()
		assert.NotContains(tb, output, "DATA RACE")
		if tb.Failed() {
			tb.Logf("%s\n%s", cmd, output[max(len(output)-8000, 0):])
		}
	})
	return p
}

// PID returns the process's id.
func (p *Process) PID() int { return p.cmd.Process.Pid }

// Log returns what the process has written so far.
func (p *Process) Log() string {
	data, err := os.ReadFile(p.log)
	require.NoError(p.tb, err)
	return string(data)
}

// Exited reports whether the process has ended.
func (p *Process) Exited() bool {
	select {
	case <-p.exited:
		return true
	default:
		return false
	}
}

// Kill ends the process as kill -9 does, and waits.
func (p *Process) Kill() {
	_ = p.cmd.Process.Kill() // It may have ended already.
	<-p.exited
}

// Stop asks the process to end, and requires that it does so with success.
func (p *Process) Stop() {
	p.tb.Helper()
	require.NoError(p.tb, p.cmd.Process.Signal(syscall.SIGTERM))
	Await(p.tb, p.cmd.Path+" has stopped", p.Exited)
	require.True(p.tb, p.cmd.ProcessState.Success(), "%s: %s", p.cmd.Path, p.cmd.ProcessState)
}

// CPU returns the user and system time of all the threads of a process.
func CPU(tb testing.TB, pid int) time.Duration {
	tb.Helper()
	const schedulerClock = 2 // See clock_getcpuclockid(3).
	var ts unix.Timespec
	require.NoError(tb, unix.ClockGettime(int32(^pid<<3|schedulerClock), &ts))
	return time.Duration(ts.Nano())
}

// MemoryMiB returns a field of a process's status, such as VmRSS, VmHWM or RssAnon.
func MemoryMiB(tb testing.TB, pid int, field string) float64 {
	tb.Helper()
	status, err := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/status")
	require.NoError(tb, err)
	match := regexp.MustCompile(field + `:\s+(\d+) kB`).FindSubmatch(status)
	require.NotNil(tb, match, "no %s in the status of process %d", field, pid)
	kib, err := strconv.ParseFloat(string(match[1]), 64)
	require.NoError(tb, err)
	return kib / 1024
}
