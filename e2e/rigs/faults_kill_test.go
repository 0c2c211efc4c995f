//go:build e2e

package rigs_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fleetload/fleetload/aggregator/api"
	"github.com/fleetload/fleetload/e2e/harness"
)

func TestFaultsFiftyKillsUnderLoad(t *testing.T) {
	s := newFaultSite(t, harness.Serve(t))
	agents := s.underLoad()
	for range 25 {
		s.pause(time.Second)
		agent := agents[s.rng.IntN(len(agents))]
		require.False(t, agent.Exited(), "an agent has stopped by itself")
		agent.Kill()
		agent.restart()

		s.pause(2 * time.Second)
		require.False(t, s.Exited(), "the aggregator has stopped by itself")
		s.Kill()
		if s.rng.IntN(4) == 0 { // Also while it recovers.
			s.Launch()
			s.pause(200 * time.Millisecond)
			s.Kill()
		}
		s.Restart()
	}
	for _, agent := range agents {
		agent.finish()
	}
	s.audit()
}

// No flush comes between the runs, so the agent holds the snapshots of all of them.
func TestFaultsAnAgentInACrashLoop(t *testing.T) {
	t.Parallel()
	s := newFaultSite(t, harness.Serve(t))
	agent, c := s.startAgent("n1", t.TempDir()), s.client()
	for range 40 {
		agent.awaitMore(1)
		taken := len(agent.taken())
		harness.Await(t, "the run is heard from", func() bool { return s.count(c, "n1") >= taken })
		agent.Stop()
		agent.restart()
	}
	agent.finish()
	s.audit()
}

func TestFaultsADamagedStream(t *testing.T) {
	t.Parallel()
	s := newFaultSite(t, harness.Serve(t))
	fleet := s.simulate(s.Admin.NATS, busyNodes, 5, time.Now())
	fleet.follow()
	for _, damage := range []func(data []byte) []byte{
		func(data []byte) []byte { return data[:s.rng.IntN(len(data))] },
		func(data []byte) []byte {
			return slices.Replace(data, len(data)/2, len(data)/2+100, make([]byte, 100)...)
		},
		func([]byte) []byte { return nil },
	} {
		var largest string
		var data []byte
		harness.Await(t, "the stream has snapshots on disk", func() bool {
			files, _ := filepath.Glob(filepath.Join(s.Dir, "jetstream/*/streams/SNAPSHOTS/msgs/*.blk"))
			for _, file := range files {
				if content, _ := os.ReadFile(file); len(content) > len(data) {
					largest, data = file, content
				}
			}
			return len(data) > 100_000
		})
		s.Kill()
		require.NoError(t, os.WriteFile(largest, damage(data), 0o600))
		s.Restart()
		since := time.Now()
		s.AwaitNode(fleet.nodes[0].Name, "is back", func(n api.Node) bool { return n.LastSeen.After(since) })
	}
	s.audit()
}

func TestFaultsATruncatedSpoolCostsOnlyWhatWasCutOff(t *testing.T) {
	t.Parallel()
	s := newFaultSite(t, harness.Serve(t))
	network := harness.StartProxy(t, s.Admin.NATS)
	network.Cut()
	agent := s.startAgent("n1", t.TempDir(), "--aggregator", network.Address)
	agent.awaitMore(10)
	agent.Kill()

	whole, file := len(agent.taken()), filepath.Join(agent.from, "0000000000000001.spool")
	info, err := os.Stat(file)
	require.NoError(t, err)
	require.NoError(t, os.Truncate(file, info.Size()-1-s.rng.Int64N(50)))
	require.Len(t, agent.taken(), whole-1)

	network.Mend()
	agent.restart()
	node := s.AwaitNode("n1", "has a problem", func(n api.Node) bool { return slices.ContainsFunc(n.Problems, mentions("spool")) })
	assert.Contains(t, node.Problems, "the spool was damaged in 1 places")
	agent.finish()
	s.audit()
}

func mentions(word string) func(string) bool {
	return func(text string) bool { return strings.Contains(text, word) }
}
