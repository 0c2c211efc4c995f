package block

import (
	"math/bits"
	"slices"
)

// dictionary restates a series that revisits a few scattered values, such as
// the readings of a coarse sensor, as the ranks of those values. Ranks keep
// their order, so they can be predicted as well as the values could.
type dictionary struct {
	gaps  []int64 // Between the distinct values, in rising order.
	ranks []int64 // One for each value.

	distinct []int64
	slots    []slot // A hash table of distinct. A map is too slow to consult for every value.
}

type slot struct {
	value int64
	rank  int32
	used  bool
}

// build fills gaps and ranks, unless the dictionary plainly would not pay.
func (d *dictionary) build(values []int64) bool {
	if slices.IsSorted(values) {
		return false // A counter never comes back to a value.
	}
	changes := d.collect(values)
	revisits := changes - len(d.distinct)
	spread := uint64(slices.Max(d.distinct) - slices.Min(d.distinct))
	if revisits*rarestRevisit < changes || spread < 2*uint64(len(d.distinct)) {
		return false // Too few values come back, or they are hardly further apart than ranks.
	}

	slices.Sort(d.distinct)
	d.gaps, d.ranks = d.gaps[:0], d.ranks[:0]
	for rank := 1; rank < len(d.distinct); rank++ {
		d.find(d.distinct[rank]).rank = int32(rank)
		d.gaps = append(d.gaps, d.distinct[rank]-d.distinct[rank-1])
	}
	for _, v := range values {
		d.ranks = append(d.ranks, int64(d.find(v).rank))
	}
	return true
}

// rarestRevisit is how many changes of value a dictionary may have for each
// that returns to an earlier one. Beyond it, sorting is not worth the time.
const rarestRevisit = 16

// collect finds the distinct values, and counts the runs of equal ones.
func (d *dictionary) collect(values []int64) (changes int) {
	d.slots = resize(d.slots, 2<<bits.Len(uint(len(values))))
	clear(d.slots)
	d.distinct = d.distinct[:0]
	for i, v := range values {
		if i > 0 && v == values[i-1] {
			continue
		}
		changes++
		if s := d.find(v); !s.used {
			*s = slot{value: v, used: true}
			d.distinct = append(d.distinct, v)
		}
	}
	return changes
}

// find returns the slot that holds v, or the free one where it belongs.
func (d *dictionary) find(v int64) *slot {
	const goldenRatio = 0x9e3779b97f4a7c15
	mask := uint64(len(d.slots) - 1)
	i := uint64(v) * goldenRatio >> bits.LeadingZeros64(mask)
	for d.slots[i].used && d.slots[i].value != v {
		i = (i + 1) & mask
	}
	return &d.slots[i]
}

// lookUp replaces ranks by the values that gaps describe, less the first of
// those values. It reports whether every rank was in range.
func (d *dictionary) lookUp(ranks []int64) bool {
	d.distinct = append(d.distinct[:0], 0)
	for i, gap := range d.gaps {
		d.distinct = append(d.distinct, d.distinct[i]+gap)
	}
	var first int64
	for i, rank := range ranks {
		if uint64(rank) >= uint64(len(d.distinct)) {
			return false
		}
		if i == 0 {
			first = d.distinct[rank]
		}
		ranks[i] = d.distinct[rank] - first
	}
	return true
}
