package bench

import (
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/stretchr/testify/require"

	"github.com/fleetload/fleetload/aggregator/api"
	"github.com/fleetload/fleetload/e2e/harness"
	"github.com/fleetload/fleetload/e2e/sim"
	"github.com/fleetload/fleetload/shared/subject"
)

// BenchmarkViews gives the cost of a subscriber to every view of a large fleet that reports in real time.
func BenchmarkViews(b *testing.B) {
	const nodes = 10_000
	shape := sim.Shape{Seed: 1, GPUs: 8, Slots: 2, JobTime: time.Hour, Interval: 10 * time.Second}
	a := harness.Serve(b)
	fleet := connect(b, a, shape, nodes)
	cores := func() float64 {
		before, start := harness.CPU(b, a.PID()), time.Now()
		for range 2 {
			require.NoError(b, fleet.Step(b.Context(), time.Now()))
		}
		return (harness.CPU(b, a.PID()) - before).Seconds() / time.Since(start).Seconds()
	}
	require.NoError(b, fleet.Step(b.Context(), time.Now()))
	figures := map[string]float64{"unwatched-cores": cores()}

	conn, err := a.Token("reader").Connect("dashboard")
	require.NoError(b, err)
	defer conn.Close()
	seen, complete, start := map[string]bool{}, make(chan struct{}), time.Now()
	_, err = conn.Subscribe(subject.AllViews, func(m *nats.Msg) {
		if subject.NodeView.Has(m.Subject) && !seen[m.Subject] {
			if seen[m.Subject] = true; len(seen) == nodes {
				close(complete)
			}
		}
	})
	require.NoError(b, err)
	select {
	case <-complete:
	case <-time.After(harness.Patience):
		b.Fatal("the subscriber did not get every node")
	}
	figures["first-state-ms"] = time.Since(start).Seconds() * 1000
	figures["watched-cores"] = cores()
	require.Zero(b, harness.Call(a, api.GetStatus, api.None{}).Missing)
	report(b, figures)
}
