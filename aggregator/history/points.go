package history

import (
	"cmp"
	"context"
	"slices"

	"github.com/fleetload/fleetload/aggregator/load"
	"github.com/fleetload/fleetload/shared/frame"
)

// Detail says which hours must be given minute by minute.
type Detail struct {
	Since  int64 // All from this time on.
	Around int64 // Those that touch the warm-up from this time.
	WarmUp int64 // And those that touch the warm-up after a node or its service starts.
}

func (d Detail) wants(start int64) bool {
	return start+hour > d.Since || start+hour > d.Around && start < d.Around+d.WarmUp
}

// Points calls f with the position and points of each node over a span, in whole
// hours. An hour is a single point unless detail is asked for, the node was first
// seen within it, or its service was disturbed. Calls of f overlap, and it must
// not keep the points.
func (h *History) Points(ctx context.Context, nodes []string, span Span, detail Detail, f func(node int, points []load.Point)) error {
	span = Span{floor(max(span.From, 0), hour), ceil(span.To, hour)}
	return h.share(ctx, nodes, func(ctx context.Context, v *view, first int, nodes []string) error {
		r := pointReader{view: v}
		for i, node := range nodes {
			if err := cmp.Or(ctx.Err(), r.read(node, span, detail)); err != nil {
				return err
			}
			f(first+i, r.points)
		}
		return nil
	})
}

// pointReader reads one node after another in the same memory.
type pointReader struct {
	*view
	block         series
	hours, points []load.Point
}

func (r *pointReader) read(node string, span Span, detail Detail) error {
	r.hours, r.points = r.hours[:0], r.points[:0]
	for midnight := range span.within(r.extent).slots(0, day) {
		if err := r.readBlock(hourLevel, node, midnight); err != nil {
			return err
		}
		r.hours = r.block.within(span).appendLoads(r.hours)
	}
	stale, err := r.staleHours(node, loadGroup)
	if err != nil {
		return err
	}
	for _, start := range stale {
		at, stored := slices.BinarySearchFunc(r.hours, start, func(p load.Point, t int64) int { return cmp.Compare(p.Time, t) })
		if !stored && r.revisable(span).has(start) {
			r.hours = slices.Insert(r.hours, at, load.Point{Time: start})
		}
	}

	var warm int64
	for i := range r.hours {
		whole, n := &r.hours[i], len(r.points)
		plain := !whole.Unsteady && whole.Time >= warm && (n > 0 || whole.Observed == hour) && !detail.wants(whole.Time) && !slices.Contains(stale, whole.Time)
		if plain || whole.Time < r.kept.minutes {
			r.points = append(r.points, *whole)
		} else if err := r.appendMinutes(node, Span{whole.Time, whole.Time + hour}); err != nil {
			return err
		}
		for j := n; j < len(r.points); j++ {
			if r.points[j].Started {
				warm = r.points[j].Time + detail.WarmUp
			}
		}
	}
	return nil
}

func (r *pointReader) appendMinutes(node string, oneHour Span) (err error) {
	revised := false
	if r.heads[node].late {
		err = r.revise(node, loadGroup, nil, oneHour, func(rev revision) error {
			r.points, revised = rev.after[NodeLoad].appendLoads(r.points), true
			return nil
		})
	}
	if err != nil || revised {
		return err
	}
	// Revising would give the same, with far more garbage.
	err = r.readBlock(minuteLevel, node, oneHour.From)
	r.block.join(r.heads[node].minutes.within(oneHour))
	r.points = r.block.appendLoads(r.points)
	return err
}

// pointColumns are what asLoad needs of each level. Leaving the rest packed halves the time.
var pointColumns = func() map[level]frame.ColumnSet {
	service := columnsOf(requests, sum) | columnsOf(writes, sum) | columnsOf(serviceGeneration, highest) | columnsOf(disturbance, highest)
	sets := map[level]frame.ColumnSet{minuteLevel: service, hourLevel: service}
	for d := range int(load.Dimensions) {
		sets[minuteLevel] |= columnsOf(d, sum)
		sets[hourLevel] |= columnsOf(d, peakMinute)
	}
	return sets
}()

func (r *pointReader) readBlock(l level, node string, start int64) error {
	r.block = r.block[:0]
	return r.Get(rollupKey(l.table(loadGroup), node, start), func(data []byte) error {
		return r.eachPoint(data, NodeLoad, pointColumns[l], func(p *point) { r.block = append(r.block, *p) })
	})
}

func (s series) appendLoads(points []load.Point) []load.Point {
	for i := range s {
		points = append(points, s[i].asLoad())
	}
	return points
}

func (p *point) asLoad() load.Point {
	out := load.Point{Time: p.time}
	for d := range load.Dimensions {
		if c := &p.cells[d]; c[covered] > 0 {
			out.Load.Set(d, load.Ratio(c.peak()))
			out.Observed = max(out.Observed, c[covered])
		}
	}
	if millis := 1000 * float64(p.cells[requests][covered]); millis > 0 {
		out.Requests, out.Writes, out.HasRates = float64(p.cells[requests][sum])/millis, float64(p.cells[writes][sum])/millis, true
	}
	out.Generation, out.HasGeneration = p.cells[serviceGeneration][highest], p.cells[serviceGeneration][covered] > 0
	out.Unsteady, out.Started = p.cells[disturbance][covered] > 0, p.cells[disturbance][highest] == started
	return out
}
