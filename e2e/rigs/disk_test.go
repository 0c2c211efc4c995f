//go:build e2e

package rigs_test

import (
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fleetload/fleetload/aggregator/api"
	"github.com/fleetload/fleetload/e2e/harness"
	"github.com/fleetload/fleetload/shared/record"
	"github.com/fleetload/fleetload/shared/snapshot"
	"github.com/fleetload/fleetload/shared/subject"
)

// smallDisk mounts a filesystem of a size, and returns it with an empty file on it.
func smallDisk(t *testing.T, size string) (dir string, filler *os.File) {
	dir = t.TempDir()
	if err := syscall.Mount("tmpfs", dir, "tmpfs", 0, "size="+size); err != nil {
		t.Skip("cannot mount a small disk:", err)
	}
	t.Cleanup(func() { require.NoError(t, syscall.Unmount(dir, syscall.MNT_DETACH)) })
	filler, err := os.Create(filepath.Join(dir, "filler"))
	require.NoError(t, err)
	t.Cleanup(func() { _ = filler.Close() })
	return dir, filler
}

func fillDisk(t *testing.T, filler *os.File) {
	var err error
	for chunk := make([]byte, 1<<20); err == nil; {
		_, err = filler.Write(chunk)
	}
	require.ErrorIs(t, err, syscall.ENOSPC)
}

func TestFaultsTheAggregatorsDiskFills(t *testing.T) {
	t.Parallel()
	disk, filler := smallDisk(t, "400m")
	s := newFaultSite(t, harness.ServeIn(t, filepath.Join(disk, "data"), "--min-free", "256MiB"))
	agent := s.startAgent("n1", t.TempDir())
	s.simulate(s.Admin.NATS, busyNodes, 5, time.Now()).follow()
	s.sendRecords()
	s.AwaitNode("n1", "reports", func(api.Node) bool { return true })

	require.NoError(t, syscall.Fallocate(int(filler.Fd()), 0, 0, 200<<20))
	harness.Await(t, "the aggregator says why it has stopped", func() bool {
		return strings.Contains(harness.Call(s.Aggregator, api.GetStatus, api.None{}).Reason, "low on disk space")
	})

	// Something else takes the rest, and even the stream cannot be written.
	fillDisk(t, filler)
	sender, err := s.Admin.Connect("sender") // The agents have been told to hold back.
	require.NoError(t, err)
	defer sender.Close()
	harness.Await(t, "the stream has failed", func() bool {
		_ = sender.Publish(subject.Snapshot.For("other"), make([]byte, 100_000)) // It may still be connecting.
		return strings.Contains(s.Log(), "no space left")
	})
	require.NotEmpty(t, harness.Call(s.Aggregator, api.ListNodes, api.NodesInput{}), "questions are still answered")
	_, err = api.SendRecords.Call(t.Context(), s.client(), record.Batch{Allocations: endedRuns(s.rng, "refused", 1)})
	var refusal *api.Error
	require.ErrorAs(t, err, &refusal)
	assert.Equal(t, http.StatusInsufficientStorage, refusal.Status)

	require.NoError(t, filler.Truncate(0))
	agent.finish()
	s.audit()
}

func TestFaultsAnAgentsDiskFills(t *testing.T) {
	t.Parallel()
	disk, filler := smallDisk(t, "4m")
	s := newFaultSite(t, harness.Serve(t))
	network := harness.StartProxy(t, s.Admin.NATS)
	// The spool will not have all that is sent, so the books also take what passes the broker.
	tap, err := s.Admin.Connect("tap")
	require.NoError(t, err)
	defer tap.Close()
	_, err = tap.Subscribe(subject.Snapshot.For("n1"), func(m *nats.Msg) {
		if taken, err := snapshot.Decode(m.Data, nil); assert.NoError(t, err) {
			s.addSnapshot("n1", taken)
		}
	})
	require.NoError(t, err)
	require.NoError(t, tap.Flush())
	agent := s.startAgent("n1", disk, "--aggregator", network.Address)
	s.AwaitNode("n1", "reports", func(api.Node) bool { return true })

	fillDisk(t, filler)
	node := s.AwaitNode("n1", "says so", func(n api.Node) bool { return slices.ContainsFunc(n.Problems, mentions("the spool could not keep")) })
	assert.Zero(t, node.Missing, "nothing is lost while the aggregator can be reached")

	network.Cut()
	time.Sleep(time.Second)
	require.NoError(t, filler.Truncate(0))
	agent.awaitMore(3)
	network.Mend()
	agent.finish()
	require.NoError(t, tap.Drain())
	harness.Await(t, "the tap has drained", tap.IsClosed)

	s.awaitDelivery()
	taken := agent.taken()
	lost := int(taken[len(taken)-1].Seq) - s.perNode["n1"]
	assert.Positive(t, lost)
	assert.EqualValues(t, lost, harness.Call(s.Aggregator, api.ListNodes, api.NodesInput{})[0].Missing, "the gap is shown")
	s.audit()
}
