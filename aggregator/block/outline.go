package block

import (
	"fmt"

	"github.com/fleetload/fleetload/shared/frame"
)

// outline is all of a block but its values, narrowed to the selected columns.
// It points into the block's bytes.
type outline struct {
	codec  seriesCodec
	rows   int
	values int
	ids    tableBodies
	parts  []partOutline

	// The memory behind parts.
	spans    []span
	series   [][]byte
	table    table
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
	o.codec.encoding = Encoding(c.byte())
	o.rows = c.count(MaxRows)
	if version == 0 || o.codec.encoding > Packed || c.failed {
		return fmt.Errorf("%w: bad header", ErrCorrupt)
	}
	o.ids = locateTable(&c)
	o.values, o.parts, o.spans, o.series, o.id = 0, o.parts[:0], o.spans[:0], o.series[:0], o.id[:0]
	for n := c.count(len(c.rest)); n > 0 && !c.failed; n-- {
		o.readPart(&c, want)
	}
	if !c.done() {
		return fmt.Errorf("%w: its parts do not add up to its %d bytes and %d rows", ErrCorrupt, len(data), o.rows)
	}
	return nil
}

func (o *outline) readPart(c *cursor, want Selector) {
	kind := frame.Kind(c.byte())
	o.readID(c)
	stored := frame.ColumnSet(c.uvarint())
	wanted := stored
	if want != nil && !c.failed {
		wanted &= want(kind, o.id)
	}
	var spans tableBodies
	spanCount := c.count(o.rows)
	if spanCount > 0 {
		spans = locateTable(c)
	}
	firstSeries := len(o.series)
	for column := range stored.All() {
		if series := c.sized(); wanted.Has(column) {
			o.series = append(o.series, series)
		}
	}
	if wanted == 0 {
		return
	}

	key, firstSpan := frame.Key{Kind: kind, ID: o.internID()}, len(o.spans)
	sorted := len(o.parts) == 0 || o.parts[len(o.parts)-1].key.Compare(key) < 0
	if !sorted || !o.readSpans(spans, spanCount, wanted) {
		c.fail()
	}
	o.parts = append(o.parts, partOutline{key, wanted, o.spans[firstSpan:], o.series[firstSeries:]})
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

// readSpans adds what a part's spans say of its wanted columns, and reports
// whether they fit in the block.
func (o *outline) readSpans(bodies tableBodies, count int, wanted frame.ColumnSet) bool {
	own := len(o.spans)
	if count == 0 {
		return o.rows > 0 && o.addSpan(own, span{0, o.rows, wanted})
	}
	t, end := o.table.resize(count), 0
	if !o.codec.readTable(t, bodies) {
		return false
	}
	for i := range count {
		gap, length, unknown := t[0][i], t[1][i], frame.ColumnSet(t[2][i])
		if gap < 0 || length < 1 || gap > int64(o.rows-end)-length {
			return false
		}
		end += int(gap + length)
		if known := wanted &^ unknown; known != 0 && !o.addSpan(own, span{end - int(length), end, known}) {
			return false
		}
	}
	return true
}

func (o *outline) addSpan(own int, s span) bool {
	o.spans = extend(o.spans, own, s)
	o.values += s.len() * s.columns.Len()
	return o.values <= MaxValues
}
