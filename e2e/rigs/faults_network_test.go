//go:build e2e

package rigs_test

import (
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fleetload/fleetload/agent/clock"
	"github.com/fleetload/fleetload/agent/courier"
	"github.com/fleetload/fleetload/agent/sampler"
	"github.com/fleetload/fleetload/aggregator/api"
	"github.com/fleetload/fleetload/e2e/harness"
	"github.com/fleetload/fleetload/e2e/sim"
	"github.com/fleetload/fleetload/shared/snapshot"
)

// The thousand start in the past, so that their outage takes the test no time.
func TestFaultsAThousandAgentsReturnFromANetworkCut(t *testing.T) {
	const thousand, outage = 1000, 10 * time.Minute
	s := newFaultSite(t, harness.Serve(t))
	network, start, c := harness.StartProxy(t, s.Admin.NATS), time.Now().Add(-outage), s.client()
	behind := s.simulate(network.Address, sim.Small, thousand, start)
	behind.advance(start.Add(time.Second))
	harness.Await(t, "all have joined", func() bool { return len(harness.Call(s.Aggregator, api.ListNodes, api.NodesInput{})) == thousand })
	live := s.simulate(s.Admin.NATS, busyNodes, 5, time.Now())
	live.follow()
	s.AwaitNode(live.nodes[0].Name, "reports", func(api.Node) bool { return true })
	s.sendRecords()

	network.Cut()
	behind.advance(time.Now())
	behind.follow()
	require.Equal(t, 1, s.count(c, behind.nodes[0].Name), "snapshots that arrived before the cut")
	mended := time.Now()
	network.Mend()

	seen, worstLag := map[time.Time]bool{}, time.Duration(0)
	waiting := behind.nodes
	harness.Await(t, "the backlog has arrived", func() bool {
		nodes, err := api.ListNodes.Call(t.Context(), c, api.NodesInput{Filter: api.Filter{Node: live.nodes[0].Name}})
		require.NoError(t, err)
		seen[nodes[0].LastSeen], worstLag = true, max(worstLag, time.Since(nodes[0].LastSeen))
		for range 50 {
			if len(waiting) > 0 && s.count(c, waiting[0].Name) >= int(outage/sim.Small.Interval) {
				waiting = waiting[1:]
			}
		}
		return len(waiting) == 0
	})
	t.Logf("the backlog took %s, and a live node was at most %s behind", time.Since(mended), worstLag)
	assert.Greater(t, len(seen), 5, "times that a live node was seen during the rush")
	s.audit()
}

// The built agent's clock cannot be set, so its sampler and courier run in the test.
func TestFaultsAClockThatJumps(t *testing.T) {
	t.Parallel()
	s := newFaultSite(t, harness.Serve(t))
	var wrongBy atomic.Int64
	nodeClock := clock.New(func() (int64, int64) {
		wall, uptime := clock.System()
		return wall + wrongBy.Load(), uptime
	})
	samples := sampler.New(sampler.Config{
		Root: oneJobTree(t), GPUChild: []string{"true"}, Run: 1, Agent: snapshot.Agent{Interval: snapshot.MinInterval}, Clock: nodeClock,
	})
	t.Cleanup(samples.Close)
	network, token, dir := harness.StartProxy(t, s.Admin.NATS), s.Token("agent"), t.TempDir()
	token.NATS = network.Address
	deliveries := s.deliver(courier.Config{Token: token, Node: "n1", Run: 1, Boot: samples.Boot, Clock: nodeClock}, dir)
	spool := s.copySpool("n1", dir)
	s.senders.Go(func() { samples.Sample(s.sending, deliveries.Spool, deliveries.Offer, func() {}) })

	const day = 24 * time.Hour
	for i, jump := range []time.Duration{0, 3 * time.Second, -time.Hour, 400 * day, -50 * 365 * day, day, 0} {
		if i%2 == 1 {
			network.Cut()
		}
		wrongBy.Store(jump.Milliseconds())
		spool.awaitMore(3 + s.rng.IntN(5))
		if i%2 == 1 {
			network.Mend()
		}
	}
	since := time.Now()
	s.AwaitNode("n1", "has caught up", func(n api.Node) bool { return n.LastSeen.After(since) && n.Missing == 0 })
	s.audit()

	wall, uptime := clock.System()
	for _, taken := range spool.taken() {
		assert.InDelta(t, wall-uptime+stampOf(taken, snapshot.StampUptimeMillis), taken.Time, 2000, "the time of snapshot %d", taken.Seq)
	}
}
