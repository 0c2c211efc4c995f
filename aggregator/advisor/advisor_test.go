package advisor_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/rs/zerolog"
	"github.com/stretchr/testify/require"

	"github.com/fleetload/fleetload/aggregator/advisor"
	"github.com/fleetload/fleetload/aggregator/block"
	"github.com/fleetload/fleetload/aggregator/history"
	"github.com/fleetload/fleetload/aggregator/load"
	"github.com/fleetload/fleetload/aggregator/sizing"
	"github.com/fleetload/fleetload/aggregator/store"
	"github.com/fleetload/fleetload/shared/frame"
	"github.com/fleetload/fleetload/shared/snapshot"
)

var g4Hardware = sizing.Hardware{Size: sizing.Vector{8, 30.9, 220, 1, 15}, GPUModel: "Tesla T4"}

// fixture is an advisor on a real store and history, with nodes that report each five minutes.
type fixture struct {
	*advisor.Advisor
	t       *testing.T
	store   *store.Store
	history *history.History
	site    advisor.Site
	now     time.Time
}

func newFixture(t *testing.T, settings string) *fixture {
	s, err := store.Open(t.TempDir(), 0, zerolog.Nop())
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, s.Close()) })
	f := &fixture{t: t, store: s, now: midnight}
	f.history, err = history.Open(s, history.DefaultRetention, f.clock)
	require.NoError(t, err)
	f.restart(settings)
	return f
}

func (f *fixture) clock() time.Time   { return f.now }
func (f *fixture) look() advisor.Site { return f.site }

func (f *fixture) restart(settings string) {
	var err error
	f.Advisor, err = advisor.Open(f.store, f.history, pools(f.t, settings))
	require.NoError(f.t, err)
}

func (*fixture) Stage(*store.Reader, *store.Batch, string) error { return nil }
func (*fixture) Stored(string)                                   {}

func (f *fixture) join(count int, role string) {
	for range count {
		f.site.Nodes = append(f.site.Nodes, advisor.Node{Name: fmt.Sprint("n", len(f.site.Nodes)), Labels: map[string]string{"role": role}, Hardware: g4Hardware})
	}
}

// run keeps each node's GPU so busy, and its processors idle, with ten requests a second.
func (f *fixture) run(length time.Duration, busy float64) {
	const step = 5 * time.Minute
	for end := f.now.Add(length); f.now.Before(end); {
		f.now = f.now.Add(step)
		uptime := f.now.Sub(midnight.Add(-time.Hour)).Milliseconds()
		items := []snapshot.Item{{Key: frame.Key{Kind: snapshot.Stamp}}, {Key: frame.Key{Kind: snapshot.Host}}, {Key: frame.Key{Kind: snapshot.GPU}}, {Key: frame.Key{Kind: snapshot.Service}}}
		items[0].Set(snapshot.StampSpanMillis, step.Milliseconds())
		items[0].Set(snapshot.StampUptimeMillis, uptime)
		for column := snapshot.HostCPUUser; column <= snapshot.HostCPUSteal; column++ {
			items[1].Set(column, 0)
		}
		items[1].Set(snapshot.HostCPUs, 1)
		items[1].Set(snapshot.HostCPUIdle, uptime/10)
		items[2].Set(snapshot.GPUBusy, int64(busy*snapshot.Whole))
		items[3].Set(snapshot.ServiceRequests, 10*uptime)
		row := block.Row{ID: block.ID{Time: f.now.UnixMilli(), Run: 1, Seq: uint64(uptime)}, Frame: snapshot.New(snapshot.Header{}, snapshot.Agent{}, items).Frame}
		for _, n := range f.site.Nodes {
			if !n.Silent && f.history.Append(n.Name, row) {
				require.NoError(f.t, f.history.Flush([]string{n.Name}, f))
			}
		}
	}
	require.NoError(f.t, f.history.Flush(f.history.Nodes(), f))
}

func (f *fixture) advise(pool string) []sizing.Advice {
	advice, err := f.Advise(f.t.Context(), f.look, pool, f.clock)
	require.NoError(f.t, err)
	return advice
}

func (f *fixture) expect(reason sizing.Reason, nodes int) {
	f.t.Helper()
	a := f.advise("inference")[0]
	require.Equal(f.t, reason, a.Reason, a.Summary)
	require.Equal(f.t, nodes, a.Target.Nodes, a.Summary)
}

func TestAPoolGrowsAndLaterShrinks(t *testing.T) {
	f := newFixture(t, inference)
	f.join(4, "inference")
	f.run(3*time.Hour, 0.9)
	f.expect(sizing.ByLoad, 6)
	require.Len(t, f.Changes(), 1)

	f.restart(inference)
	f.expect(sizing.ByLoad, 6)
	require.Empty(t, f.Changes(), "the decision was stored")
	f.join(2, "inference")
	f.expect(sizing.NoData, 6)
	f.run(5*time.Minute, 1)
	f.expect(sizing.WarmingUp, 6)
	f.run(5*time.Minute, 0.6)
	f.expect(sizing.CoolingOff, 6)

	f.run(48*time.Hour, 0.1)
	f.restart(inference)
	f.expect(sizing.Fits, 6)
	f.run(6*24*time.Hour, 0.1)
	f.expect(sizing.ByLoad, 2)

	past, found := f.Past("inference")
	require.True(t, found)
	require.Len(t, past.Decisions, 4)
	require.Len(t, past.Events, 2)
	require.Equal(t, past.Decisions[0].Loads, past.Events[1].Loads)
}

func TestARebootKeepsTheWindow(t *testing.T) {
	f := newFixture(t, inference)
	f.join(4, "inference")
	f.run(3*time.Hour, 0.9)
	f.expect(sizing.ByLoad, 6)
	f.site.Nodes[0].Silent = true
	f.run(10*time.Minute, 0.3)
	f.advise("")
	f.site.Nodes[0].Silent = false
	f.run(5*time.Minute, 0.3)
	require.InDelta(t, 0.9, peak(f.advise("")[0], load.GPU), 1e-9)
	f.site.Nodes[0].Retiring = true
	f.advise("")
	f.run(30*time.Minute, 0.3)
	f.expect(sizing.Changing, 3)
}

func TestPeersLeaveRoomForEachOther(t *testing.T) {
	f := newFixture(t, "pools: [{name: east, select: {role: east}, failover: web}, {name: west, select: {role: west}, failover: web}, {name: solo, select: {role: east}}]")
	f.join(4, "east")
	f.join(4, "west")
	f.run(time.Hour, 0.45)
	east, solo := f.advise("east"), f.advise("solo")
	require.Len(t, east, 1)
	require.InDelta(t, 2, east[0].Traffic.FailoverHeadroom, 1e-9)
	require.Equal(t, 6, east[0].Target.Nodes)
	require.Equal(t, 4, solo[0].Target.Nodes)

	_, err := f.Advise(t.Context(), f.look, "north", f.clock)
	require.ErrorIs(t, err, advisor.ErrNoPool)
}

func TestAutomaticPools(t *testing.T) {
	f := newFixture(t, "")
	f.join(4, "")
	cpuOnly := sizing.Hardware{Size: sizing.Vector{load.CPU: 8, load.Memory: 30.9}}
	f.site.Nodes[3].Hardware = cpuOnly
	for i := 2; i < 4; i++ {
		n := &f.site.Nodes[i]
		n.Scheduled, n.Partitions, n.Host = true, []string{"long"}, &sizing.Host{Capacity: n.Size, Allocated: n.Size}
	}
	f.site.Jobs = []advisor.Job{
		{Partition: "short,long", Size: sizing.Vector{load.CPU: 2, load.GPU: 3}},
		{Partition: "long", Size: sizing.Vector{load.CPU: 8}},
		{Partition: "long", Blocked: true, Size: sizing.Vector{load.CPU: 8}},
		{Partition: "long", Blocked: true, Size: sizing.Vector{load.CPU: 8}},
		{Partition: "short", Size: sizing.Vector{load.CPU: 8}},
		{Partition: "long", GPUModel: "h100", Size: sizing.Vector{load.GPU: 1}},
	}
	f.run(10*time.Minute, 0.7)

	var got []string
	for _, a := range f.advise("") {
		got = append(got, a.Pool+": "+a.Summary)
	}
	require.Equal(t, []string{
		"8c-32g-1x-tesla-t4: GPU is the busiest, with a peak of 70%: these machines share no work, so no number of them is advised.",
		"long-8c-32g: CPU runs out first: 1 more node would clear 1 waiting job, so go from 1 node to 2, which costs 100% more. " +
			"More nodes would not help 2 waiting jobs: 2 would wait on a limit, a hold or a dependency.",
		"long-8c-32g-1x-tesla-t4: GPU runs out first: 3 more nodes would clear 1 waiting job, so go from 1 node to 4, which costs 300% more.",
	}, got)
}
