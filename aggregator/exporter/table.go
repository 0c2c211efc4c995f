package exporter

import (
	"bufio"
	"maps"
	"slices"
	"time"

	"github.com/fleetload/fleetload/aggregator/load"
	"github.com/fleetload/fleetload/shared/resource"
)

// table writes metrics about the rows of an answer. One whose name ends in _total is a counter.
type table[Row any] struct {
	w      *bufio.Writer
	prefix string
	rows   []Row
	keys   []labels // They tell each row from the others.
}

// newTable calls key for each row in turn.
func newTable[Row any](w *bufio.Writer, prefix string, rows []Row, key func(*Row) labels) table[Row] {
	t := table[Row]{w, prefix, rows, make([]labels, len(rows))}
	for i := range rows {
		t.keys[i] = key(&rows[i])
	}
	return t
}

// adder adds a series for a row, with labels beyond the row's key.
type adder func(more labels, value float64)

// several writes a metric with any number of series for each row.
func (t table[Row]) several(name, help string, series func(*Row, adder)) {
	var key labels
	f := family{w: t.w, name: t.prefix + name, help: help}
	add := func(more labels, value float64) { f.add(key, more, value) }
	for i := range t.rows {
		key = t.keys[i]
		series(&t.rows[i], add)
	}
}

// one writes a metric with one series for each row whose value is known.
func (t table[Row]) one(name, help string, value func(*Row) float64) {
	t.several(name, help, func(row *Row, add adder) { add("", value(row)) })
}

// info writes a metric that is always 1, for the sake of its labels.
func (t table[Row]) info(name, help string, facts func(*Row) labels) {
	t.several(name, help, func(row *Row, add adder) { add(facts(row), 1) })
}

// load writes a metric with a series for each dimension that is known.
func (t table[Row]) load(name, help string, of func(*Row) load.Load) {
	resourceLabel := resourceLabels()
	t.several(name+"_ratio", help, func(row *Row, add adder) {
		l := of(row)
		for d := range load.Dimensions {
			if ratio, ok := l.Get(d); ok {
				add(resourceLabel(d.Resource()), ratio)
			}
		}
	})
}

// amounts writes two metrics, because each may have only one unit.
func (t table[Row]) amounts(name, help string, of func(*Row) resource.Vector) {
	var names []resource.Name
	resourceLabel := resourceLabels()
	series := func(inBytes bool) func(*Row, adder) {
		return func(row *Row, add adder) {
			v := of(row)
			names = slices.AppendSeq(names[:0], maps.Keys(v))
			slices.Sort(names)
			for _, r := range names {
				if r.InBytes() == inBytes {
					add(resourceLabel(r), float64(v[r])/float64(r.Unit()))
				}
			}
		}
	}
	t.several(name+"_units", help+", in cores or devices.", series(false))
	t.several(name+"_bytes", help+", in bytes.", series(true))
}

// resourceLabels makes each label once, since every node has the same few.
func resourceLabels() func(resource.Name) labels {
	made := map[resource.Name]labels{}
	return func(name resource.Name) labels {
		if made[name] == "" {
			made[name] = label("resource", name)
		}
		return made[name]
	}
}

func optional[T int | int64 | float64](v *T) float64 {
	if v == nil {
		return unknown
	}
	return float64(*v)
}

func flag(set bool) float64 {
	if set {
		return 1
	}
	return 0
}

func timestamp(t time.Time) float64 {
	if t.IsZero() {
		return unknown
	}
	return float64(t.UnixMilli()) / 1000
}
