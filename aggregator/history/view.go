package history

import (
	"bytes"
	"cmp"
	"slices"

	"github.com/fleetload/fleetload/aggregator/block"
	"github.com/fleetload/fleetload/aggregator/load"
	"github.com/fleetload/fleetload/aggregator/store"
	"github.com/fleetload/fleetload/shared/frame"
)

// view is one moment of the history of some nodes, on disk and in memory. It is
// for one goroutine, and must be closed.
type view struct {
	*store.Reader
	heads       map[string]head
	generations []generation
	extent      Span
	kept        horizons
	decoder     block.Decoder // For roll-ups, which are copied out at once.
}

func (h *History) view(nodes ...string) *view {
	h.mu.RLock()
	defer h.mu.RUnlock()
	v := &view{
		Reader:      h.store.Read(),
		heads:       make(map[string]head, len(nodes)),
		generations: slices.Clone(h.generations),
		extent:      h.extent.widened(),
		kept:        h.horizons(),
	}
	for _, node := range nodes {
		if hd := h.heads[node]; hd != nil {
			frozen := *hd
			frozen.minutes = slices.Clone(hd.minutes)
			v.heads[node] = frozen
		}
	}
	return v
}

// rawBlock is a short or long block that has not been decoded.
type rawBlock struct {
	Span
	key, data []byte
}

func (v *view) rawBlocks(prefix []byte, span Span, blocks []rawBlock) ([]rawBlock, error) {
	err := v.Scan(prefix, nil, func(key, data []byte) error {
		if extent := extentOf(key); !extent.within(span).empty() {
			blocks = append(blocks, rawBlock{extent, bytes.Clone(key), bytes.Clone(data)})
		}
		return nil
	})
	return blocks, err
}

func (v *view) shortBlocks(node string, generations []generation, span Span) (blocks []rawBlock, err error) {
	for _, g := range generations {
		if blocks, err = v.rawBlocks(nodePrefix(store.ShortBlocks, uint32(g), node), span, blocks); err != nil {
			return nil, err
		}
	}
	return blocks, nil
}

func (v *view) longBlocks(node string, span Span) (blocks []rawBlock, err error) {
	for midnight := range span.within(v.extent).slots(0, day) {
		if blocks, err = v.rawBlocks(nodePrefix(store.LongBlocks, dayOf(midnight), node), span, blocks); err != nil {
			return nil, err
		}
	}
	return blocks, nil
}

func byStart(a, b rawBlock) int { return cmp.Compare(a.From, b.From) }

// distinct sorts rows and removes repeats.
func distinct(rows []block.Row) []block.Row {
	slices.SortFunc(rows, func(a, b block.Row) int { return a.Compare(b.ID) })
	return slices.CompactFunc(rows, func(a, b block.Row) bool { return a.Run == b.Run && a.Seq == b.Seq })
}

// rows calls f with each of a node's rows in a span, once and in order. It
// decodes a block only when its turn comes.
func (v *view) rows(node string, span Span, want block.Selector, f func(block.Row) error) error {
	long, err := v.longBlocks(node, span)
	if err != nil {
		return err
	}
	short, err := v.shortBlocks(node, v.generations, span)
	if err != nil {
		return err
	}
	blocks := slices.Concat(long, short)
	slices.SortFunc(blocks, byStart)

	var waiting []block.Row
	release := func(before int64) (err error) {
		waiting = distinct(waiting)
		n := 0
		for ; err == nil && n < len(waiting) && waiting[n].Time < before; n++ {
			if span.has(waiting[n].Time) {
				err = f(waiting[n])
			}
		}
		waiting = slices.Delete(waiting, 0, n)
		return err
	}
	waiting = append(waiting, v.heads[node].rows...)
	for _, b := range blocks {
		if err := release(b.From); err != nil {
			return err
		}
		rows, err := block.Decode(b.data, want)
		if err != nil {
			return err
		}
		waiting = append(waiting, rows...)
	}
	return release(span.To)
}

// steps calls f for every row that lies in a span or speaks for some of it,
// with the row's time and the part of the span that it covers.
func (v *view) steps(node string, g group, only *frame.Key, span Span, f func(time int64, covered Span, step load.Step) error) error {
	var previous block.Row
	return v.rows(node, span.widened(), g.selector(only), func(row block.Row) error {
		before := previous
		if previous = row; row.Time < span.From {
			return nil
		}
		if g == detailGroup && row.Run != before.Run {
			before.Frame = frame.Frame{} // A user's counters depend on what the agent has seen nested in them.
		}
		step, covered := stepTo(before, row)
		if covered = covered.within(span); covered.empty() && !span.has(row.Time) {
			return nil
		}
		return f(row.Time, covered, step)
	})
}

// samples calls f with the samples that cover a span.
func (v *view) samples(node string, g group, only *frame.Key, span Span, f func(Span, frame.Key, *sample)) error {
	return v.steps(node, g, only, span, func(_ int64, covered Span, step load.Step) error {
		g.measure(step, only, func(key frame.Key, s *sample) { f(covered, key, s) })
		return nil
	})
}

// eachPoint calls f, which must not keep it, with each point in a roll-up block, filled in from some columns of one part.
func (v *view) eachPoint(data []byte, part frame.Key, columns frame.ColumnSet, f func(*point)) error {
	rows, err := v.decoder.Decode(data, onePart(part, columns))
	var p point
	for i := range rows {
		if p = (point{time: rows[i].Time}); len(rows[i].Parts) > 0 {
			p.read(rows[i].At(0))
		}
		f(&p)
	}
	return err
}

func onePart(part frame.Key, columns frame.ColumnSet) block.Selector {
	return func(kind frame.Kind, id []byte) frame.ColumnSet {
		if part.Kind == kind && part.ID == string(id) {
			return columns
		}
		return 0
	}
}

// stored returns the roll-up block that starts at a time.
func (v *view) stored(t store.Table, node string, start int64, only *frame.Key) (rollup, error) {
	var want block.Selector
	if only != nil {
		want = onePart(*only, frame.AllColumns)
	}
	r := rollup{}
	return r, v.Get(rollupKey(t, node, start), func(data []byte) error {
		rows, err := v.decoder.Decode(data, want)
		for n, row := range rows {
			for i, part := range row.Parts {
				s := r[part.Key]
				if s == nil && part.Key == NodeLoad {
					s = make(series, 0, len(rows)-n+1) // It is in every row, and an hour may be added.
				}
				s.at(row.Time).read(row.At(i))
				r[part.Key] = s
			}
		}
		return err
	})
}
