package sizing

import (
	"fmt"
	"math"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/fleetload/fleetload/aggregator/load"
)

var (
	g4      = Flavor{Name: "g4", Size: Vector{8, 32, 225, 1, 16}, Price: 0.75}
	unknown = math.NaN()
)

func inference() *Pool {
	return &Pool{
		Name: "inference", Kind: Stateless, Policy: DefaultPolicy(Stateless), Catalog: []Flavor{g4},
		Limits: Limits{Nodes: Range{2, 12}, Groups: Range{1, 1}, Flavors: []Flavor{g4}},
	}
}

// advise asks about a pool whose nodes have all had one peak load for some time.
func advise(t require.TestingT, p *Pool, l Layout, peak Vector, observed time.Duration) Advice {
	s := State{Layout: l, Failover: Alone, Measured: p.Watch(nil, caseNow).Measure()}
	for range l.Nodes {
		s.Measured.Add([]load.Point{{Time: caseNow - minute, Observed: observed.Milliseconds(), Load: loadOf(peak)}})
	}
	a, err := Advise(p, s)
	require.NoError(t, err)
	return a
}

const week = 7 * 24 * time.Hour

func TestSummaries(t *testing.T) {
	check := func(nodes int, peak Vector, observed time.Duration, status Status, want string) {
		t.Helper()
		a := advise(t, inference(), Layout{nodes, 1, g4}, peak, observed)
		require.Equal(t, status, a.Status, a.Summary)
		require.Contains(t, a.Summary, want)
	}
	idle := Vector{0.05, 0.02, 0.02, 0.1, 0.92}
	check(4, Vector{0.1, 0.3, 0.1, 0.9, 0.6}, time.Minute, Rescaling,
		"go from 4 nodes to 6, which costs 50% more (4.50 an hour in place of 3.00).")
	check(8, idle, week, Rescaling, "go from 8 nodes to 3, which costs 63% less")
	check(8, idle, 23*time.Hour, Ideal, "keep 8 nodes, since shrinking needs 24 hours of history and there are 23.0.")
	check(14, idle, time.Hour, Ideal, "keep 14 nodes")
	check(8, Vector{0.05, 0.02, 0.02, unknown, unknown}, week, Ideal, "keep 8 nodes")
	check(2, Vector{0.05, 0.02, 0.02, 0.2, 1}, week, Ideal, "Nothing is short, and GPU has a peak of 20%")
	check(2, Vector{0.05, 0.02, 0.8, 0.2, 1}, week, Ideal, "Nothing is short, and GPU has a peak of 20%")
	check(8, Vector{0.05, 0.97, 0.02, 0.1, 0.5}, week, Insufficient, "Memory is the bottleneck, with a peak of 97% against an ideal 90%")
	check(12, Vector{0.1, 0.3, 0.1, 1, 0.6}, week, Insufficient, "widen them to allow 1")
	check(4, Vector{unknown, unknown, unknown, unknown, unknown}, week, Unavailable, "no advice")
}

type scenario struct {
	pool   *Pool
	layout Layout
	peak   Vector
}

func draw(t *rapid.T, mostFlavors int) scenario {
	kind := rapid.SampledFrom([]Kind{Stateless, Sharded}).Draw(t, "kind")
	p := &Pool{Kind: kind, Policy: DefaultPolicy(kind), Limits: Limits{Nodes: Range{2, rapid.IntRange(12, 80).Draw(t, "most")}, Groups: Range{1, 1}}}
	for i := range rapid.IntRange(1, mostFlavors).Draw(t, "flavors") {
		scale := func(name string) float64 { return float64(int(1) << rapid.IntRange(0, 2).Draw(t, name)) }
		gpus := scale("gpus")
		p.Flavors = append(p.Flavors, Flavor{Name: fmt.Sprint(i), Size: Vector{8 * scale("cpu"), 32 * scale("memory"), 200 * scale("disk"), gpus, 16 * gpus}})
	}
	s := scenario{pool: p, layout: Layout{rapid.IntRange(2, 12).Draw(t, "nodes"), 1, p.Flavors[0]}}
	for d := range s.peak {
		s.peak[d] = float64(rapid.IntRange(0, 100).Draw(t, "percent")) / 100
	}
	return s
}

func (s scenario) target(a Advice) Layout {
	for _, f := range s.pool.Flavors {
		if f.Name == a.Target.Flavor {
			return Layout{a.Target.Nodes, a.Target.Groups, f}
		}
	}
	panic("the target is not one of the pool's flavors")
}

func TestMoreLoadNeverGivesLessCapacity(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s := draw(t, 1)
		more := s.peak
		more[rapid.IntRange(0, len(more)-1).Draw(t, "dimension")] += rapid.Float64Range(0, 0.5).Draw(t, "more")
		before, after := advise(t, s.pool, s.layout, s.peak, week), advise(t, s.pool, s.layout, more, week)
		require.GreaterOrEqual(t, after.Target.Nodes, before.Target.Nodes)
	})
}

func TestFollowingAdviceEndsIt(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s := draw(t, 4)
		first := advise(t, s.pool, s.layout, s.peak, week)
		next := s.target(first)

		// The same work, spread as the model says it spreads when nothing has failed.
		m := model{Pool: s.pool, State: State{Layout: s.layout}, requestShare: 0.9}
		peak, err := s.peak.times(m.loadWith(next.Nodes+1, 1)).times(s.layout.Flavor.Size).over(next.Flavor.Size)
		require.NoError(t, err)
		second := advise(t, s.pool, next, peak, week)
		require.NotEqual(t, Rescaling, second.Status, "%s\n%s", first.Summary, second.Summary)
	})
}

func TestNothingIsGivenUpUnseen(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s := draw(t, 4)
		d, observed := rapid.SampledFrom(computeDimensions[:]).Draw(t, "dimension"), 23*time.Hour
		if rapid.Bool().Draw(t, "unknown") {
			s.peak[d], observed = unknown, week
		}
		s.pool.Kind = Stateless
		next := s.target(advise(t, s.pool, s.layout, s.peak, observed))
		survives := func(l Layout) float64 { return float64(l.Nodes-1) * l.Flavor.Size[d] }
		require.GreaterOrEqual(t, survives(next), survives(s.layout))
	})
}

func TestEvents(t *testing.T) {
	var events Events
	see := func(minutes int64, nodes int, settled bool) {
		events = events.Note(Event{Started: time.UnixMilli(minutes * minute), Layout: Plan{Nodes: nodes}}, settled, DefaultPolicy(Stateless))
	}
	nodes := func() (counts []int) {
		for _, e := range events {
			counts = append(counts, e.Layout.Nodes)
		}
		return counts
	}
	see(1, 100, true)
	see(2, 99, true)
	require.Equal(t, []int{100}, nodes(), "one node in a hundred is no change")
	see(200, 90, false)
	see(201, 90, true)
	require.Equal(t, []int{100, 90}, nodes())
	see(220, 100, true)
	require.Equal(t, []int{100}, nodes(), "a reboot is no change")
	see(300, 110, false)
	see(301, 120, false)
	see(331, 120, true)
	require.Equal(t, []int{100, 120}, nodes(), "a step on the way is no change")
	see(500, 100, true)
	require.Equal(t, []int{100, 120, 100}, nodes())
}

func TestAPeakFromBeforeAChangeHoldsThePoolForAWeek(t *testing.T) {
	ask := func(since time.Duration) Status {
		p, grown := inference(), time.UnixMilli(caseNow).Add(-since)
		s := State{Layout: Layout{6, 1, g4}, Failover: Alone, Events: Events{
			{First: true, Layout: new(Layout{4, 1, g4}).Plan()},
			{Started: grown, Completed: grown, Loads: Loads{Peak: loadOf(Vector{load.GPU: 0.9}), PeakTime: grown}},
		}}
		s.Measured = p.Watch(s.Events, caseNow).Measure()
		for range s.Nodes {
			s.Measured.Add([]load.Point{{Time: grown.UnixMilli()}, {Time: caseNow, Observed: 48 * hour, Load: loadOf(Vector{load.GPU: 0.1})}})
		}
		a, err := Advise(p, s)
		require.NoError(t, err)
		return a.Status
	}
	require.Equal(t, Ideal, ask(week-time.Hour))
	require.Equal(t, Rescaling, ask(week+time.Hour))
}
