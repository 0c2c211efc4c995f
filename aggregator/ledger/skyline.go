package ledger

import (
	"cmp"
	"slices"

	"github.com/fleetload/fleetload/aggregator/load"
	"github.com/fleetload/fleetload/shared/resource"
)

// Skyline is measured use in each quarter of an hour in which there was any, oldest first.
type Skyline []Level

// Level is the use in one quarter of an hour, summed over nodes.
type Level struct {
	Span                                // What was observed of the quarter.
	Mean                                Amounts
	PeakMemory, PeakNeed, PeakGPUMemory int64 // See Cell.
}

// Add adds what some workloads used in a node's hour, within a span.
func (s *Skyline) Add(h *Hour, span Span, claims func(workload string) bool) {
	// A workload has a life for each run of the agent, and those follow one another.
	var cells [HourMillis / QuarterMillis][]*Cell
	for l := range h.Lives {
		for c := range h.Lives[l].Cells {
			if cell := &h.Lives[l].Cells[c]; cell.Overlaps(span) && claims(h.Lives[l].Workload) {
				cells[cell.Quarter%HourMillis/QuarterMillis] = append(cells[cell.Quarter%HourMillis/QuarterMillis], cell)
			}
		}
	}
	for _, cells := range cells {
		if len(cells) > 0 {
			s.add(levelOf(cells))
		}
	}
}

func levelOf(cells []*Cell) Level {
	l := Level{Span: cells[0].Span}
	var sums Totals
	var millis [load.Dimensions]int64
	for _, c := range cells {
		mean := c.Mean()
		sums.Add(&mean, c.Millis)
		for d := range load.Dimensions {
			if mean.Known.Has(d) {
				millis[d] += c.Millis
			}
		}
		l.Span = Span{min(l.From, c.From), max(l.To, c.To)}
		l.PeakMemory, l.PeakNeed, l.PeakGPUMemory = max(l.PeakMemory, c.PeakMemory), max(l.PeakNeed, c.PeakNeed), max(l.PeakGPUMemory, c.PeakGPUMemory)
	}
	for d := range load.Dimensions {
		if millis[d] > 0 {
			l.Mean.Set(d, int64(sums.Standard[d].Float()/float64(millis[d])))
		}
	}
	return l
}

func (s *Skyline) add(more Level) {
	i, found := slices.BinarySearchFunc(*s, more.From, func(l Level, t int64) int { return cmp.Compare(l.From/QuarterMillis, t/QuarterMillis) })
	if !found {
		*s = slices.Insert(*s, i, more)
		return
	}
	l := &(*s)[i]
	l.Span = Span{min(l.From, more.From), max(l.To, more.To)}
	for d := range load.Dimensions {
		if more.Mean.Known.Has(d) {
			l.Mean.Set(d, resource.Sum(l.Mean.Standard[d], more.Mean.Standard[d]))
		}
	}
	l.PeakMemory, l.PeakNeed = resource.Sum(l.PeakMemory, more.PeakMemory), resource.Sum(l.PeakNeed, more.PeakNeed)
	l.PeakGPUMemory = resource.Sum(l.PeakGPUMemory, more.PeakGPUMemory)
}
