package bench

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/fleetload/fleetload/aggregator/api"
	"github.com/fleetload/fleetload/e2e/harness"
	"github.com/fleetload/fleetload/e2e/sim"
)

// BenchmarkScale runs a fleet in real time for a whole flush period, times the
// everyday questions, and then kills the aggregator.
func BenchmarkScale(b *testing.B) {
	for _, nodes := range []int{1000, 10_000} {
		b.Run(fmt.Sprint(nodes), func(b *testing.B) {
			a := harness.Serve(b)
			fleet := connect(b, a, sim.Small, nodes)
			at := time.Now()
			live := func(d time.Duration) {
				for end := at.Add(d); at.Before(end); at = at.Add(sim.Small.Interval) {
					require.NoError(b, fleet.Step(b.Context(), at))
				}
			}
			live(20 * time.Second)
			start, before := time.Now(), harness.CPU(b, a.PID())
			live(5 * time.Minute)
			cores := (harness.CPU(b, a.PID()) - before).Seconds() / time.Since(start).Seconds()

			client := api.NewClient(a.Admin)
			require.Zero(b, harness.Call(a, api.GetStatus, api.None{}).NodesSilent)
			ms := medianMillis(
				func() { call(b, client, api.GetStatus, api.None{}) },
				func() { call(b, client, api.ListNodes, api.NodesInput{}) },
			)
			figures := map[string]float64{"cores": cores, "status-ms": ms[0], "nodes-ms": ms[1], "peak-MiB": harness.MemoryMiB(b, a.PID(), "VmHWM")}
			figures["recovery-s"] = crash(b, a, fleet, at).Seconds()
			report(b, figures)
		})
	}
}

// crash kills the aggregator when its stream holds about as much as it ever
// does, and returns how long it takes to answer again while the fleet reconnects.
func crash(b *testing.B, a *harness.Aggregator, fleet *sim.Fleet, at time.Time) time.Duration {
	b.Helper()
	harness.Call(a, api.Flush, api.FlushInput{})
	time.Sleep(time.Until(at))
	// Just under the five minutes, or the memory, at which it flushes by itself.
	for step := range min(29, 120_000/len(fleet.Nodes)) {
		for i, node := range fleet.Nodes {
			require.NoError(b, fleet.Links[i].Send(node.Next(at.Add(time.Duration(step+1)*100*time.Millisecond))))
		}
		require.NoError(b, fleet.Settle(b.Context()))
	}
	a.Kill()
	start := time.Now()
	a.Restart()
	require.Equal(b, len(fleet.Nodes), harness.Call(a, api.GetStatus, api.None{}).Nodes)
	took := time.Since(start)
	requireStored(b, a, fleet)
	return took
}

// BenchmarkChurn gives 10,000 nodes a day in which jobs last an hour. A snapshot
// every five minutes keeps the run short, and leaves the number of jobs as it is.
func BenchmarkChurn(b *testing.B) {
	shape := sim.Small
	shape.Interval = 5 * time.Minute
	a := harness.Serve(b)
	fleet := connect(b, a, shape, 10_000)
	var anonymous []float64
	end := time.Now().Add(-time.Minute)
	backfill(b, a, fleet, shape, end.Add(-24*time.Hour), end, func(time.Duration) {
		anonymous = append(anonymous, harness.MemoryMiB(b, a.PID(), "RssAnon"))
	})
	requireStored(b, a, fleet)

	third := len(anonymous) / 3
	figures := map[string]float64{
		"anon-MiB-0-8h": slices.Max(anonymous[:third]), "anon-MiB-8-16h": slices.Max(anonymous[third : 2*third]),
		"anon-MiB-16-24h": slices.Max(anonymous[2*third:]), "peak-MiB": harness.MemoryMiB(b, a.PID(), "VmHWM"),
	}
	client, day := api.NewClient(a.Admin), api.Period{Since: "24h"}
	ms := medianMillis(
		func() { call(b, client, api.GetPeak, api.NodesInput{Period: day}) },
		func() { call(b, client, api.GetHistory, api.HistoryInput{Period: day}) },
	)
	figures["peak-ms"], figures["mean-ms"] = ms[0], ms[1]
	figures["jobs"] = float64(len(harness.Call(a, api.ListJobs, api.JobsInput{Period: day})))
	report(b, figures)
}
