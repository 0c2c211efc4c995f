//go:build e2e

package rigs_test

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/fleetload/fleetload/aggregator/api"
	"github.com/fleetload/fleetload/e2e/harness"
	"github.com/fleetload/fleetload/shared/subject"
)

func TestAFullDiskLosesNothingAndMendsByItself(t *testing.T) {
	disk := t.TempDir()
	if err := syscall.Mount("tmpfs", disk, "tmpfs", 0, "size=400m"); err != nil {
		t.Skip("cannot mount a small disk:", err)
	}
	t.Cleanup(func() { require.NoError(t, syscall.Unmount(disk, syscall.MNT_DETACH)) })
	a := harness.ServeIn(t, filepath.Join(disk, "data"), "--min-free", "256MiB")
	agent := harness.Start(t, a.AgentCommand("--name", "n1", "--interval", "100ms"))
	a.AwaitNode("n1", "reports", func(api.Node) bool { return true })

	filler, err := os.Create(filepath.Join(disk, "filler"))
	require.NoError(t, err)
	defer filler.Close()
	require.NoError(t, syscall.Fallocate(int(filler.Fd()), 0, 0, 200<<20))
	harness.Await(t, "the aggregator says why it has stopped", func() bool {
		return strings.Contains(harness.Call(a, api.GetStatus, api.None{}).Reason, "low on disk space")
	})

	// Something else takes the rest, and even the stream cannot be written.
	for err == nil {
		_, err = filler.Write(make([]byte, 1<<20))
	}
	require.ErrorIs(t, err, syscall.ENOSPC)
	sender, err := a.Admin.Connect("sender") // The agent has been told to hold back.
	require.NoError(t, err)
	defer sender.Close()
	harness.Await(t, "the stream has failed", func() bool {
		_ = sender.Publish(subject.Snapshot.For("other"), make([]byte, 100_000)) // It may still be connecting.
		return strings.Contains(a.Log(), "no space left")
	})
	require.Len(t, harness.Call(a, api.ListNodes, api.NodesInput{}), 1, "questions are still answered")

	require.NoError(t, filler.Truncate(0))
	freed := time.Now()
	a.AwaitNode("n1", "has caught up", func(n api.Node) bool { return n.LastSeen.After(freed) && n.Missing == 0 })
	agent.Stop()
	a.Stop()
}
