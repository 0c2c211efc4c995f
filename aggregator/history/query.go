package history

import (
	"cmp"
	"context"
	"runtime"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/fleetload/fleetload/aggregator/load"
	"github.com/fleetload/fleetload/shared/frame"
)

// Snapshots calls f, oldest first, with the measures of a part in each snapshot
// that has it. The bucket's span is the snapshot's time alone.
func (h *History) Snapshots(node string, part frame.Key, span Span, f func(Bucket) error) error {
	v := h.view(node)
	defer v.Close()
	g, measures := groupOf(part), Measures(part)
	return v.steps(node, g, &part, span, func(time int64, _ Span, step load.Step) (err error) {
		if !span.has(time) {
			return nil
		}
		g.measure(step, &part, func(_ frame.Key, s *sample) {
			b := Bucket{Span{time, time + 1}, make([]Figures, len(measures))}
			for m, measure := range measures {
				b.Figures[m] = Figures{Observed: s[m].count, Mean: measure.value(float64(s[m].value))}
			}
			err = f(b)
		})
		return err
	})
}

// Steps returns the measures of a node's part in each step of a grid.
func (h *History) Steps(node string, part frame.Key, g Grid) ([]Bucket, error) {
	pieces, err := plan(g, h.horizons())
	if err != nil {
		return nil, err
	}
	v := h.view(node)
	defer v.Close()
	t := newTotals(g, frame.AllColumns)
	if err := v.read(node, part, pieces, t); err != nil {
		return nil, err
	}
	return t.buckets(Measures(part)), nil
}

// PoolSteps returns the mean load of some nodes: over the nodes for CPU, memory
// and disk, and over their devices for the GPU dimensions.
func (h *History) PoolSteps(ctx context.Context, nodes []string, g Grid) ([]Bucket, error) {
	pieces, err := plan(g, h.horizons())
	if err != nil {
		return nil, err
	}
	var mu sync.Mutex
	all := newTotals(g, meanColumns)
	err = h.share(ctx, nodes, func(ctx context.Context, v *view, _ int, nodes []string) error {
		t := newTotals(g, meanColumns)
		for _, node := range nodes {
			if err := cmp.Or(ctx.Err(), v.read(node, NodeLoad, pieces, t)); err != nil {
				return err
			}
		}
		mu.Lock()
		defer mu.Unlock()
		all.addMeans(t)
		return nil
	})
	return all.asGroup().buckets(Measures(NodeLoad)), err
}

// FleetSteps is PoolSteps for all nodes, and for whole minutes is much faster.
func (h *History) FleetSteps(ctx context.Context, g Grid) ([]Bucket, error) {
	pieces, err := plan(g, h.horizons())
	if err != nil {
		return nil, err
	}
	nodes := h.Nodes()
	if slices.ContainsFunc(pieces, func(p piece) bool { return p.level == rawLevel }) {
		return h.PoolSteps(ctx, nodes, g)
	}

	v := h.view(nodes...)
	defer v.Close()
	t := newTotals(g, meanColumns)
	if err := v.read(fleetNode, NodeLoad, pieces, t); err != nil {
		return nil, err
	}
	for node, hd := range v.heads {
		if !hd.late {
			t.addSeries(hd.minutes.within(g.Span), 1)
			continue
		}
		err := v.revise(node, loadGroup, nil, v.revisable(g.Span), func(r revision) error {
			t.addSeries(r.after[NodeLoad].within(g.Span), 1)
			t.addSeries(r.before[NodeLoad].within(g.Span), -1)
			return ctx.Err()
		})
		if err != nil {
			return nil, err
		}
	}
	return t.asGroup().buckets(Measures(NodeLoad)), nil
}

// Peaks returns each node's highest one-minute mean load, over a span of whole minutes.
func (h *History) Peaks(ctx context.Context, nodes []string, span Span) ([]load.Load, error) {
	g := span.Grid(span.To - span.From)
	pieces, err := plan(g, h.horizons())
	if err != nil {
		return nil, err
	}
	peaks := make([]load.Load, len(nodes))
	return peaks, h.share(ctx, nodes, func(ctx context.Context, v *view, first int, nodes []string) error {
		t := newTotals(g, peakColumns)
		for i, node := range nodes {
			clear(t.steps)
			if err := cmp.Or(ctx.Err(), v.read(node, NodeLoad, pieces, t)); err != nil {
				return err
			}
			for d := range load.Dimensions {
				if total := t.steps[0][d]; total.hasPeak {
					peaks[first+i].Set(d, load.Ratio(total.peak))
				}
			}
		}
		return nil
	})
}

// share divides nodes among the processors. It passes f the position of its first node.
func (h *History) share(ctx context.Context, nodes []string, f func(context.Context, *view, int, []string) error) error {
	workers, ctx := errgroup.WithContext(ctx)
	size := len(nodes)/runtime.GOMAXPROCS(0) + 1
	for first := 0; first < len(nodes); first += size {
		workers.Go(func() error {
			own := nodes[first:min(first+size, len(nodes))]
			v := h.view(own...)
			defer v.Close()
			return f(ctx, v, first, own)
		})
	}
	return workers.Wait()
}

// Resolution returns the shortest step that can still be answered from a time on.
func (h *History) Resolution(from int64) int64 {
	switch kept := h.horizons(); {
	case from >= kept.raw:
		return rawLevel.width
	case from >= kept.minutes:
		return minute
	default:
		return hour
	}
}
