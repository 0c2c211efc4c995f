// Package block stores one node's rows over a stretch of time, column by column.
//
// A round trip is exact: every row comes back, in order, with the same columns
// known and the same values, whatever they are. Only parts that know nothing
// are dropped. The same rows give the same bytes on every platform.
//
// Decoding never panics, and makes room for rows only once the outline of the
// whole block has proved sound and within [MaxRows] and [MaxValues]. Series
// that are not selected are skipped unread. Blocks carry no checksum, so damage
// that leaves the outline intact can yield wrong values.
//
// The bytes are described in docs/blocks.md.
package block

import (
	"cmp"
	"errors"

	"github.com/fleetload/fleetload/shared/frame"
)

// formatVersion is the first byte of every block.
const formatVersion = 1

// The most that one block can hold.
const (
	MaxRows   = 1 << 20
	MaxValues = 1 << 27
)

var (
	// ErrCorrupt means that the bytes are not a block.
	ErrCorrupt = errors.New("corrupt block")
	// ErrNewerFormat means that a later release wrote the block.
	ErrNewerFormat = errors.New("block is in a newer format")
)

// ID identifies and orders the rows of one node.
type ID struct {
	Time     int64  // Unix milliseconds.
	Run, Seq uint64 // The agent's run and its count of rows. Zero in roll-ups.
}

// Compare orders ids by time, then run, then sequence number.
func (id ID) Compare(other ID) int {
	return cmp.Or(cmp.Compare(id.Time, other.Time), cmp.Compare(id.Run, other.Run), cmp.Compare(id.Seq, other.Seq))
}

// Row holds the readings of one moment.
type Row struct {
	ID
	frame.Frame
}

// Encoding trades the speed of a block against its size.
type Encoding uint8

const (
	// Fast suits blocks that are short-lived, often rewritten or often scanned.
	Fast Encoding = iota
	// Packed takes the fewest bytes, for blocks that are written once and kept.
	Packed
)

// Selector says which columns of a part are wanted. It must not keep or
// change id. A nil Selector wants everything.
type Selector func(kind frame.Kind, id []byte) frame.ColumnSet

// span is a run of rows, from start up to end, in which a part knows the same columns.
type span struct {
	start, end int
	columns    frame.ColumnSet
}

func (s span) len() int { return s.end - s.start }

// extend adds next to spans, joining it to the last if it only continues that.
// Spans before index own belong to other parts.
func extend(spans []span, own int, next span) []span {
	if last := len(spans) - 1; last >= own && spans[last].end == next.start && spans[last].columns == next.columns {
		spans[last].end = next.end
		return spans
	}
	return append(spans, next)
}

// resize returns a slice of n elements with arbitrary contents, in s if it fits.
func resize[T any](s []T, n int) []T {
	if n > cap(s) {
		return make([]T, n, n+n/8)
	}
	return s[:n]
}
