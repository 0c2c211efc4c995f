package ledger

import (
	"math"
	"math/bits"
)

// Lengths of time.
const (
	QuarterMillis = 15 * 60_000
	HourMillis    = 4 * QuarterMillis
	DayMillis     = 24 * HourMillis
)

// Open is the end of what has not ended.
const Open = math.MaxInt64

// Span is a time, without its end.
type Span struct{ From, To int64 }

// Always is all time.
var Always = Span{0, Open}

// Len is 0 for an empty span.
func (s Span) Len() int64 { return max(s.To-s.From, 0) }

// Cut returns the part of s that is within other.
func (s Span) Cut(other Span) Span { return Span{max(s.From, other.From), min(s.To, other.To)} }

// Overlaps reports whether the spans have a moment in common.
func (s Span) Overlaps(other Span) bool { return s.Cut(other).Len() > 0 }

// Has reports whether a moment is within s.
func (s Span) Has(t int64) bool { return s.From <= t && t < s.To }

// Touches is Overlaps, taking an empty s for the moment at which it starts.
func (s Span) Touches(period Span) bool { return s.Overlaps(period) || period.Has(s.From) }

// Widen returns s with a margin on both sides.
func (s Span) Widen(margin int64) Span {
	return Span{max(s.From-margin, 0), min(s.To, Open-margin) + margin}
}

// Around returns the span of a length, counted from 1970, that holds a moment.
func Around(t, length int64) Span { return Span{t - t%length, t - t%length + length} }

// share returns amount × part ÷ whole, for a part that is no more than the whole.
func share(amount, part, whole int64) int64 {
	if part >= whole {
		return amount
	}
	hi, lo := bits.Mul64(uint64(amount), uint64(part))
	quotient, _ := bits.Div64(hi, lo, uint64(whole))
	return int64(quotient)
}
