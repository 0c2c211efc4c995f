//go:build e2e

package rigs_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/fleetload/fleetload/e2e/harness"
)

// loopDisk is an ext4 filesystem in a file.
type loopDisk struct {
	t          *testing.T
	image, dir string
}

func newLoopDisk(t *testing.T) loopDisk {
	d := loopDisk{t, filepath.Join(t.TempDir(), "image"), t.TempDir()}
	if output, err := exec.Command("mkfs.ext4", "-q", d.image, "4G").CombinedOutput(); err != nil {
		t.Skipf("cannot make a filesystem: %v: %s", err, output)
	}
	if output, err := d.mount().CombinedOutput(); err != nil {
		t.Skipf("cannot mount a loop device: %v: %s", err, output)
	}
	t.Cleanup(func() { assert.NoError(t, unix.Unmount(d.dir, unix.MNT_DETACH)) })
	return d
}

// mount leaves it to programs to sync: the journal is not committed every few seconds.
func (d loopDisk) mount() *exec.Cmd {
	return exec.Command("mount", "-o", "loop,commit=600,noinit_itable", d.image, d.dir)
}

// losePower discards all that was not synced, and mounts what is left. It
// reports whether that included a file written just before.
func (d loopDisk) losePower() (discarded bool) {
	const shutdown, withoutFlush, loopDevices = 0x8004587d, 2, 7 // EXT4_IOC_SHUTDOWN, as the kernel's own tests use it.
	witness := filepath.Join(d.dir, "unsynced")
	require.NoError(d.t, os.WriteFile(witness, []byte("lost"), 0o600))

	root, err := unix.Open(d.dir, unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
	require.NoError(d.t, err)
	var own, parent unix.Stat_t
	require.NoError(d.t, unix.Fstat(root, &own))
	require.NoError(d.t, unix.Stat(filepath.Dir(d.dir), &parent))
	require.True(d.t, unix.Major(own.Dev) == loopDevices && own.Dev != parent.Dev, "%s is not the test's own filesystem", d.dir)
	require.NoError(d.t, unix.IoctlSetPointerInt(root, shutdown, withoutFlush))
	require.NoError(d.t, unix.Close(root))

	// A child that the test is just starting shares its open files for a moment.
	harness.Await(d.t, "the disk is unmounted", func() bool { return unix.Unmount(d.dir, 0) == nil })
	harness.Output(d.t, d.mount())
	return os.Remove(witness) != nil
}

func TestFaultsPowerLoss(t *testing.T) {
	disk := newLoopDisk(t)
	s := newFaultSite(t, harness.ServeIn(t, filepath.Join(disk.dir, "data")))
	agents := s.underLoad()
	discards := 0
	for range 8 {
		s.pause(5 * time.Second)
		require.False(t, s.Exited(), "the aggregator has stopped by itself")
		s.Kill()
		if disk.losePower() {
			discards++
		}
		s.Restart()
	}
	assert.Greater(t, discards, 4, "power cuts that really discarded a write")
	for _, agent := range agents {
		agent.finish()
	}
	s.audit()
}
