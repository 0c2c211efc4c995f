package block

import (
	"encoding/binary"
	"math/bits"
)

// The Fast encoding stores how far each step is from the usual one. These
// residuals are bit-packed in small groups, so an outlier widens only a few.
const (
	groupLen = 16
	// maxUnalignedWidth is the widest field that one 64-bit load is sure to
	// cover. Wider ones take all 64 bits, which keeps them aligned.
	maxUnalignedWidth = 56
)

// groupBuffer has room for a group and for a 64-bit access at its last byte.
type groupBuffer [groupLen*8 + 8]byte

// appendFast encodes all but the first of at least two values.
func appendFast(dst []byte, values []int64) []byte {
	step := usualStep(values)
	dst = binary.AppendVarint(dst, step)

	var used int64
	for i := 1; i < len(values); i++ {
		used |= values[i] - values[i-1] - step
	}
	if used == 0 {
		return dst
	}
	shift := bits.TrailingZeros64(uint64(used)) & 63 // Sizes move by whole pages or sectors.
	dst = append(dst, byte(shift))

	var residuals [groupLen]uint64
	for ; len(values) > 1; values = values[min(groupLen, len(values)-1):] {
		group := residuals[:min(groupLen, len(values)-1)]
		for i := range group {
			group[i] = zigzag((values[i+1] - values[i] - step) >> shift)
		}
		dst = appendGroup(dst, group)
	}
	return dst
}

// usualStep returns the median of the first, middle and last steps.
func usualStep(values []int64) int64 {
	middle, last := len(values)/2, len(values)-1
	a, b, c := values[1]-values[0], values[middle]-values[middle-1], values[last]-values[last-1]
	return max(min(a, b), min(max(a, b), c))
}

func appendGroup(dst []byte, group []uint64) []byte {
	var used uint64
	for _, r := range group {
		used |= r
	}
	width := uint(bits.Len64(used))
	if width > maxUnalignedWidth {
		width = 64
	}
	dst = append(dst, byte(width))

	var word uint64
	var filled uint
	for _, r := range group {
		word |= r << (filled & 63)
		if filled += width; filled >= 64 {
			dst = binary.LittleEndian.AppendUint64(dst, word)
			filled -= 64
			word = r >> (width - filled)
		}
	}
	end := len(dst) + int(filled+7)/8
	return binary.LittleEndian.AppendUint64(dst, word)[:end]
}

// readFast fills in all but the first value.
func readFast(c *cursor, values []int64) {
	value, step := values[0], c.varint()
	values = values[1:]
	if len(c.rest) == 0 {
		for i := range values {
			value += step
			values[i] = value
		}
		return
	}
	shift := c.byte() & 63

	var packed groupBuffer
	for len(values) > 0 {
		group := cut(&values, min(groupLen, len(values)))
		width := uint(c.byte())
		if width > maxUnalignedWidth && width != 64 {
			c.fail()
			return
		}
		copy(packed[:], c.take((len(group)*int(width)+7)/8))
		mask, at := uint64(1)<<width-1, uint(0)
		for i := range group {
			residual := binary.LittleEndian.Uint64(packed[at/8%(groupLen*8):]) >> (at % 8) & mask
			value += step + unzigzag(residual)<<shift
			group[i] = value
			at += width
		}
	}
}
