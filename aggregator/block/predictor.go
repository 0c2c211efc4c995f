package block

import (
	"math/bits"
	"slices"
)

// shape is a way to expect the next value of a series.
type shape uint8

const (
	level    shape = iota // Near base: a reading that keeps returning to one value.
	stepping              // The last value plus base: a wandering gauge or a steady counter.
	drifting              // Like stepping, but base follows the steps: a counter whose rate changes.
)

// predictor turns values into residuals, which are small if it suits them.
// The first value is known by other means, and has no residual.
type predictor struct {
	shape shape
	base  int64
}

// driftDamping is the inverse of the share of each residual that moves base.
const driftDamping = 4

func (p *predictor) expect(last int64) int64 {
	if p.shape == level {
		return p.base
	}
	return last + p.base
}

func (p *predictor) learn(residual int64) {
	if p.shape == drifting {
		p.base += residual / driftDamping
	}
}

// subtract replaces all but the first value by its residual.
func (p predictor) subtract(values []int64) {
	last := values[0]
	for i := 1; i < len(values); i++ {
		last, values[i] = values[i], values[i]-p.expect(last)
		p.learn(values[i])
	}
}

// restore undoes subtract.
func (p predictor) restore(values []int64) {
	for i := 1; i < len(values); i++ {
		residual := values[i]
		values[i] += p.expect(values[i-1])
		p.learn(residual)
	}
}

// fit is a predictor, and what it would make of some values.
type fit struct {
	predictor
	typicalLength int // The median bit length of the residuals that are not zero, if any.
	cost          int // An estimate, in bits.
}

// bestFit tries each shape on a sample of the values, and fits the winner to
// them all.
func bestFit(values []int64) fit {
	centre, step := medians(values)
	stride := window * min(1+len(values)/(4*window), 6) // All of a short series, a sixth of a long one.
	best := predictor{stepping, 0}.fit(values, stride)
	for _, p := range [...]predictor{{level, centre}, {stepping, step}, {drifting, step}} {
		if p == best.predictor {
			continue
		}
		if f := p.fit(values, stride); f.cost < best.cost {
			best = f
		}
	}
	if stride == window {
		return best
	}
	return best.fit(values, window)
}

// medians estimates the median value and the median step from a sample.
func medians(values []int64) (value, step int64) {
	const sampleLen = 31
	var sampled, steps [sampleLen]int64
	n := min(sampleLen, (len(values)+2)/4)
	for i := range n {
		at := 1 + i*(len(values)-1)/n
		sampled[i], steps[i] = values[at], values[at]-values[at-1]
	}
	slices.Sort(sampled[:n])
	slices.Sort(steps[:n])
	return sampled[n/2], steps[n/2]
}

// window is how many consecutive values a sample takes at a time.
const window = 32

// fit looks at one window of values in every stride. It prices each residual
// at the entropy of its bit length, plus that length.
func (p predictor) fit(values []int64, stride int) fit {
	f := fit{predictor: p, cost: bits.Len64(magnitude(p.base))}
	var counts [65]int
	var used uint64
	total := 0
	for start := 0; start < len(values); start += stride {
		last, sample := values[start], values[start+1:min(start+1+window, len(values))]
		for _, v := range sample {
			residual := v - p.expect(last)
			p.learn(residual)
			counts[bits.Len64(magnitude(residual))]++
			used, last = used|magnitude(residual), v
		}
		total += len(sample)
	}

	f.cost += timesLog2(total)
	toMedian := (total - counts[0] + 1) / 2
	for length, count := range counts[:bits.Len64(used)+1] {
		f.cost += count*length - timesLog2(count)
		if length > 0 && toMedian > 0 {
			f.typicalLength, toMedian = length, toMedian-count
		}
	}
	return f
}

// timesLog2 approximates n·log2(n), exactly at powers of two. Floating point
// could make platforms choose differently.
func timesLog2(n int) int {
	length := bits.Len(uint(n))
	return max(n*(length+1)-1<<length, 0)
}
