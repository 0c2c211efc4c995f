package block

import (
	"fmt"

	"github.com/fleetload/fleetload/shared/frame"
)

// outline is all that can be learnt of a block without decoding a series,
// narrowed to the selected columns. It points into the block's bytes.
type outline struct {
	encoding Encoding
	rows     int
	ids      [3][]byte // The series of times, runs and sequence numbers.
	parts    []partOutline

	// The memory behind parts.
	spans    []span
	series   [][]byte
	id       []byte
	interned map[string]string
}

type partOutline struct {
	key     frame.Key
	columns frame.ColumnSet // Known in any row.
	spans   []span
	series  [][]byte // One per column.
}

func (o *outline) read(data []byte, want Selector) error {
	c := cursor{rest: data}
	version := c.byte()
	if version > formatVersion {
		return fmt.Errorf("%w: version %d, and this release reads up to %d", ErrNewerFormat, version, formatVersion)
	}
	o.encoding = Encoding(c.byte())
	o.rows = c.count(MaxRows)
	if version == 0 || o.encoding > Packed || c.failed {
		return fmt.Errorf("%w: bad header", ErrCorrupt)
	}
	for i := range o.ids {
		o.ids[i] = c.sized()
	}
	o.readParts(&c, want)
	if !c.done() {
		return fmt.Errorf("%w: its parts do not add up to its %d bytes and %d rows", ErrCorrupt, len(data), o.rows)
	}
	return nil
}

func (o *outline) readParts(c *cursor, want Selector) {
	o.parts, o.spans, o.series, o.id = o.parts[:0], o.spans[:0], o.series[:0], o.id[:0]
	values := 0
	for n := c.count(len(c.rest)); n > 0 && !c.failed; n-- {
		kind := frame.Kind(c.byte())
		o.readID(c)
		wanted := frame.AllColumns
		if want != nil {
			wanted = want(kind, o.id)
		}
		firstSpan, firstSeries := len(o.spans), len(o.series)
		stored, count := o.readSpans(c, wanted)
		if values += count; values > MaxValues {
			c.fail()
		}
		for column := range stored.All() {
			if series := c.sized(); wanted.Has(column) {
				o.series = append(o.series, series)
			}
		}
		if stored&wanted == 0 {
			continue
		}
		key := frame.Key{Kind: kind, ID: o.internID()}
		if len(o.parts) > 0 && o.parts[len(o.parts)-1].key.Compare(key) >= 0 {
			c.fail()
		}
		o.parts = append(o.parts, partOutline{key, stored & wanted, o.spans[firstSpan:], o.series[firstSeries:]})
	}
}

// readID turns the previous part's id into the next one's.
func (o *outline) readID(c *cursor) {
	shared := int(c.byte())
	if shared > len(o.id) {
		c.fail()
		return
	}
	o.id = append(o.id[:shared], c.sized()...)
}

// maxInterned bounds the ids that a long-lived Decoder remembers.
const maxInterned = 1 << 16

// internID returns the current id as a string, made only when first seen.
func (o *outline) internID() string {
	if id, ok := o.interned[string(o.id)]; ok || len(o.id) == 0 {
		return id
	}
	if o.interned == nil || len(o.interned) == maxInterned {
		o.interned = map[string]string{}
	}
	id := string(o.id)
	o.interned[id] = id
	return id
}

// readSpans keeps what a part's spans say of the wanted columns. It returns
// all the columns that the part stores, and its number of values.
func (o *outline) readSpans(c *cursor, wanted frame.ColumnSet) (stored frame.ColumnSet, values int) {
	own, listed := len(o.spans), c.count(o.rows)
	var s span
	for range max(listed, 1) {
		if listed == 0 {
			s.end = o.rows
		} else {
			s.start = s.end + c.count(o.rows-s.end)
			s.end = s.start + c.count(o.rows-s.start)
		}
		s.columns ^= frame.ColumnSet(c.uvarint())
		if s.len() == 0 || s.columns == 0 {
			c.fail()
			break
		}
		stored |= s.columns
		values += s.len() * s.columns.Len()
		if s.columns&wanted != 0 {
			o.spans = extend(o.spans, own, span{s.start, s.end, s.columns & wanted})
		}
	}
	return stored, values
}
