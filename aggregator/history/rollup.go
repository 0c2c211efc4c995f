package history

import (
	"maps"
	"slices"
	"sort"

	"github.com/fleetload/fleetload/aggregator/block"
	"github.com/fleetload/fleetload/shared/frame"
)

// cell is one measure over one minute or hour. Measure m's figures are stored
// in columns 4m to 4m+3.
type cell [figures]int64

const (
	sum        = iota // Of value × milliseconds.
	covered           // Milliseconds observed. If 0, the measure is unknown.
	highest           // The highest sample.
	peakMinute        // The highest minute's mean. Stored for hours only.
	figures
)

// columnsOf returns the columns that hold some figures of a measure, and its coverage.
func columnsOf(measure int, wanted ...int) (set frame.ColumnSet) {
	for _, figure := range append(wanted, covered) {
		set |= frame.Columns(frame.Column(measure*figures + figure))
	}
	return set
}

func (c *cell) peak() int64 {
	if c[peakMinute] > 0 || c[covered] == 0 {
		return c[peakMinute]
	}
	return c[sum] / c[covered]
}

// point is one part's cells for the minute or hour that starts at time.
type point struct {
	time  int64
	cells [maxMeasures]cell
}

// series is one part's points, in order of time.
type series []point

func (s series) search(time int64) int {
	return sort.Search(len(s), func(i int) bool { return s[i].time >= time })
}

// at returns the point for a time, adding it if need be.
func (s *series) at(time int64) *point {
	i := len(*s) - 1
	if i < 0 || (*s)[i].time != time {
		if i = s.search(time); i == len(*s) || (*s)[i].time != time {
			*s = slices.Insert(*s, i, point{time: time})
		}
	}
	return &(*s)[i]
}

func (s series) within(span Span) series { return s[s.search(span.From):s.search(span.To)] }

// add spreads a sample over the minutes that it covers.
func (s *series) add(span Span, sample *sample) {
	for start, overlap := range span.slots(0, minute) {
		p := s.at(start)
		for m := range sample {
			if v, c := sample[m], &p.cells[m]; v.count > 0 {
				c[sum] += v.value * overlap
				c[covered] += v.count * overlap
				c[highest] = max(c[highest], v.value)
			}
		}
	}
}

// join adds minutes that were built from other rows of the same node.
func (s *series) join(other series) {
	s.shift(other, 1)
	for i := range other {
		p := s.at(other[i].time)
		for m := range p.cells {
			p.cells[m][highest] = max(p.cells[m][highest], other[i].cells[m][highest])
		}
	}
}

// shift adds (sign 1) or takes away (sign -1) the sums and coverage of other.
func (s *series) shift(other series, sign int64) {
	for i := range other {
		p := s.at(other[i].time)
		for m := range p.cells {
			p.cells[m][sum] += sign * other[i].cells[m][sum]
			p.cells[m][covered] += sign * other[i].cells[m][covered]
		}
	}
}

// summary returns the hour that a series of minutes makes up.
func (s series) summary(start int64) point {
	p := point{time: start}
	for i := range s {
		for m := range p.cells {
			from, to := &s[i].cells[m], &p.cells[m]
			to[sum] += from[sum]
			to[covered] += from[covered]
			to[highest] = max(to[highest], from[highest])
			to[peakMinute] = max(to[peakMinute], from.peak())
		}
	}
	return p
}

// rollup is the series of several parts.
type rollup map[frame.Key]series

func (r rollup) within(span Span) rollup {
	cut := make(rollup, len(r))
	for key, s := range r {
		if s = s.within(span); len(s) > 0 {
			cut[key] = slices.Clip(s)
		}
	}
	return cut
}

// keepFuller takes from old every cell that covers more time than its own.
func (r rollup) keepFuller(old rollup) {
	for key, points := range old {
		s := r[key]
		for i := range points {
			p := s.at(points[i].time)
			for m, c := range points[i].cells {
				if c[covered] > p.cells[m][covered] {
					p.cells[m] = c
				}
			}
		}
		r[key] = s
	}
}

// encode returns the block for a span of points that are each width long.
func (r rollup) encode(span Span, width int64, encoding block.Encoding) []byte {
	stored := figures
	if width == minute {
		stored = peakMinute
	}
	keys := slices.SortedFunc(maps.Keys(r), frame.Key.Compare)
	rest, points := make([]series, len(keys)), 0
	for i, key := range keys {
		rest[i], points = r[key], points+len(r[key])
	}

	rows := make([]block.Row, 0, (span.To-span.From)/width)
	parts, values := make([]frame.Part, 0, points), make([]int64, 0, points*maxMeasures*stored)
	for start := range span.slots(0, width) {
		for i, key := range keys {
			if len(rest[i]) == 0 || rest[i][0].time != start {
				continue
			}
			part := frame.Part{Key: key, Offset: len(values)}
			for m := range rest[i][0].cells {
				if c := &rest[i][0].cells[m]; c[covered] != 0 {
					part.Columns |= (1<<stored - 1) << (m * figures)
					values = append(values, c[:stored]...)
				}
			}
			parts, rest[i] = append(parts, part), rest[i][1:]
		}
		if len(parts) > 0 {
			rows = append(rows, block.Row{ID: block.ID{Time: start}, Frame: frame.Frame{Parts: parts, Values: values}})
			parts, values = parts[len(parts):], values[len(values):]
		}
	}
	return block.Append(nil, rows, encoding)
}

// read sets the point's cells from a stored part.
func (p *point) read(r frame.Readings) {
	for column, value := range r.All() {
		if m := column / figures; m < maxMeasures {
			p.cells[m][column%figures] = value
		}
	}
}
