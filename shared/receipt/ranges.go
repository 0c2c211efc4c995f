package receipt

import (
	"slices"
	"sort"
)

// Range is the sequence numbers from First to Last, both included.
type Range struct {
	_           struct{} `cbor:",toarray"`
	First, Last uint64
}

// Ranges is a set of sequence numbers: sorted ranges that do not touch.
type Ranges []Range

// search returns the index of the first range that ends at or after seq.
func (rs Ranges) search(seq uint64) int {
	return sort.Search(len(rs), func(i int) bool { return rs[i].Last >= seq })
}

// Has reports whether seq is in the set.
func (rs Ranges) Has(seq uint64) bool { return rs.Covers(seq, seq) }

// Covers reports whether every number from first to last is in the set.
func (rs Ranges) Covers(first, last uint64) bool {
	i := rs.search(last)
	return i < len(rs) && rs[i].First <= first
}

// Add puts seq, which is at least 1, in the set.
func (rs *Ranges) Add(seq uint64) {
	set := *rs
	i := set.search(seq - 1)
	if i == len(set) || set[i].First > seq+1 {
		*rs = slices.Insert(set, i, Range{First: seq, Last: seq})
		return
	}
	set[i].First, set[i].Last = min(set[i].First, seq), max(set[i].Last, seq)
	if i+1 < len(set) && set[i+1].First == set[i].Last+1 {
		set[i].Last = set[i+1].Last
		*rs = slices.Delete(set, i+1, i+2)
	}
}

// HolesAfter counts the numbers above seq, and below the highest in the set, that are not in it.
func (rs Ranges) HolesAfter(seq uint64) (holes uint64) {
	for _, r := range rs[rs.search(seq+1):] {
		holes += max(r.First, seq+1) - seq - 1
		seq = r.Last
	}
	return holes
}
