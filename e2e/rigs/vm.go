package rigs

import (
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/fleetload/fleetload/e2e/harness"
)

// Guest is Debian 12 in an emulator, with systemd, Podman and cgroup v2 alone.
// It reaches no network, and what it writes is thrown away.
type Guest struct {
	tb  testing.TB
	ssh []string
}

const bootPatience = 10 * time.Minute

// StartGuest returns once the guest has booted. It makes its image on first use, and keeps it in a folder.
func StartGuest(tb testing.TB, imageDir string) *Guest {
	tb.Helper()
	if os.Geteuid() != 0 {
		tb.Skip("the guest needs root, to make its image")
	}
	dir := tb.TempDir()
	require.NoError(tb, os.CopyFS(dir, scripts))
	harness.Output(tb, exec.Command("bash", filepath.Join(dir, "vm.sh"), imageDir))

	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(tb, err)
	port := strconv.Itoa(listener.Addr().(*net.TCPAddr).Port)
	require.NoError(tb, listener.Close())

	boot := exec.Command("qemu-system-x86_64", "-accel", "tcg", "-smp", "2", "-m", "3072",
		"-nodefaults", "-display", "none", "-serial", "stdio", "-no-reboot", "-device", "virtio-rng-pci",
		"-kernel", "kernel", "-initrd", "initrd", "-append", "root=/dev/vda rw console=ttyS0 quiet mitigations=off",
		"-drive", "file=disk,format=raw,if=virtio,snapshot=on",
		"-nic", "user,model=virtio-net-pci,restrict=on,hostfwd=tcp:127.0.0.1:"+port+"-:22")
	boot.Dir, boot.SysProcAttr = imageDir, &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	emulator := harness.Start(tb, boot)

	// All commands share one connection, which ends with the guest, because a handshake there takes seconds.
	g := &Guest{tb, []string{
		"-F", "/dev/null", "-i", filepath.Join(imageDir, "key"), "-p", port, "-o", "BatchMode=yes", "-o", "ConnectTimeout=30",
		"-o", "StrictHostKeyChecking=no", "-o", "UserKnownHostsFile=/dev/null", "-o", "LogLevel=ERROR",
		"-o", "ControlMaster=auto", "-o", "ControlPath=" + filepath.Join(dir, "ssh"), "-o", "ControlPersist=yes", "root@127.0.0.1",
	}}
	for deadline := time.Now().Add(bootPatience); !g.Holds("systemctl is-system-running --wait"); time.Sleep(2 * time.Second) {
		require.False(tb, emulator.Exited(), "the emulator has stopped")
		require.True(tb, time.Now().Before(deadline), "the guest did not boot")
	}
	tb.Cleanup(func() {
		if tb.Failed() {
			journal, _ := g.Command("journalctl --no-hostname --lines 150 --unit 'fleetload*'").CombinedOutput()
			tb.Logf("%s", journal)
		}
	})
	return g
}

// Command returns a command that runs a shell script as root, up to its first failure.
func (g *Guest) Command(script string) *exec.Cmd {
	return exec.Command("ssh", append(slices.Clone(g.ssh), "set -e\n"+script)...)
}

// Output runs a script that must succeed.
func (g *Guest) Output(script string) string {
	g.tb.Helper()
	return strings.TrimSpace(harness.Output(g.tb, g.Command(script)))
}

// Holds reports whether a script succeeds.
func (g *Guest) Holds(script string) bool { return g.Command(script).Run() == nil }

// Put copies the files that match a pattern into a folder of the guest.
func (g *Guest) Put(pattern, dir string) {
	g.tb.Helper()
	paths, err := filepath.Glob(pattern)
	require.NoError(g.tb, err)
	require.NotEmpty(g.tb, paths, pattern)
	for _, path := range paths {
		file, err := os.Open(path)
		require.NoError(g.tb, err)
		cmd := g.Command("install -D /dev/stdin '" + filepath.Join(dir, filepath.Base(path)) + "'")
		cmd.Stdin = file
		harness.Output(g.tb, cmd)
		require.NoError(g.tb, file.Close())
	}
}
