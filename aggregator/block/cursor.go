package block

import "encoding/binary"

// cursor reads fields from the front of some bytes. Once a read has failed,
// all return zero, so callers need only check failed at the end.
type cursor struct {
	rest   []byte
	failed bool
}

func (c *cursor) fail() { *c = cursor{failed: true} }

// done reports whether everything was read, and read well.
func (c *cursor) done() bool { return !c.failed && len(c.rest) == 0 }

func (c *cursor) byte() byte {
	if b := c.take(1); len(b) == 1 {
		return b[0]
	}
	return 0
}

func (c *cursor) take(n int) []byte {
	if n > len(c.rest) {
		c.fail()
		return nil
	}
	taken := c.rest[:n]
	c.rest = c.rest[n:]
	return taken
}

func (c *cursor) uvarint() uint64 {
	v, n := binary.Uvarint(c.rest)
	if n <= 0 {
		c.fail()
		return 0
	}
	c.rest = c.rest[n:]
	return v
}

func (c *cursor) varint() int64 { return unzigzag(c.uvarint()) }

// count reads a number that must not exceed limit.
func (c *cursor) count(limit int) int {
	n := c.uvarint()
	if n > uint64(limit) {
		c.fail()
		return 0
	}
	return int(n)
}

// sized reads a length and then that many bytes.
func (c *cursor) sized() []byte { return c.take(c.count(len(c.rest))) }

// zigzag maps 0, -1, 1, -2... to 0, 1, 2, 3..., as signed varints do.
func zigzag(v int64) uint64 { return uint64(v<<1 ^ v>>63) }

func unzigzag(u uint64) int64 { return int64(u>>1) ^ -int64(u&1) }
