package sizing

import (
	"maps"
	"slices"
	"time"

	"github.com/fleetload/fleetload/aggregator/load"
)

const (
	minute = int64(time.Minute / time.Millisecond)
	hour   = 60 * minute
	// Traffic is followed at least this far back, to learn how fast it can grow.
	trafficMemory = 4 * 24 * hour
	// Up to this window, traffic within it is followed by the minute.
	fineWindow = 6 * hour
)

// Watch says which of a pool's points count, and at what resolution.
type Watch struct {
	Earliest int64 // Nothing before this matters.
	From     int64 // Peaks count from here.
	Fine     int64 // From here on, points must be of single minutes.
	Changed  int64 // And through the warm-up from here.
	Now      int64
	WarmUp   int64 // Milliseconds.

	trafficFrom, fineTraffic int64
	generation               int64
	warmsUp, unfiltered      bool
}

// Watch returns what to look at now: the window, or the time since the pool last changed.
func (p *Pool) Watch(events Events, now int64) Watch {
	window := events.window(p.Policy).Milliseconds()
	w := Watch{From: now - window, Now: now, WarmUp: p.WarmUp.Milliseconds(), fineTraffic: now + hour}
	if w.Fine = now - now%hour; window <= fineWindow {
		w.Fine = w.From - w.From%hour
		w.fineTraffic = w.Fine
	}
	w.Earliest, w.trafficFrom = min(w.From-w.WarmUp, now-trafficMemory), w.From
	// Where no service moves load between nodes, every minute is as good as another.
	if w.unfiltered = p.Kind == Batch || p.Kind == Unrelated; len(events) > 0 && !w.unfiltered {
		last := &events[len(events)-1]
		w.Changed, w.generation, w.warmsUp = last.Started.UnixMilli(), last.Generation, !last.First
		w.From = max(w.From, w.Changed)
	}
	return w
}

// Measurement collects what the nodes of one pool showed. It is for one goroutine.
type Measurement struct {
	Watch
	peak, peakTime    load.Mean
	nodes, measured   int
	points, discarded int
	observed          [load.Dimensions][]int64 // Milliseconds, for each node.
	traffic           map[int64]rates
}

// Measure starts a measurement.
func (w Watch) Measure() *Measurement { return &Measurement{Watch: w, traffic: map[int64]rates{}} }

// Add counts a node of the pool, given its points in order of time.
func (m *Measurement) Add(points []load.Point) {
	m.AddTraffic(points)
	var peak, peakTime load.Load
	var observed [load.Dimensions]int64
	var warm int64
	changed := m.warmsUp
	for i := range points {
		p := &points[i]
		old := p.HasGeneration && p.Generation < m.generation
		if first := changed && !old && p.Time >= m.Changed; first || p.Started {
			warm, changed = p.Time+m.WarmUp, changed && !first
		}
		if p.Time < m.From || p.Load == (load.Load{}) {
			continue
		}
		if !m.unfiltered && (old || p.Unsteady || p.Time < warm) {
			m.discarded++
			continue
		}
		m.points++
		for d := range load.Dimensions {
			ratio, known := p.Load.Get(d)
			if !known {
				continue
			}
			observed[d] += max(p.Observed, 1)
			if highest, _ := peak.Get(d); ratio >= highest {
				peak.Set(d, ratio)
				peakTime.Set(d, float64(p.Time))
			}
		}
	}
	m.peak.Add(peak)
	m.peakTime.Add(peakTime)
	if m.nodes++; peak != (load.Load{}) {
		m.measured++
	}
	for d := range observed {
		m.observed[d] = append(m.observed[d], observed[d])
	}
}

// AddTraffic counts the traffic alone, of a node that has left.
func (m *Measurement) AddTraffic(points []load.Point) {
	var sum rates
	var start int64
	var weight float64
	flush := func() {
		if weight > 0 {
			m.traffic[start] = m.traffic[start].plus(1/weight, sum)
		}
	}
	for i := range points {
		p := &points[i]
		if !p.HasRates || p.Time < m.Earliest {
			continue
		}
		slot := p.Time - p.Time%hour
		if p.Time >= m.fineTraffic {
			slot = p.Time - p.Time%minute
		}
		if slot != start {
			flush()
			start, sum, weight = slot, rates{}, 0
		}
		sum, weight = sum.plus(float64(p.Observed), rates{p.Requests, p.Writes}), weight+float64(p.Observed)
	}
	flush()
}

func (m *Measurement) series() []trafficPoint {
	series := make([]trafficPoint, 0, len(m.traffic))
	for _, at := range slices.Sorted(maps.Keys(m.traffic)) {
		series = append(series, trafficPoint{at, m.traffic[at]})
	}
	return series
}

// history returns for how long a dimension was observed on nine nodes in ten,
// or 0 if some node never showed it.
func (m *Measurement) history(d load.Dimension) time.Duration {
	observed := slices.Sorted(slices.Values(m.observed[d]))
	if len(observed) == 0 || observed[0] == 0 {
		return 0
	}
	return time.Duration(observed[len(observed)/10]) * time.Millisecond
}

func (m *Measurement) longestHistory() (longest time.Duration) {
	for d := range load.Dimensions {
		longest = max(longest, m.history(d))
	}
	return longest
}

func (m *Measurement) pointsPerNode() float64 { return float64(m.points) / float64(max(m.nodes, 1)) }
