package bench

import (
	"fmt"
	"math"
	"os"
	"slices"
	"strings"
	"testing"
	"text/tabwriter"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/fleetload/fleetload/aggregator/load"
	"github.com/fleetload/fleetload/aggregator/sizing"
)

const (
	replayStep  = 5 * time.Minute
	stepsPerDay = int(24 * time.Hour / replayStep)
	// Each series is scaled so that its highest value fills this many nodes. All rules start with it.
	replayNodes = 40
	leastNodes  = 2
)

// replay is a pool under a recorded demand. A rule sees it only up to the present.
type replay struct {
	work    []float64 // Nodes' worth of work done in each step so far. A full pool hides any more.
	nodes   int
	changed int // The first step with this many nodes.

	// What the aggregator would have stored.
	events  sizing.Events
	advised sizing.Loads
}

// sizingRule returns the number of nodes for the next step.
type sizingRule func(*replay) int

// replayScore sums over series what happened after their first day.
type replayScore struct{ nodeHours, overloadedHours, changes float64 }

func (s *replayScore) run(demand []float64, decide sizingRule, period int) {
	r := &replay{nodes: replayNodes}
	for i, wanted := range demand {
		if i >= stepsPerDay {
			s.nodeHours += float64(r.nodes) * replayStep.Hours()
			if wanted > float64(r.nodes) {
				s.overloadedHours += replayStep.Hours()
			}
		}
		if r.work = append(r.work, min(wanted, float64(r.nodes))); (i+1)%period != 0 {
			continue
		}
		if next := max(decide(r), leastNodes); next != r.nodes {
			if r.nodes, r.changed = next, i+1; i+1 >= stepsPerDay {
				s.changes++
			}
		}
	}
}

func (r *replay) peak(steps int) float64 { return slices.Max(r.work[max(len(r.work)-steps, 0):]) }

// seventyPercent is Kubernetes' autoscaler with its default tolerance. It goes by
// the highest load since it last looked, or in the five minutes for which it holds off shrinking.
func seventyPercent(period int) sizingRule {
	return func(r *replay) int {
		wanted := r.peak(max(period, 2)) / 0.7
		if math.Abs(wanted/float64(r.nodes)-1) <= 0.1 {
			return r.nodes
		}
		return int(math.Ceil(wanted))
	}
}

func peakPlus15(r *replay) int { return int(math.Ceil(1.15 * r.peak(7*stepsPerDay))) }

// following does at once whatever the model advises.
func following(b *testing.B, policy sizing.Policy) sizingRule {
	flavor := sizing.Flavor{Size: sizing.Vector{load.CPU: 8}}
	pool := &sizing.Pool{Kind: sizing.Stateless, Policy: policy, Limits: sizing.Limits{
		Nodes: sizing.Range{Min: leastNodes, Max: 2 * replayNodes}, Groups: sizing.Range{Min: 1, Max: 1}, Flavors: []sizing.Flavor{flavor},
	}}
	at := func(step int) int64 { return int64(step) * replayStep.Milliseconds() }
	var points []load.Point
	return func(r *replay) int {
		s := sizing.State{Layout: sizing.Layout{Nodes: r.nodes, Groups: 1, Flavor: flavor}, Failover: sizing.Alone}
		if changed := time.UnixMilli(at(r.changed)); len(r.events) == 0 || r.events[len(r.events)-1].Started != changed {
			event := sizing.Event{Started: changed, Completed: changed, First: r.changed == 0, Layout: s.Plan(), Loads: r.advised}
			r.events = append(r.events[max(len(r.events)-14, 0):], event)
		}
		s.Events = r.events
		s.Measured, points = pool.Watch(s.Events, at(len(r.work))).Measure(), points[:0]
		for step := max(int((s.Measured.From-s.Measured.WarmUp)/at(1))-1, r.changed); step < len(r.work); step++ {
			p := load.Point{Time: at(step), Observed: at(1)}
			p.Load.Set(load.CPU, r.work[step]/float64(r.nodes))
			points = append(points, p)
		}
		for range r.nodes {
			s.Measured.Add(points)
		}
		advice, err := sizing.Advise(pool, s)
		require.NoError(b, err)
		r.advised = advice.Loads
		return advice.Target.Nodes
	}
}

// BenchmarkAdvice replays public series under the model's advice and under two
// common rules: once a day as a person would, and every five minutes as an
// autoscaler does. Defaults are chosen on one half of the series, and judged on the other.
func BenchmarkAdvice(b *testing.B) {
	dir := os.Getenv("FLEETLOAD_TESTDATA")
	if dir == "" {
		b.Skip("FLEETLOAD_TESTDATA does not name a folder of public series")
	}
	var halves [2][][]float64
	for i, demand := range (seriesReader{b, dir}).demands() {
		halves[i%2] = append(halves[i%2], demand)
	}
	var table strings.Builder
	w := tabwriter.NewWriter(&table, 0, 0, 2, ' ', 0)
	fmt.Fprintf(w, "every\trule\tnode-hours, %d tuning series\toverloaded\tchanges\tnode-hours, %d held out\toverloaded\tchanges\n", len(halves[0]), len(halves[1]))
	try := func(period int, name string, decide sizingRule) (s replayScore) {
		fmt.Fprintf(w, "%s\t%s", time.Duration(period)*replayStep, name)
		for _, half := range halves {
			s = replayScore{}
			for _, demand := range half {
				s.run(demand, decide, period)
			}
			fmt.Fprintf(w, "\t%.0f\t%.1f\t%.0f", s.nodeHours, s.overloadedHours, s.changes)
		}
		fmt.Fprintln(w)
		return s
	}

	figures, usual := map[string]float64{}, sizing.DefaultPolicy(sizing.Stateless)
	for _, pace := range []struct {
		name   string
		period int
		policy sizing.Policy
	}{{"daily", stepsPerDay, usual}, {"short", 1, usual.Short()}} {
		peers := map[string]replayScore{"70": try(pace.period, "70% target", seventyPercent(pace.period)), "peak": try(pace.period, "peak + 15%", peakPlus15)}
		ours := try(pace.period, "fleetload", following(b, pace.policy))
		for name, peer := range peers {
			figures[pace.name+"-capacity/"+name] = ours.nodeHours / peer.nodeHours
			figures[pace.name+"-overload/"+name] = ours.overloadedHours / peer.overloadedHours
		}
		for name, policy := range alternatives(pace.policy) {
			try(pace.period, "  with "+name, following(b, policy))
		}
	}
	require.NoError(b, w.Flush())
	fmt.Print(table.String()) // The testing package would cut it short.
	report(b, figures)
}
