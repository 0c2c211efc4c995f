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
	hours, points []load.Point
}

func (r *pointReader) read(node string, span Span, detail Detail) error {
	r.hours, r.points = r.hours[:0], r.points[:0]
	for midnight := range span.within(r.extent).slots(0, day) {
		if err := r.appendStored(&r.hours, hourLevel, node, midnight); err != nil {
			return err
		}
	}
	revised := map[int64]series{}
	err := r.revise(node, loadGroup, nil, r.revisable(span), func(rev revision) error {
		revised[rev.hour] = rev.after[NodeLoad]
		at, stored := slices.BinarySearchFunc(r.hours, rev.hour, func(p load.Point, t int64) int { return cmp.Compare(p.Time, t) })
		if !stored {
			r.hours = slices.Insert(r.hours, at, load.Point{Time: rev.hour})
		}
		return nil
	})

	var warm int64
	for i := 0; i < len(r.hours) && err == nil; i++ {
		whole := &r.hours[i]
		if !span.has(whole.Time) {
			continue
		}
		n := len(r.points)
		plain := !whole.Unsteady && whole.Time >= warm && whole.Time+hour <= detail.Since && (n > 0 || whole.Observed == hour) &&
			(whole.Time+hour <= detail.Around || whole.Time >= detail.Around+detail.WarmUp)
		if minutes, ok := revised[whole.Time]; ok {
			for j := range minutes {
				r.points = append(r.points, minutes[j].asLoad())
			}
		} else if plain || whole.Time < r.kept.minutes {
			r.points = append(r.points, *whole)
		} else {
			err = r.appendStored(&r.points, minuteLevel, node, whole.Time)
		}
		for j := n; j < len(r.points); j++ {
			if r.points[j].Started {
				warm = r.points[j].Time + detail.WarmUp
			}
		}
	}
	return err
}

// pointColumns are what asLoad needs of each level. Leaving the rest packed halves the time.
var pointColumns = func() map[level]frame.ColumnSet {
	columns := func(measure int, figures ...int) (set frame.ColumnSet) {
		for _, figure := range append(figures, covered) {
			set |= frame.Columns(frame.Column(measure*len(cell{}) + figure))
		}
		return set
	}
	service := columns(requests, sum) | columns(writes, sum) | columns(serviceGeneration, highest) | columns(disturbance, highest)
	sets := map[level]frame.ColumnSet{minuteLevel: service, hourLevel: service}
	for d := range int(load.Dimensions) {
		sets[minuteLevel] |= columns(d, sum)
		sets[hourLevel] |= columns(d, peakMinute)
	}
	return sets
}()

func (r *pointReader) appendStored(points *[]load.Point, l level, node string, start int64) error {
	return r.Get(rollupKey(l.table(loadGroup), node, start), func(data []byte) error {
		rows, err := r.decoder.Decode(data, func(frame.Kind, []byte) frame.ColumnSet { return pointColumns[l] })
		for i := range rows {
			p := point{time: rows[i].Time}
			for part := range rows[i].Parts {
				p.read(rows[i].At(part))
			}
			*points = append(*points, p.asLoad())
		}
		return err
	})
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
