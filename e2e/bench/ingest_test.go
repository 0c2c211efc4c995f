package bench

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/fleetload/fleetload/aggregator/api"
	"github.com/fleetload/fleetload/e2e/harness"
	"github.com/fleetload/fleetload/e2e/sim"
	"github.com/fleetload/fleetload/shared/snapshot"
)

// backfill sends a fleet's history faster than real time, and has the aggregator
// flush and merge as often, in the fleet's time, as its own clock would make it.
func backfill(b *testing.B, a *harness.Aggregator, fleet *sim.Fleet, shape sim.Shape, from, to time.Time, afterStep func(elapsed time.Duration)) {
	b.Helper()
	for elapsed := shape.Interval; !from.Add(elapsed).After(to); elapsed += shape.Interval {
		require.NoError(b, fleet.Step(b.Context(), from.Add(elapsed-shape.Interval)))
		if elapsed%(5*time.Minute) == 0 {
			harness.Call(a, api.Flush, api.FlushInput{Merge: elapsed%(4*time.Hour) == 0})
		}
		afterStep(elapsed)
	}
}

func connect(b *testing.B, a *harness.Aggregator, shape sim.Shape, nodes int) *sim.Fleet {
	b.Helper()
	fleet, err := sim.Connect(a.Token("agent"), shape, nodes)
	require.NoError(b, err)
	b.Cleanup(fleet.Close)
	return fleet
}

// requireStored checks that every snapshot sent is on disk.
func requireStored(b *testing.B, a *harness.Aggregator, fleet *sim.Fleet) {
	b.Helper()
	require.NoError(b, fleet.Settle(b.Context()))
	harness.Call(a, api.Flush, api.FlushInput{})
	require.NoError(b, fleet.Settle(b.Context()))
	for _, link := range fleet.Links {
		require.Zero(b, link.Unstored())
	}
	require.Empty(b, harness.Call(a, api.GetStatus, api.None{}).Refused)
}

// BenchmarkIngest stores one whole merge period. The two servers take turns, a
// step at a time, so neither ever finds two messages waiting on a connection.
func BenchmarkIngest(b *testing.B) {
	const nodes, period = 1000, 4 * time.Hour
	a, peer := harness.Serve(b), startVictoria(b, nodes)
	fleet := connect(b, a, sim.Small, nodes)
	var requests [][]byte
	values, messages := 0, 0
	fleet.Sent = func(node string, s *snapshot.Snapshot) {
		requests = append(requests, appendSnapshot(make([]byte, 0, 12<<10), node, s))
		values, messages = values+len(s.Values), messages+1
	}

	end := time.Now().Add(-time.Minute)
	backfill(b, a, fleet, sim.Small, end.Add(-period), end, func(time.Duration) {
		peer.write(requests...)
		requests = requests[:0]
	})
	requireStored(b, a, fleet)
	peer.flush(values)

	ours, theirs := harness.CPU(b, a.PID()).Seconds(), harness.CPU(b, peer.PID()).Seconds()
	report(b, map[string]float64{
		"x-peer": theirs / ours, "values/cpu-s": float64(values) / ours, "peer-values/cpu-s": float64(values) / theirs,
		"values/message": float64(values) / float64(messages),
		"peak-MiB":       harness.MemoryMiB(b, a.PID(), "VmHWM"), "peer-peak-MiB": harness.MemoryMiB(b, peer.PID(), "VmHWM"),
	})
}
