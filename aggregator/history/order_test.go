package history_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/fleetload/fleetload/aggregator/block"
	"github.com/fleetload/fleetload/aggregator/history"
	"github.com/fleetload/fleetload/e2e/sim"
	"github.com/fleetload/fleetload/shared/frame"
	"github.com/fleetload/fleetload/shared/snapshot"
)

type delivery struct {
	node string
	row  block.Row
}

// eventful returns four hours across a midnight, with lost snapshots, outages and reboots.
func eventful(rng *rand.Rand) (all []delivery) {
	shape := sim.Shape{Seed: rng.Uint64(), GPUs: 2, Slots: 2, JobTime: 20 * time.Minute, Interval: 47 * time.Second}
	nodes := []*sim.Node{sim.NewNode(shape, 0), sim.NewNode(shape, 1)}
	for at := 22 * hour; at < 26*hour; at += shape.Interval.Milliseconds() {
		if rng.IntN(100) == 0 {
			at += rng.Int64N(30 * minute)
		}
		for i := range nodes {
			if rng.IntN(100) == 0 {
				nodes[i] = sim.NewNode(shape, i)
			}
			if row := rowOf(nodes[i].Next(time.UnixMilli(epoch + at))); rng.IntN(20) > 0 {
				all = append(all, delivery{nodes[i].Name, row})
			}
		}
	}
	return all
}

// answers asks about every kind of part at every level.
func (f *fixture) answers(like delivery) map[string]any {
	parts := []frame.Key{history.NodeLoad}
	for _, kind := range []frame.Kind{snapshot.Host, snapshot.Filesystem, snapshot.GPU, snapshot.Workload} {
		for i := range like.row.OfKind(kind) {
			parts = append(parts, like.row.Parts[i].Key)
			break
		}
	}
	answers := map[string]any{}
	span := history.Span{From: epoch + 21*hour, To: epoch + 27*hour}
	for _, step := range []int64{25 * second, 5 * minute, hour} {
		for _, part := range parts {
			answers[fmt.Sprint(part, step)] = f.steps(like.node, part, 21*hour, 27*hour, step)
		}
		fleet, err := f.FleetSteps(f.t.Context(), span.Grid(step))
		require.NoError(f.t, err)
		pool, err := f.PoolSteps(f.t.Context(), f.Nodes(), span.Grid(step))
		require.NoError(f.t, err)
		require.Equal(f.t, pool, fleet, "the fleet's own roll-up is the sum of its nodes")
		answers[fmt.Sprint("fleet", step)] = fleet
	}
	peaks, err := f.Peaks(f.t.Context(), f.Nodes(), history.Span{From: epoch + 22*hour + 7*minute, To: epoch + 25*hour + 3*minute})
	require.NoError(f.t, err)
	answers["peaks"], answers["raw"] = peaks, f.snapshots(like.node, history.NodeLoad)
	return answers
}

func TestAnswersDependOnlyOnTheSetOfRows(t *testing.T) {
	for seed := range uint64(4) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			rng := rand.New(rand.NewPCG(seed, 0))
			all := eventful(rng)
			like := all[len(all)/2]
			orderly := newFixture(t, history.Retention{})
			for _, d := range all {
				orderly.add(d.node, d.row)
			}
			want := orderly.answers(like)

			f := newFixture(t, history.Retention{})
			f.suffer(rng, all)
			f.atEachStage(func() {
				for question, got := range f.answers(like) {
					require.Equal(t, want[question], got, question)
				}
			})
		})
	}
}

// suffer delivers rows late, out of order and twice, among flushes, merges and crashes.
func (f *fixture) suffer(rng *rand.Rand, all []delivery) {
	cancelled, cancel := context.WithCancel(f.t.Context())
	cancel()
	var unflushed []delivery
	for queue := all; len(queue) > 0; {
		n := min(1+rng.IntN(25), len(queue))
		burst := queue[:n:n]
		queue = queue[n:]
		switch rng.IntN(12) {
		case 0, 1:
			queue = append(slices.Clip(queue), burst...)
			continue
		case 2:
			burst = append(burst, all[rng.IntN(len(all))])
		case 3:
			f.reopen()
			burst, unflushed = append(burst, unflushed...), nil
		case 4:
			f.merge()
			unflushed = nil
		case 5:
			_ = f.Merge(cancelled) // Interrupted, unless there is nothing to do.
		case 6, 7, 8:
			f.flush()
			unflushed = nil
		}
		for _, d := range burst {
			f.add(d.node, d.row)
		}
		unflushed = append(unflushed, burst...)
	}
}

// Half-minute steps are answered from raw rows, and a whole hour from roll-ups.
func TestRollUpsAgreeWithTheRows(t *testing.T) {
	f := newFixture(t, history.Retention{})
	all := eventful(rand.New(rand.NewPCG(9, 0)))
	for _, d := range all {
		f.add(d.node, d.row)
	}
	f.merge()
	for _, part := range []frame.Key{history.NodeLoad, {Kind: snapshot.Host}} {
		rolled, raw := f.steps(all[0].node, part, 23*hour, 24*hour, hour)[0], f.steps(all[0].node, part, 23*hour, 24*hour, 30*second)
		for m, want := range rolled.Figures {
			var observed int64
			var sum, highest, peak float64
			for i := 0; i < len(raw); i += 2 {
				a, b := raw[i].Figures[m], raw[i+1].Figures[m]
				both := a.Mean*float64(a.Observed) + b.Mean*float64(b.Observed)
				observed, sum, highest = observed+a.Observed+b.Observed, sum+both, max(highest, a.Highest, b.Highest)
				peak = max(peak, both/float64(max(a.Observed+b.Observed, 1)))
			}
			require.Positive(t, observed)
			require.Equal(t, want.Observed, observed)
			require.InDelta(t, want.Mean, sum/float64(observed), 1e-9*highest)
			require.InDelta(t, want.Highest, highest, 0)
			require.InDelta(t, want.Peak, peak, 1e-6*max(highest, 1))
		}
	}
}
