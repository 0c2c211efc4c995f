package block

import (
	"encoding/binary"
	"math/bits"
)

// odds learns how likely one recurring bit is to be set. The zero value is even.
type odds struct {
	lean int16 // The probability of a set bit, less a half, in 65536ths.
	seen uint8
}

// memory is how many bits it takes for odds to settle on their slowest rate.
const memory = 63

// learningRates, in 65536ths, make odds a plain average until they settle. It
// starts from two imagined bits, so that the first real ones count for less.
var learningRates = func() (rates [memory + 1]int32) {
	for seen := range rates {
		rates[seen] = int32(1 << 16 / (seen + 3))
	}
	return rates
}()

func (o *odds) learn(bit uint64) {
	const certain = 1<<15 - 16 // Short of a half, so that no bit is ever impossible.
	target := int32(bit)*2*certain - certain
	o.lean += int16((target - int32(o.lean)) * learningRates[o.seen&memory] >> 16)
	o.seen = min(o.seen+1, memory)
}

// rangeCoder is an arithmetic coder that works in either direction, so that a
// model is written once. Its methods take the data to write, which they ignore
// when reading, and return the data written or read.
type rangeCoder struct {
	reading bool
	bytes   []byte // Written so far, or yet to be read.
	start   int    // Where in bytes the writing began.
	low     uint64 // Writing: where the range starts. Reading: the input's distance from there.
	size    uint64 // At least 2^32 between calls.
}

// startWriting makes the coder append to dst.
func (c *rangeCoder) startWriting(dst []byte) {
	*c = rangeCoder{bytes: dst, start: len(dst), size: 1<<64 - 1}
}

func (c *rangeCoder) startReading(data []byte) {
	*c = rangeCoder{reading: true, bytes: data}
	c.shift()
	c.shift()
	c.size = 1<<64 - 1
}

// bit codes a 0 or 1, at a cost that depends on the odds, and updates them.
func (c *rangeCoder) bit(o *odds, bit uint64) uint64 {
	set := c.size >> 16 * uint64(int32(o.lean)+1<<15)
	if c.reading {
		_, bit = bits.Sub64(c.low, set, 0)
		c.low -= set & (bit - 1)
	} else {
		c.advance(set & (bit - 1))
	}
	c.size = set + (c.size-2*set)&(bit-1) // No branch: it would be mispredicted.
	o.learn(bit)
	if c.size < 1<<32 {
		c.shift()
	}
	return bit
}

// raw codes the low n bits of v as they are.
func (c *rangeCoder) raw(v uint64, n int) (coded uint64) {
	for n > 0 {
		width := min(n, 24)
		n -= width
		mask := uint64(1)<<width - 1
		piece := v >> n & mask
		c.size >>= width
		if c.reading {
			piece = c.low / c.size & mask
			c.low -= piece * c.size
		} else {
			c.advance(piece * c.size)
		}
		if c.size < 1<<32 {
			c.shift()
		}
		coded |= piece << n
	}
	return coded
}

// length codes a number from 0 to 64, cheaply if it is zero.
func (c *rangeCoder) length(n int) int {
	if c.raw(flag(n > 0), 1) == 0 {
		return 0
	}
	return int(c.raw(uint64(n-1), 6)) + 1
}

// number codes a one-off value, for which there are no odds to learn.
func (c *rangeCoder) number(v uint64) uint64 {
	n := c.length(bits.Len64(v))
	if n == 0 {
		return 0
	}
	return 1<<(n-1) | c.raw(v, n-1)
}

func flag(set bool) uint64 {
	if set {
		return 1
	}
	return 0
}

// advance moves the start of the range, carrying into the bytes written.
func (c *rangeCoder) advance(by uint64) {
	c.low += by
	for i, carry := len(c.bytes)-1, c.low < by; carry; i-- {
		c.bytes[i]++
		carry = c.bytes[i] == 0
	}
}

// shift writes or reads 32 bits. Input is followed by endless zeros.
func (c *rangeCoder) shift() {
	var word [4]byte
	if c.reading {
		c.bytes = c.bytes[copy(word[:], c.bytes):]
	} else {
		c.bytes = binary.BigEndian.AppendUint32(c.bytes, uint32(c.low>>32))
	}
	c.low = c.low<<32 | uint64(binary.BigEndian.Uint32(word[:]))
	c.size <<= 32
}

// finish ends the output with as few bytes as lie in the range, but at least one.
func (c *rangeCoder) finish() []byte {
	spare := uint64(1)<<(bits.Len64(c.size)-1) - 1
	c.advance(-c.low & spare)
	c.shift()
	for len(c.bytes) > c.start+1 && c.bytes[len(c.bytes)-1] == 0 {
		c.bytes = c.bytes[:len(c.bytes)-1]
	}
	return c.bytes
}
