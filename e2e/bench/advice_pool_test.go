package bench

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/rs/zerolog"
	"github.com/stretchr/testify/require"

	"github.com/fleetload/fleetload/aggregator/api"
	"github.com/fleetload/fleetload/aggregator/block"
	"github.com/fleetload/fleetload/aggregator/history"
	"github.com/fleetload/fleetload/aggregator/store"
	"github.com/fleetload/fleetload/e2e/harness"
	"github.com/fleetload/fleetload/e2e/sim"
	"github.com/fleetload/fleetload/shared/frame"
	"github.com/fleetload/fleetload/shared/snapshot"
)

// Roll-ups are the same size whatever the interval, so the longest is used.
var serving = sim.Shape{Seed: 1, GPUs: 2, Slots: 1, JobTime: time.Hour, Interval: snapshot.MaxInterval}

type rowsAlone struct{}

func (rowsAlone) Stage(*store.Reader, *store.Batch, string) error { return nil }
func (rowsAlone) Stored(string)                                   {}

// writeWeek puts a week of history, with a service's rates and generation, straight into a data folder.
func writeWeek(b *testing.B, dir string, nodes int, to time.Time) {
	b.Helper()
	s, err := store.Open(dir, 0, zerolog.Nop())
	require.NoError(b, err)
	defer func() { require.NoError(b, s.Close()) }()
	h, err := history.Open(s, history.DefaultRetention, time.Now)
	require.NoError(b, err)
	for i := range nodes {
		n := sim.NewNode(serving, i)
		for at := to.Add(-170 * time.Hour); !at.After(to); at = at.Add(serving.Interval) {
			next := n.Next(at)
			var service frame.Readings
			ticks, _ := next.Find(frame.Key{Kind: snapshot.Host}).Get(snapshot.HostCPUUser)
			service.Set(snapshot.ServiceRequests, 10*ticks)
			service.Set(snapshot.ServiceGeneration, 1)
			next.Append(frame.Key{Kind: snapshot.Service}, service)
			if h.Append(n.Name, block.Row{ID: block.ID{Time: next.Time, Run: next.Run, Seq: next.Seq}, Frame: next.Frame}) {
				require.NoError(b, h.Flush([]string{n.Name}, rowsAlone{}))
			}
		}
		require.NoError(b, h.Flush([]string{n.Name}, rowsAlone{}))
	}
}

// BenchmarkAdvicePool asks a running aggregator about a pool of 1,000 nodes
// with seven days of history, whose newest snapshots are not yet flushed.
func BenchmarkAdvicePool(b *testing.B) {
	const nodes = 1000
	dir, settings := filepath.Join(b.TempDir(), "data"), filepath.Join(b.TempDir(), "pools.yaml")
	require.NoError(b, os.WriteFile(settings, []byte(`
flavors:
  - {name: two, cpu: 64, memory: 512Gi, disk: 7480Gi, gpu: 2, gpu_memory: 80Gi, price: 7}
  - {name: four, cpu: 96, memory: 1Ti, disk: 7480Gi, gpu: 4, gpu_memory: 80Gi, price: 13}
  - {name: eight, cpu: 192, memory: 2Ti, disk: 14960Gi, gpu: 8, gpu_memory: 80Gi, price: 25}
pools:
  - {name: all, select: {type: simulated}, nodes: {min: 2, max: 5000}, flavors: [two, four, eight]}
`), 0o600))
	writeWeek(b, dir, nodes, time.Now().Add(-serving.Interval))
	a := harness.ServeIn(b, dir, "--config", settings)
	fleet := connect(b, a, serving, nodes)
	require.NoError(b, fleet.Step(b.Context(), time.Now().Add(-serving.Interval)))
	require.NoError(b, fleet.Settle(b.Context()))

	advice := harness.Call(a, api.Advise, api.AdviseInput{})[0]
	require.Equal(b, nodes, advice.NodesMeasured)
	require.InDelta(b, 168, advice.Observed/3600, 2)
	require.Positive(b, advice.Traffic.Requests)

	client, calls, before := api.NewClient(a.Admin), 0.0, harness.CPU(b, a.PID())
	ms := medianMillis(func() { call(b, client, api.Advise, api.AdviseInput{}); calls++ })
	report(b, map[string]float64{"advise-ms": ms[0], "cpu-ms": 1000 * (harness.CPU(b, a.PID()) - before).Seconds() / calls})
}
