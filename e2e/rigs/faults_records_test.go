//go:build e2e

package rigs_test

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fleetload/fleetload/aggregator/api"
	"github.com/fleetload/fleetload/e2e/harness"
	"github.com/fleetload/fleetload/shared/record"
	"github.com/fleetload/fleetload/shared/resource"
)

// endedRuns makes up runs from the last days.
func endedRuns(rng *rand.Rand, sender string, count int) []record.Allocation {
	runs, today := make([]record.Allocation, count), time.Now().Truncate(24*time.Hour)
	for i := range runs {
		started := today.Add(-time.Duration(2*3600+rng.IntN(48*3600)) * time.Second)
		runs[i] = record.Allocation{
			ID: fmt.Sprintf("%x", rng.Uint64()), User: fmt.Sprint(sender, "-", rng.IntN(5)), State: record.Completed,
			Resources: resource.Vector{resource.CPU: 500 * (1 + rng.Int64N(16)), resource.Memory: (1 + rng.Int64N(4096)) << 20, resource.GPU: 1000 * rng.Int64N(3)},
			Started:   started, Ended: started.Add(time.Duration(1+rng.IntN(3600)) * time.Second),
		}
	}
	return runs
}

// keepSending sends batch after batch, each until it is acknowledged and never after.
func (s *faultSite) keepSending(sender string, count int, rest time.Duration, send func([]record.Allocation) error) {
	rng := s.random(sender)
	s.repeat(rest, func() {
		runs := endedRuns(rng, sender, count)
		s.addRuns(runs)
		for deadline := time.Now().Add(2 * harness.Patience); s.t.Context().Err() == nil; time.Sleep(rest) {
			if err := send(runs); err == nil || !assert.True(s.t, time.Now().Before(deadline), "%s: %v", sender, err) {
				return
			}
		}
	})
}

// sendRecords keeps records in flight over both HTTP and NATS.
func (s *faultSite) sendRecords() {
	client := s.client()
	s.keepSending("http", 20, 30*time.Millisecond, func(runs []record.Allocation) error {
		_, err := api.SendRecords.Call(s.t.Context(), client, record.Batch{Allocations: runs})
		return err
	})

	conn, err := s.Token("source").Connect("script", nats.ReconnectWait(100*time.Millisecond), nats.ReconnectJitter(0, 0))
	require.NoError(s.t, err)
	s.t.Cleanup(conn.Close)
	s.keepSending("nats", 20, 30*time.Millisecond, func(runs []record.Allocation) error {
		data, _ := json.Marshal(runs)
		reply, err := conn.Request("fleetload.v1.allocation.script", data, time.Second)
		if err == nil && strings.Contains(string(reply.Data), `"error"`) {
			err = fmt.Errorf("refused: %s", reply.Data)
		}
		return err
	})
}

// sendImports keeps `fleetload import` busy with files of several parts. One that fails is imported again.
func (s *faultSite) sendImports() {
	file := filepath.Join(s.t.TempDir(), "runs.json")
	cmd := s.Command("import", file)
	s.keepSending("import", 12_000, time.Second, func(runs []record.Allocation) error {
		data, _ := json.Marshal(runs)
		if err := os.WriteFile(file, data, 0o600); err != nil {
			return err
		}
		if output, err := harness.Again(cmd).CombinedOutput(); err != nil {
			return fmt.Errorf("%w: %s", err, output)
		}
		return nil
	})
}

// hurryStorage has the aggregator flush and merge all the time, so that faults meet both.
func (s *faultSite) hurryStorage() {
	client, rng := s.client(), s.random("storage")
	s.repeat(700*time.Millisecond, func() {
		_, _ = api.Flush.Call(s.t.Context(), client, api.FlushInput{Merge: rng.IntN(3) == 0}) // It may be down.
	})
}

// underLoad starts everything that can send, and returns the agents that can be killed.
func (s *faultSite) underLoad() (agents []*builtAgent) {
	s.simulate(s.Admin.NATS, busyNodes, 20, time.Now()).follow()
	for _, node := range []string{"n1", "n2", "n3"} {
		agents = append(agents, s.startAgent(node, s.t.TempDir()))
	}
	s.sendRecords()
	s.sendImports()
	s.hurryStorage()
	return agents
}
