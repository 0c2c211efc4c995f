// Package frame is the shape of everything that fleetload measures at one
// moment: a sorted list of parts, each with whole numbers in numbered columns.
//
// A column that is not set is unknown, which is different from zero. Frames
// are immutable once built, so those with the same parts share one list.
package frame

import (
	"cmp"
	"iter"
	"slices"
	"strings"
)

// Kind says what sort of thing a part is, and so what its columns mean.
type Kind uint8

// Key identifies a part within its node.
type Key struct {
	Kind Kind
	ID   string
}

// Compare orders keys by kind, then id.
func (k Key) Compare(other Key) int {
	if k.Kind != other.Kind {
		return cmp.Compare(k.Kind, other.Kind)
	}
	return strings.Compare(k.ID, other.ID)
}

// Part locates one thing's readings in a frame.
type Part struct {
	Key
	Columns ColumnSet
	Offset  int // Of its first value in Frame.Values.
}

// Frame holds the readings of one moment.
type Frame struct {
	Parts  []Part  // Sorted by key, each key once.
	Values []int64 // Part by part, in column order.
}

// Append adds a part, whose key must sort after all those before it.
func (f *Frame) Append(key Key, r Readings) {
	f.Parts = append(f.Parts, Part{Key: key, Columns: r.columns, Offset: len(f.Values)})
	f.Values = append(f.Values, r.values...)
}

// At returns the readings of the i'th part.
func (f Frame) At(i int) Readings {
	p := &f.Parts[i]
	end := p.Offset + p.Columns.Len()
	return Readings{columns: p.Columns, values: f.Values[p.Offset:end:end]}
}

// Index returns the position of a part, or where it would be inserted.
func (f Frame) Index(key Key) (int, bool) {
	return slices.BinarySearchFunc(f.Parts, key, func(p Part, k Key) int { return p.Compare(k) })
}

// Find returns a part's readings, all unknown if the frame lacks it.
func (f Frame) Find(key Key) Readings {
	if i, ok := f.Index(key); ok {
		return f.At(i)
	}
	return Readings{}
}

// OfKind yields the position and readings of each part of one kind.
func (f Frame) OfKind(kind Kind) iter.Seq2[int, Readings] {
	return func(yield func(int, Readings) bool) {
		i, _ := f.Index(Key{Kind: kind})
		for ; i < len(f.Parts) && f.Parts[i].Kind == kind; i++ {
			if !yield(i, f.At(i)) {
				return
			}
		}
	}
}

// SharesParts reports whether two frames use the very same list of parts.
// It takes constant time, and may be false for lists that are merely equal.
func (f Frame) SharesParts(other Frame) bool {
	return len(f.Parts) == len(other.Parts) && (len(f.Parts) == 0 || &f.Parts[0] == &other.Parts[0])
}
