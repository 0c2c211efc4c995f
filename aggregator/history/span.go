package history

import (
	"iter"

	"github.com/fleetload/fleetload/aggregator/load"
)

// All times and lengths in this package are milliseconds, and days are UTC.
const (
	minute int64 = 60_000
	hour         = 60 * minute
	day          = 24 * hour
	// A row affects roll-ups no further than this from its own time: backwards
	// through the span it covers, and forwards as the next row's baseline.
	reach = load.ReachMillis
)

// Span is the time from From up to but not including To, in Unix milliseconds.
type Span struct{ From, To int64 }

func (s Span) empty() bool { return s.To <= s.From }

func (s Span) has(t int64) bool { return s.From <= t && t < s.To }

func (s Span) within(other Span) Span { return Span{max(s.From, other.From), min(s.To, other.To)} }

// widened returns the span that rows in s can affect, or be affected by.
func (s Span) widened() Span { return Span{s.From - reach, s.To + reach} }

func (s Span) including(t int64) Span {
	if s.empty() {
		return Span{t, t + 1}
	}
	return Span{min(s.From, t), max(s.To, t+1)}
}

// slots yields the start of each slot that the span touches, and its overlap
// with it. Slots have the given width, and one starts at origin.
func (s Span) slots(origin, width int64) iter.Seq2[int64, int64] {
	return func(yield func(start, overlap int64) bool) {
		if s.empty() {
			return
		}
		for start := origin + floor(s.From-origin, width); start < s.To; start += width {
			if !yield(start, min(s.To, start+width)-max(s.From, start)) {
				return
			}
		}
	}
}

// Grid is a span cut into steps, one of which starts at Origin. The first and last may be short.
type Grid struct {
	Span
	Origin, Step int64 // Origin is not after From.
}

// Grid cuts the span into steps from its start.
func (s Span) Grid(step int64) Grid { return Grid{s, s.From, step} }

// floor rounds a time that is not negative down to a multiple of width.
func floor(t, width int64) int64 { return t - t%width }

func ceil(t, width int64) int64 { return floor(t+width-1, width) }
