package bench

import (
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/fleetload/fleetload/aggregator/api"
	"github.com/fleetload/fleetload/aggregator/load"
	"github.com/fleetload/fleetload/e2e/harness"
	"github.com/fleetload/fleetload/e2e/sim"
	"github.com/fleetload/fleetload/shared/frame"
	"github.com/fleetload/fleetload/shared/snapshot"
)

// medianMillis times some calls in turn, and returns the median of each.
func medianMillis(calls ...func()) []float64 { return medianOf(21, calls...) }

func medianOf(rounds int, calls ...func()) []float64 {
	times, medians := make([][]float64, len(calls)), make([]float64, len(calls))
	for range rounds {
		for i, call := range calls {
			start := time.Now()
			call()
			times[i] = append(times[i], time.Since(start).Seconds()*1000)
		}
	}
	for i := range times {
		medians[i] = slices.Sorted(slices.Values(times[i]))[rounds/2]
	}
	return medians
}

// loads collects the only series that the peer has to hold: each node's five loads, ready made.
type loads struct {
	last    map[string]frame.Frame
	samples map[string]*[load.Dimensions][]sample
	count   int
}

func (l *loads) add(node string, s *snapshot.Snapshot) {
	now := load.Between(l.last[node], s.Frame).Sample().Load()
	if l.last[node] = s.Frame; l.samples[node] == nil {
		l.samples[node] = new([load.Dimensions][]sample)
	}
	for d := range load.Dimensions {
		if ratio, ok := now.Get(d); ok {
			l.samples[node][d] = append(l.samples[node][d], sample{s.Time, ratio})
			l.count++
		}
	}
}

func (l *loads) sendTo(peer *victoria) {
	for node, dimensions := range l.samples {
		var request []byte
		for d, samples := range dimensions {
			request = appendSeries(request, samples, "__name__", "load", "dimension", string(load.Dimension(d).Resource()), "node", node)
		}
		peer.write(request)
	}
	clear(l.samples)
}

// BenchmarkQuery asks about a day that starts and ends within an hour, and whose
// last snapshots are still in the aggregator's memory, as they usually are.
func BenchmarkQuery(b *testing.B) {
	const nodes = 1000
	a, peer := harness.Serve(b), startVictoria(b, 1, "-search.disableCache")
	fleet := connect(b, a, sim.Small, nodes)
	held := loads{last: map[string]frame.Frame{}, samples: map[string]*[load.Dimensions][]sample{}}
	fleet.Sent, fleet.Hurry = held.add, true // Loading is not what is timed.

	to := time.Now().Truncate(time.Hour).Add(-25 * time.Minute)
	from := to.Add(-24 * time.Hour)
	var heaps []float64
	backfill(b, a, fleet, sim.Small, from.Add(-8*time.Minute), to, func(elapsed time.Duration) {
		if elapsed%(5*time.Minute) == 0 {
			require.NoError(b, fleet.Settle(b.Context()))
		}
		if elapsed%time.Hour == 0 {
			held.sendTo(peer)
			heaps = append(heaps, harness.MemoryMiB(b, a.PID(), "RssAnon"))
		}
	})
	require.NoError(b, fleet.Settle(b.Context()))
	held.sendTo(peer)
	peer.flush(held.count)
	peer.merge()

	client, period := api.NewClient(a.Admin), api.Period{From: from.Format(time.RFC3339), To: to.Format(time.RFC3339)}
	peakInput, meanInput := api.NodesInput{Period: period}, api.HistoryInput{Period: period, Step: "5m"}
	unix := func(t time.Time) string { return strconv.FormatInt(t.Unix(), 10) }
	// The peer gets the cheaper question: the highest sample, not the highest one-minute mean.
	peakPath := queryPath("query", "query", "avg by (dimension) (max_over_time(load[24h]))", "time", unix(to))
	meanPath := queryPath("query_range", "query", "avg by (dimension) (avg_over_time(load[5m]))",
		"start", unix(from.Add(5*time.Minute)), "end", unix(to), "step", "5m")
	ms := medianMillis(
		func() { call(b, client, api.GetPeak, peakInput) }, func() { peer.get(peakPath) },
		func() { call(b, client, api.GetHistory, meanInput) }, func() { peer.get(meanPath) },
	)

	peak, means := harness.Call(a, api.GetPeak, peakInput), harness.Call(a, api.GetHistory, meanInput)
	require.Equal(b, nodes, peak.NodesMeasured)
	require.Len(b, means, 288)
	ourPeak, _ := peak.Peak.Get(load.Disk) // It moves slowly, so the two kinds of peak agree.
	ourMean, _ := means[287].Load.Get(load.CPU)
	require.InDelta(b, byDimension(b, peer.get(peakPath))["disk"], ourPeak, 1e-4)
	require.InDelta(b, byDimension(b, peer.get(meanPath))["cpu"], ourMean, 2e-3)

	pool := api.HistoryInput{Filter: api.Filter{Select: []string{"type=simulated"}}, Period: period, Step: "5m"}
	raw := api.HistoryInput{Filter: api.Filter{Node: "sim-00500"}, Period: period, Step: "raw"}
	gpu := api.HistoryInput{Filter: raw.Filter, Part: api.Part{GPU: "0"}, Period: period, Step: "5m"}
	others := medianMillis(
		func() { call(b, client, api.GetHistory, pool) }, func() { call(b, client, api.GetHistory, raw) },
		func() { call(b, client, api.GetHistory, gpu) }, func() { call(b, client, api.ListJobs, api.JobsInput{Period: period}) },
	)
	report(b, map[string]float64{
		"x-peer": min(ms[1]/ms[0], ms[3]/ms[2]), "peak-x": ms[1] / ms[0], "mean-x": ms[3] / ms[2],
		"peak-ms": ms[0], "peer-peak-ms": ms[1], "mean-ms": ms[2], "peer-mean-ms": ms[3],
		"pool-ms": others[0], "node-raw-ms": others[1], "gpu-ms": others[2], "jobs-ms": others[3],
		"folder-MiB/day":   float64(harness.Call(a, api.Flush, api.FlushInput{Merge: true}).UsedBytes) / (1 << 20),
		"anon-MiB-morning": slices.Max(heaps[:12]), "anon-MiB-evening": slices.Max(heaps[12:]),
	})
}

func call[In, Out any](b *testing.B, client *api.Client, op api.Operation[In, Out], in In) {
	b.Helper()
	_, err := op.CallJSON(b.Context(), client, in)
	require.NoError(b, err)
}
