package bench

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/fleetload/fleetload/aggregator/api"
	"github.com/fleetload/fleetload/e2e/harness"
	"github.com/fleetload/fleetload/e2e/rigs"
	"github.com/fleetload/fleetload/e2e/sim"
)

// BenchmarkPage loads each view in Chromium, with 10,000 nodes and 80,000 GPUs under
// a scheduler. A view's time runs from navigation until every panel has its figures.
// Its CPU time is the aggregator's. Snapshots are five minutes apart, to keep the run short.
func BenchmarkPage(b *testing.B) {
	const nodes, rounds, interval = 10_000, 3, 5 * time.Minute
	browser := rigs.StartBrowser(b)
	a, now := harness.Serve(b, "--config", "../sim/settings.yaml"), time.Now()
	demo, err := sim.StartDemo(a.Admin, nodes, now.Add(-5*time.Hour))
	require.NoError(b, err)
	defer demo.Close()
	require.NoError(b, demo.Skip(b.Context(), now.Add(-2*interval)))
	require.NoError(b, demo.Replay(b.Context(), now, interval))
	// However slow the machine is, no node goes silent.
	catchUp := func() { require.NoError(b, demo.Replay(b.Context(), time.Now().Add(-interval), interval)) }
	catchUp()

	status := harness.Call(a, api.GetStatus, api.None{})
	require.Equal(b, 8*nodes, status.GPUs)
	job := harness.Call(a, api.ListJobs, api.JobsInput{Whose: api.Whose{Queue: "research"}, State: "running", Limit: 1})[0].Job
	page := "http://" + a.Admin.HTTP + "/#"
	browser.Open(page + "token=" + a.Token("reader").Encode())
	browser.AwaitView()

	figures := map[string]float64{"allocations": float64(status.Running + status.Pending)}
	for _, view := range [][2]string{
		{"fleet", "/fleet"},
		{"search", "/fleet?search=sim-user-13&state=held-idle"},
		{"node", "/fleet/sim-05000"},
		{"queues", "/queues"},
		{"jobs", "/jobs"},
		{"job", "/jobs/" + job},
		{"usage", "/usage"},
		{"pools", "/pools"},
		{"pipelines", "/pipelines"},
		{"pipeline", "/pipelines/embed-documents"},
	} {
		catchUp()
		var times []time.Duration
		before := harness.CPU(b, a.PID())
		for range rounds {
			browser.Open(page + view[1])
			times = append(times, browser.AwaitView())
		}
		slices.Sort(times)
		took, cpu := times[rounds/2], (harness.CPU(b, a.PID())-before)/rounds
		figures[view[0]+"-ms"], figures[view[0]+"-cpu-ms"] = float64(took.Milliseconds()), float64(cpu.Milliseconds())
		b.Logf("%s: %s, with %s of CPU", view[0], took, cpu)
	}
	require.Empty(b, browser.Console())
	report(b, figures)
}
