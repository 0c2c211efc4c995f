// Package rigs runs real container engines and schedulers for tests, each in a
// box of namespaces that looks like a node of its own. See box.sh.
//
// A rig installs the Debian packages that it needs. It ends with the test, even
// one that is killed, and takes its processes and cgroups with it.
package rigs

import (
	"embed"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/fleetload/fleetload/e2e/harness"
)

//go:embed *.sh
var scripts embed.FS

// Box is a running rig.
type Box struct {
	tb          testing.TB
	script, dir string
}

// up starts a rig, or skips the test on a machine that cannot hold one.
func up(tb testing.TB, script string) *Box {
	tb.Helper()
	if os.Geteuid() != 0 {
		tb.Skip("a rig needs root, to make namespaces and cgroups")
	}
	var cgroups unix.Statfs_t
	if unix.Statfs("/sys/fs/cgroup", &cgroups) != nil || cgroups.Type != unix.TMPFS_MAGIC {
		tb.Skip("a rig needs cgroup v1 or hybrid: under v2 alone, a cgroup with processes cannot give it controllers")
	}
	dir := tb.TempDir()
	require.NoError(tb, os.CopyFS(dir, scripts))
	b := &Box{tb: tb, script: filepath.Join(dir, script), dir: dir}

	cmd := b.command("up")
	var log strings.Builder
	cmd.Stderr = &log
	lifeline, err := cmd.StdinPipe()
	require.NoError(tb, err)
	ready, err := cmd.StdoutPipe()
	require.NoError(tb, err)
	require.NoError(tb, cmd.Start())
	tb.Cleanup(func() {
		lifeline.Close()
		assert.NoError(tb, cmd.Wait(), script)
		if tb.Failed() {
			tb.Logf("%s\n%s", script, &log)
		}
	})
	_, err = ready.Read(make([]byte, 1))
	require.NoError(tb, err, "%s did not start", script)
	return b
}

// Output runs a command in the box. It must succeed.
func (b *Box) Output(command ...string) string {
	b.tb.Helper()
	return strings.TrimSpace(harness.Output(b.tb, b.command("exec", command...)))
}

// Watch starts a program that sees the box's processes, mounts and cgroups, and
// returns its id. It stays on the test's network, where the aggregator is.
func (b *Box) Watch(cmd *exec.Cmd) (pid int) {
	b.tb.Helper()
	inside := b.command("watch", cmd.Args...)
	inside.Env, inside.Stdin = cmd.Env, cmd.Stdin
	// Only a new process can enter a PID namespace, so the program is a child of this one.
	launcher := harness.Start(b.tb, inside)
	harness.Await(b.tb, cmd.Path+" is in the box", func() bool {
		require.False(b.tb, launcher.Exited(), "%s has stopped", cmd.Path)
		return slices.ContainsFunc(Children(b.tb, launcher.PID()), func(child int) bool {
			pid = child
			program, _ := os.Readlink(fmt.Sprintf("/proc/%d/exe", child)) // The script's own commands come and go.
			return filepath.Base(program) == filepath.Base(cmd.Path)
		})
	})
	return pid
}

func (b *Box) command(verb string, args ...string) *exec.Cmd {
	return exec.Command("bash", slices.Concat([]string{b.script, verb, b.dir}, args)...)
}
