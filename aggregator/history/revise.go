package history

import (
	"maps"
	"slices"

	"github.com/fleetload/fleetload/aggregator/store"
	"github.com/fleetload/fleetload/shared/frame"
)

// revision is an hour whose stored minutes do not yet reflect all its rows.
// Flushes and merges write revisions, and until then queries lay them over
// what is stored, so all three give the same figures.
type revision struct {
	hour          int64
	before, after rollup
}

func (r revision) span() Span { return Span{r.hour, r.hour + hour} }

// maxRunHours bounds how many hours are worked out from one pass over the rows.
const maxRunHours = 6

// revise calls f, in order, with each revision due to a node's group within a span.
func (v *view) revise(node string, g group, only *frame.Key, span Span, f func(revision) error) error {
	hours, err := v.staleHours(node, g)
	if err != nil {
		return err
	}
	hours = slices.DeleteFunc(hours, func(start int64) bool { return span.within(Span{start, start + hour}).empty() })

	hd := v.heads[node]
	var fresh rollup
	var freshTo int64
	for i, start := range hours {
		r := revision{hour: start}
		if r.before, err = v.stored(g.minutes, node, start, only); err != nil {
			return err
		}
		if g == loadGroup && !hd.late {
			stored, added := r.before[NodeLoad], hd.minutes.within(r.span())
			minutes := append(make(series, 0, len(stored)+len(added)), stored...)
			minutes.join(added)
			r.after = rollup{NodeLoad: minutes}
		} else {
			if start >= freshTo {
				freshTo = runEnd(hours[i:])
				if fresh, err = v.rollUp(node, g, only, Span{start, freshTo}); err != nil {
					return err
				}
			}
			if r.after = fresh.within(r.span()); start-reach < v.kept.raw {
				r.after.keepFuller(r.before) // The rows behind it may have expired.
			}
		}
		if err := f(r); err != nil {
			return err
		}
	}
	return nil
}

// runEnd returns the end of the consecutive hours at the start of a list.
func runEnd(hours []int64) int64 {
	n := 1
	for n < min(len(hours), maxRunHours) && hours[n] == hours[n-1]+hour {
		n++
	}
	return hours[n-1] + hour
}

// staleHours returns the hours that rows not yet rolled up into a group may affect.
func (v *view) staleHours(node string, g group) ([]int64, error) {
	hd, stale := v.heads[node], map[int64]bool{}
	mark := func(s Span) {
		for start := range s.slots(0, hour) {
			stale[start] = true
		}
	}
	if g == loadGroup && !hd.late {
		for i := range hd.minutes {
			stale[floor(hd.minutes[i].time, hour)] = true
		}
	} else {
		for _, row := range hd.rows {
			mark(Span{row.Time, row.Time + 1}.widened())
		}
	}
	if g == detailGroup {
		for _, generation := range v.generations {
			err := v.Scan(nodePrefix(store.ShortBlocks, uint32(generation), node), nil, func(key, _ []byte) error {
				mark(extentOf(key).widened())
				return nil
			})
			if err != nil {
				return nil, err
			}
		}
	}
	return slices.Sorted(maps.Keys(stale)), nil
}

// rollUp works out a span's minutes from its rows.
func (v *view) rollUp(node string, g group, only *frame.Key, span Span) (rollup, error) {
	r := rollup{}
	err := v.samples(node, g, only, span, func(covered Span, key frame.Key, s *sample) {
		minutes := r[key]
		minutes.add(covered, s)
		r[key] = minutes
	})
	return r, err
}

// reviser writes one node's revisions: each hour's minutes, and its summary in its day's block.
type reviser struct {
	*view
	batch *store.Batch
	node  string
	group group
	fleet *fleetChange // Told of changes in load. Nil for detail.

	midnight int64
	hours    rollup // The open day's block, or nil.
}

func (w *reviser) write(r revision) (err error) {
	if len(r.after) == 0 {
		return nil
	}
	w.batch.Set(rollupKey(w.group.minutes, w.node, r.hour), r.after.encode(r.span(), minute, w.group.encoding))

	if midnight := floor(r.hour, day); w.hours == nil || midnight != w.midnight {
		w.finish()
		w.midnight = midnight
		if w.hours, err = w.stored(w.group.hours, w.node, midnight, nil); err != nil {
			return err
		}
	}
	was, is := w.hours.within(r.span()), make(rollup, len(r.after))
	for key, minutes := range r.after {
		is[key] = series{minutes.summary(r.hour)}
	}
	if r.hour < w.kept.minutes {
		is.keepFuller(was) // The minutes behind it may have expired.
	}
	if w.fleet != nil {
		w.fleet.minutes.replace(r.before, r.after)
		w.fleet.hours.replace(was, is)
	}
	for key, summary := range is {
		s := w.hours[key]
		*s.at(r.hour) = summary[0]
		w.hours[key] = s
	}
	return nil
}

// finish writes the open day's block.
func (w *reviser) finish() {
	if w.hours != nil {
		data := w.hours.encode(Span{w.midnight, w.midnight + day}, hour, w.group.encoding)
		w.batch.Set(rollupKey(w.group.hours, w.node, w.midnight), data)
	}
}

// fleetChange is what revisions add to the sum of all nodes' load. Keeping that
// sum makes the fleet's history cost no more than one node's.
type fleetChange struct{ minutes, hours series }

func (s *series) replace(before, after rollup) {
	s.shift(after[NodeLoad], 1)
	s.shift(before[NodeLoad], -1)
}

func (c *fleetChange) write(v *view, batch *store.Batch) error {
	for _, l := range []struct {
		level
		change series
	}{{minuteLevel, c.minutes}, {hourLevel, c.hours}} {
		table := l.table(loadGroup)
		for rest := l.change; len(rest) > 0; {
			start := floor(rest[0].time, l.block)
			span := Span{start, start + l.block}
			stored, err := v.stored(table, fleetNode, start, nil)
			if err != nil {
				return err
			}
			total := stored[NodeLoad]
			total.shift(rest.within(span), 1)
			batch.Set(rollupKey(table, fleetNode, start), rollup{NodeLoad: total}.encode(span, l.width, loadGroup.encoding))
			rest = rest[rest.search(span.To):]
		}
	}
	return nil
}
