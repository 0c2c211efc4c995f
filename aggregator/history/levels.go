package history

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"github.com/fleetload/fleetload/aggregator/store"
	"github.com/fleetload/fleetload/shared/frame"
)

// level is a resolution of history: how long a point is, and how long a block of them.
type level struct{ width, block int64 }

var (
	rawLevel    = level{1, 0}
	minuteLevel = level{minute, hour}
	hourLevel   = level{hour, day}
)

func (l level) table(g group) store.Table {
	if l == hourLevel {
		return g.hours
	}
	return g.minutes
}

// piece is a part of a query's span, and the level to read it from.
type piece struct {
	level
	Span
}

// ErrExpired marks a query that needs a level which is no longer kept.
var ErrExpired = errors.New("that detail has expired")

// plan cuts a span into pieces that are each read from the coarsest level whose
// points lie wholly within one step.
func plan(g Grid, kept horizons) ([]piece, error) {
	pieces := cut(g.Span, g.Step, g.Origin, []level{hourLevel, minuteLevel})
	for _, p := range pieces {
		switch {
		case p.level == minuteLevel && p.From < kept.minutes:
			return nil, expired("minutes", kept.minutes, "hours")
		case p.level == rawLevel && p.From < kept.raw:
			return nil, expired("single snapshots", kept.raw, "minutes")
		}
	}
	return pieces, nil
}

func expired(what string, horizon int64, coarser string) error {
	return fmt.Errorf("%w: %s are kept from %s; for earlier times give the period and the step in whole %s",
		ErrExpired, what, time.UnixMilli(horizon).UTC().Format(time.DateOnly), coarser)
}

func cut(span Span, step, origin int64, levels []level) []piece {
	if span.empty() {
		return nil
	}
	if len(levels) == 0 {
		return []piece{{rawLevel, span}}
	}
	l, finer := levels[0], levels[1:]
	middle := Span{ceil(span.From, l.width), floor(span.To, l.width)}
	oneStep := span.To-origin <= step
	if middle.empty() || !oneStep && (step%l.width != 0 || origin%l.width != 0) {
		return cut(span, step, origin, finer)
	}
	pieces := append(cut(Span{span.From, middle.From}, step, origin, finer), piece{l, middle})
	return append(pieces, cut(Span{middle.To, span.To}, step, origin, finer)...)
}

// read adds one part of one node to totals, piece by piece.
func (v *view) read(node string, part frame.Key, pieces []piece, t *totals) error {
	g := groupOf(part)
	revised := map[int64]series{}
	err := v.revise(node, g, &part, v.revisable(t.Span), func(r revision) error {
		revised[r.hour] = r.after[part]
		return nil
	})
	for _, p := range pieces {
		if err != nil {
			break
		}
		if p.level == rawLevel {
			err = v.samples(node, g, &part, p.Span, func(covered Span, _ frame.Key, s *sample) { t.addSample(covered, s) })
			continue
		}
		for _, minutes := range revised {
			t.addSeries(minutes.within(p.Span), 1)
		}
		err = v.readStored(node, part, p, revised, t)
	}
	return err
}

// revisable returns the part of a span in which a query lays revisions over what
// is stored. Where minutes have expired, the stored hour knows more than they do.
func (v *view) revisable(span Span) Span { return Span{max(span.From, v.kept.minutes), span.To} }

// readStored adds the stored points of a piece, except those in revised hours.
func (v *view) readStored(node string, part frame.Key, p piece, revised map[int64]series, t *totals) error {
	return v.eachBlock(p.table(groupOf(part)), node, p, func(start int64, data []byte) error {
		switch _, isRevised := revised[start]; {
		case p.level == minuteLevel && isRevised:
			return nil
		case p.level == minuteLevel && t.columns == meanColumns && p.has(start) && start+hour <= p.To:
			// A pool's means take millions of minutes, so these are never made into points.
			return v.decoder.Columns(data, onePart(part, t.columns), t.addColumn)
		default:
			return v.eachPoint(data, part, t.columns, func(pt *point) {
				if _, isRevised := revised[pt.time]; !isRevised && p.has(pt.time) {
					t.addPoint(pt, 1)
				}
			})
		}
	})
}

// eachBlock calls f, in order, with each of a node's roll-up blocks that a piece touches.
func (v *view) eachBlock(t store.Table, node string, p piece, f func(start int64, data []byte) error) (err error) {
	const getsPerScan = 8 // A scan has to start in every level of the database.
	for midnight, overlap := range p.within(v.extent).slots(0, day) {
		oneDay := p.within(v.extent).within(Span{midnight, midnight + day})
		if overlap > getsPerScan*p.block {
			err = v.Scan(nodePrefix(t, dayOf(midnight), node), rollupKey(t, node, floor(oneDay.From, p.block)), func(key, data []byte) error {
				if start := midnight + int64(be.Uint32(key[len(key)-4:])); start < oneDay.To {
					return f(start, data)
				}
				return nil
			})
		} else {
			for start := range oneDay.slots(0, p.block) {
				err = cmp.Or(err, v.Get(rollupKey(t, node, start), func(data []byte) error { return f(start, data) }))
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}
