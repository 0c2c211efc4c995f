package block

import "math/bits"

// residualModel learns the distribution of one series' prediction errors as it
// codes them. It asks of each: is it zero, is it negative, how many bits long is
// it, and what are its leading bits? The other bits are noise, stored as they are.
//
// The contexts are few, because a series is too short to teach many.
type residualModel struct {
	typicalLength int // In bits. The search for a length starts here.

	lastLength int    // Zero after a zero.
	lastSign   uint64 // 0 after a zero, 1 after a positive, 2 after a negative.
	wasZero    uint64 // Whether the residual before the last was zero.

	zero    [2][4]odds                    // By wasZero and lastLength.
	sign    [3]odds                       // By lastSign.
	lengths [2][3]lengthOdds              // By sign, and whether lastLength was below, at or above typical.
	leading [2][65][1 << leadingBits]odds // By sign, length and the bits so far.
}

// leadingBits is how many bits are modelled after the top one, which is always set.
const leadingBits = 2

// lengthOdds are for walking away from the typical length, by distance walked.
type lengthOdds struct{ shorter, longer [farthest + 1]odds }

// farthest is the distance from which all steps share their odds.
const farthest = 5

// code writes or reads the residuals in place.
func (m *residualModel) code(c *rangeCoder, residuals []int64, typicalLength int) {
	*m = residualModel{typicalLength: c.length(typicalLength)}
	if m.typicalLength == 0 {
		clear(residuals)
		return
	}
	for i, r := range residuals {
		residuals[i] = m.codeOne(c, r)
	}
}

func (m *residualModel) codeOne(c *rangeCoder, r int64) int64 {
	zero := &m.zero[m.wasZero][min(m.lastLength, 3)]
	m.wasZero = flag(m.lastLength == 0)
	if c.bit(zero, flag(r == 0)) == 1 {
		m.lastLength, m.lastSign = 0, 0
		return 0
	}
	negative := c.bit(&m.sign[m.lastSign], flag(r < 0))

	size := magnitude(r)
	recent := flag(m.lastLength >= m.typicalLength) + flag(m.lastLength > m.typicalLength)
	length := m.lengths[negative][recent].code(c, bits.Len64(size), m.typicalLength)
	m.lastLength, m.lastSign = length, 1+negative

	leading, coded, rest := &m.leading[negative][length], uint64(1), length-1
	for ; rest > 0 && coded < 1<<leadingBits; rest-- {
		coded = coded<<1 | c.bit(&leading[coded], size>>(rest-1)&1)
	}
	coded = coded<<rest | c.raw(size, rest)
	return int64(coded ^ -negative + negative) // Negates without a branch.
}

// code writes or reads a length from 1 to 64.
func (o *lengthOdds) code(c *rangeCoder, length, typical int) int {
	at := typical
	for at > 1 && c.bit(&o.shorter[min(typical-at, farthest)], flag(length < at)) == 1 {
		at--
	}
	if at < typical {
		return at
	}
	for at < 64 && c.bit(&o.longer[min(at-typical, farthest)], flag(length > at)) == 1 {
		at++
	}
	return at
}

// magnitude returns the absolute value, which is right even for math.MinInt64.
func magnitude(v int64) uint64 { return uint64(max(v, -v)) }
