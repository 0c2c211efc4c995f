package block

import "encoding/binary"

// seriesCodec writes and reads series: the known values of one column, in row
// order. All arithmetic on values wraps around, so any int64 survives it.
type seriesCodec struct {
	encoding Encoding
	packer   packer
	body     []byte
}

// appendSeries writes the length first, so that readers can skip the series.
// It may overwrite values.
func (s *seriesCodec) appendSeries(dst []byte, values []int64) []byte {
	s.body = s.appendBody(s.body[:0], values)
	return append(binary.AppendUvarint(dst, uint64(len(s.body))), s.body...)
}

// appendBody writes nothing for a series of zeros, and only the first value of a constant one.
func (s *seriesCodec) appendBody(dst []byte, values []int64) []byte {
	constant := isConstant(values)
	if len(values) == 0 || constant && values[0] == 0 {
		return dst
	}
	dst = binary.AppendVarint(dst, values[0])
	switch {
	case constant:
		return dst
	case s.encoding == Fast:
		return appendFast(dst, values)
	default:
		return s.packer.appendPacked(dst, values)
	}
}

// readSeries fills values, and reports whether body was well formed.
func (s *seriesCodec) readSeries(values []int64, body []byte) bool {
	if len(body) == 0 || len(values) == 0 {
		clear(values)
		return len(body) == 0
	}
	c := cursor{rest: body}
	first := c.varint()
	values[0] = first
	switch {
	case len(c.rest) == 0:
		for i := range values {
			values[i] = first
		}
	case s.encoding == Fast:
		readFast(&c, values)
	default:
		s.packer.readPacked(&c, values)
	}
	return c.done()
}

// table is three series of one length. It is the form of both a block's row
// ids and a part's spans.
type table [3][]int64

func (t *table) resize(n int) *table {
	for i := range t {
		t[i] = resize(t[i], n)
	}
	return t
}

// tableBodies is a table that has been located but not decoded.
type tableBodies [3][]byte

func locateTable(c *cursor) tableBodies { return tableBodies{c.sized(), c.sized(), c.sized()} }

func (s *seriesCodec) appendTable(dst []byte, t *table) []byte {
	for _, values := range t {
		dst = s.appendSeries(dst, values)
	}
	return dst
}

func (s *seriesCodec) readTable(t *table, bodies tableBodies) bool {
	return s.readSeries(t[0], bodies[0]) && s.readSeries(t[1], bodies[1]) && s.readSeries(t[2], bodies[2])
}

func isConstant(values []int64) bool {
	for _, v := range values {
		if v != values[0] {
			return false
		}
	}
	return true
}
