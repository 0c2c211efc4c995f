package block

import "encoding/binary"

// seriesCodec writes and reads series: the known values of one column, in row
// order. All arithmetic on values wraps around, so any int64 survives it.
type seriesCodec struct {
	encoding Encoding
	body     []byte
}

// appendSeries writes the length first, so that readers can skip the series.
// A series of zeros is empty, and a constant one ends after its first value.
func (s *seriesCodec) appendSeries(dst []byte, values []int64) []byte {
	body := s.body[:0]
	switch {
	case !isConstant(values):
		body = appendFast(binary.AppendVarint(body, values[0]), values)
	case len(values) > 0 && values[0] != 0:
		body = binary.AppendVarint(body, values[0])
	}
	s.body = body
	return append(binary.AppendUvarint(dst, uint64(len(body))), body...)
}

// readSeries fills values, and reports whether body was well formed.
func (s *seriesCodec) readSeries(values []int64, body []byte) bool {
	if len(body) == 0 || len(values) == 0 {
		clear(values)
		return len(body) == 0
	}
	c := cursor{rest: body}
	first := c.varint()
	if len(c.rest) == 0 {
		for i := range values {
			values[i] = first
		}
	} else {
		values[0] = first
		readFast(&c, values)
	}
	return c.done()
}

func isConstant(values []int64) bool {
	for _, v := range values {
		if v != values[0] {
			return false
		}
	}
	return true
}
