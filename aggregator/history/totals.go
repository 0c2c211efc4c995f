package history

import (
	"github.com/fleetload/fleetload/aggregator/load"
	"github.com/fleetload/fleetload/shared/frame"
)

// Figures are one measure over one step, in the measure's unit.
type Figures struct {
	Observed int64   // Milliseconds, summed over the nodes or devices. If 0, the rest is unknown.
	Mean     float64 // Over the time observed.
	Highest  float64 // The highest sample.
	Peak     float64 // The highest mean of a whole minute, if HasPeak.
	HasPeak  bool
}

// Bucket is one step of a query's span.
type Bucket struct {
	Span
	Figures []Figures // One for each measure.
}

// totals collects points and samples into the steps of a query.
type totals struct {
	Grid
	columns frame.ColumnSet // Those of a roll-up that the query needs.
	steps   [][maxMeasures]total
}

var (
	meanColumns = columnsOf(int(load.CPU), sum) | columnsOf(int(load.Memory), sum) | columnsOf(int(load.Disk), sum) |
		columnsOf(everyGPU, sum) | columnsOf(everyGPUMemory, sum)
	peakColumns = func() (set frame.ColumnSet) {
		for d := range int(load.Dimensions) {
			set |= columnsOf(d, sum, peakMinute)
		}
		return set
	}()
)

// total's sum is a float because a year of byte-milliseconds outgrows 63 bits.
type total struct {
	sum                    float64
	covered, highest, peak int64
	hasPeak                bool
}

func newTotals(g Grid, columns frame.ColumnSet) *totals {
	return &totals{Grid: g, columns: columns, steps: make([][maxMeasures]total, ceil(g.To-g.Origin, g.Step)/g.Step)}
}

func (t *totals) addPoint(p *point, sign int64) {
	step := &t.steps[(p.time-t.Origin)/t.Step]
	for m := range p.cells {
		if c, to := &p.cells[m], &step[m]; c[covered] != 0 {
			to.sum += float64(sign * c[sum])
			to.covered += sign * c[covered]
			to.highest, to.peak, to.hasPeak = max(to.highest, c[highest]), max(to.peak, c.peak()), true
		}
	}
}

// addColumn adds one column of sums or coverage.
func (t *totals) addColumn(c frame.Column, times, values []int64) {
	for i := 0; i < len(times); {
		step := (times[i] - t.Origin) / t.Step
		var all int64 // An hour's sum always fits.
		for end := t.Origin + (step+1)*t.Step; i < len(times) && times[i] < end; i++ {
			all += values[i]
		}
		if to := &t.steps[step][c/figures]; c%figures == sum {
			to.sum += float64(all)
		} else {
			to.covered += all
		}
	}
}

func (t *totals) addSeries(s series, sign int64) {
	for i := range s {
		t.addPoint(&s[i], sign)
	}
}

func (t *totals) addSample(covered Span, s *sample) {
	for start, overlap := range covered.slots(t.Origin, t.Step) {
		step := &t.steps[(start-t.Origin)/t.Step]
		for m := range s {
			if to := &step[m]; s[m].count > 0 {
				to.sum += float64(s[m].value * overlap)
				to.covered += s[m].count * overlap
				to.highest = max(to.highest, s[m].value)
			}
		}
	}
}

// addMeans adds another query's sums and coverage.
func (t *totals) addMeans(other *totals) {
	for i := range t.steps {
		for m := range t.steps[i] {
			t.steps[i][m].sum += other.steps[i][m].sum
			t.steps[i][m].covered += other.steps[i][m].covered
		}
	}
}

// asGroup turns the totals of many nodes into their joint load, in which every GPU counts.
func (t *totals) asGroup() *totals {
	for i := range t.steps {
		step := &t.steps[i]
		step[load.GPU], step[load.GPUMemory] = step[everyGPU], step[everyGPUMemory]
		for m := range step {
			step[m] = total{sum: step[m].sum, covered: step[m].covered}
		}
	}
	return t
}

func (t *totals) buckets(measures []Measure) []Bucket {
	buckets := make([]Bucket, len(t.steps))
	all := make([]Figures, len(t.steps)*len(measures))
	for i := range buckets {
		start := t.Origin + int64(i)*t.Step
		buckets[i] = Bucket{Span{start, start + t.Step}.within(t.Span), all[i*len(measures):][:len(measures)]}
		for m, measure := range measures {
			if from := t.steps[i][m]; from.covered > 0 {
				buckets[i].Figures[m] = Figures{
					Observed: from.covered,
					Mean:     measure.value(from.sum / float64(from.covered)),
					Highest:  measure.value(float64(from.highest)),
					Peak:     measure.value(float64(from.peak)),
					HasPeak:  from.hasPeak,
				}
			}
		}
	}
	return buckets
}
