package frame

import (
	"iter"
	"math/bits"
	"slices"
)

// Column numbers a reading within its kind of part, from 0 to 63.
type Column uint8

// ColumnSet has bit c set for each column c in it.
type ColumnSet uint64

// AllColumns selects every column.
const AllColumns = ^ColumnSet(0)

// Columns returns the set of the given columns.
func Columns(columns ...Column) ColumnSet {
	var s ColumnSet
	for _, c := range columns {
		s |= 1 << c
	}
	return s
}

// Has reports whether c is in the set.
func (s ColumnSet) Has(c Column) bool { return s&(1<<c) != 0 }

// Len returns the number of columns in the set.
func (s ColumnSet) Len() int { return bits.OnesCount64(uint64(s)) }

// Rank returns how many columns of the set come before c.
func (s ColumnSet) Rank(c Column) int { return (s & (1<<c - 1)).Len() }

// All yields the columns in rising order.
func (s ColumnSet) All() iter.Seq[Column] {
	return func(yield func(Column) bool) {
		for rest := uint64(s); rest != 0; rest &= rest - 1 {
			if !yield(Column(bits.TrailingZeros64(rest))) {
				return
			}
		}
	}
}

// Readings are the known values of one part. The zero value knows nothing.
// Like slices, copies share their values: set columns through one copy only.
type Readings struct {
	columns ColumnSet
	values  []int64
}

// Get returns a column's value and whether it is known.
func (r Readings) Get(c Column) (int64, bool) {
	if !r.columns.Has(c) {
		return 0, false
	}
	return r.values[r.columns.Rank(c)], true
}

// Set records a column's value.
func (r *Readings) Set(c Column, value int64) {
	i := r.columns.Rank(c)
	if r.columns.Has(c) {
		r.values[i] = value
		return
	}
	if r.values == nil {
		r.values = make([]int64, 0, 16) // Enough for most parts in one allocation.
	}
	r.columns |= 1 << c
	r.values = slices.Insert(r.values, i, value)
}

// Columns returns the set of known columns.
func (r Readings) Columns() ColumnSet { return r.columns }

// All yields the known columns and their values in column order.
func (r Readings) All() iter.Seq2[Column, int64] {
	return func(yield func(Column, int64) bool) {
		i := 0
		for c := range r.columns.All() {
			if !yield(c, r.values[i]) {
				return
			}
			i++
		}
	}
}
