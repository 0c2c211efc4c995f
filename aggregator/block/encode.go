package block

import (
	"encoding/binary"
	"fmt"
	"math"
	"slices"
	"sync"

	"github.com/fleetload/fleetload/shared/frame"
)

// Append encodes rows, which are sorted by ID, and appends the block to dst.
// It is safe for concurrent use. Rather than write a block that could not be
// read, it panics if given more than [MaxRows] or [MaxValues].
func Append(dst []byte, rows []Row, e Encoding) []byte {
	values := 0
	for i := range rows {
		values += len(rows[i].Values)
	}
	if len(rows) > MaxRows || values > MaxValues {
		panic(fmt.Sprintf("block: %d rows with %d values do not fit in one block", len(rows), values))
	}

	enc := encoders.Get().(*encoder)
	defer encoders.Put(enc)
	enc.encoding = e

	dst = append(dst, formatVersion, byte(e))
	dst = binary.AppendUvarint(dst, uint64(len(rows)))
	dst = enc.appendIDs(dst, rows)
	tracks := enc.trace(rows)
	dst = binary.AppendUvarint(dst, uint64(len(tracks)))
	var previous frame.Key
	for i := range tracks {
		t := &tracks[i]
		dst = appendKey(dst, t.key, previous)
		dst = binary.AppendUvarint(dst, uint64(t.columns))
		dst = enc.appendSpans(dst, t, len(rows))
		dst = enc.appendColumns(dst, rows, t)
		previous = t.key
	}
	return dst
}

var encoders = sync.Pool{New: func() any { return &encoder{trackOf: map[frame.Key]int{}} }}

// encoder holds the memory that Append reuses.
type encoder struct {
	seriesCodec
	tracks  []track
	trackOf map[frame.Key]int
	table   table
	values  []int64
}

// track follows one part through the rows.
type track struct {
	key     frame.Key
	columns frame.ColumnSet // Known in any row.
	spans   []span
	places  []place
}

// place is a span in which the part also keeps its position in Frame.Values.
type place struct {
	span
	offset int
}

// trace returns the track of every part that knows something, sorted by key.
func (e *encoder) trace(rows []Row) []track {
	e.tracks = e.tracks[:0]
	clear(e.trackOf)
	for start := 0; start < len(rows); {
		end := start + 1
		for end < len(rows) && sameLayout(rows[end-1].Frame, rows[end].Frame) {
			end++
		}
		for _, p := range rows[start].Parts {
			if p.Columns == 0 {
				continue
			}
			t, s := e.track(p.Key), span{start, end, p.Columns}
			t.columns |= p.Columns
			t.spans = extend(t.spans, 0, s)
			t.places = append(t.places, place{s, p.Offset})
		}
		start = end
	}
	slices.SortFunc(e.tracks, func(a, b track) int { return a.key.Compare(b.key) })
	return e.tracks
}

func sameLayout(a, b frame.Frame) bool {
	return a.SharesParts(b) || slices.Equal(a.Parts, b.Parts)
}

// track finds a part's track, or starts it in the memory of an old one.
func (e *encoder) track(key frame.Key) *track {
	i, ok := e.trackOf[key]
	if !ok {
		i = len(e.tracks)
		e.trackOf[key] = i
		e.tracks = slices.Grow(e.tracks, 1)[:i+1]
		old := &e.tracks[i]
		*old = track{key: key, spans: old.spans[:0], places: old.places[:0]}
	}
	return &e.tracks[i]
}

func (e *encoder) appendIDs(dst []byte, rows []Row) []byte {
	t := e.table.resize(len(rows))
	for i := range rows {
		id := rows[i].ID
		t[0][i], t[1][i], t[2][i] = id.Time, int64(id.Run), int64(id.Seq)
	}
	return e.appendTable(dst, t)
}

// appendKey leaves out the start of the id where it repeats the previous one's.
func appendKey(dst []byte, key, previous frame.Key) []byte {
	shared := 0
	for shared < min(len(key.ID), len(previous.ID), math.MaxUint8) && key.ID[shared] == previous.ID[shared] {
		shared++
	}
	dst = append(dst, byte(key.Kind), byte(shared))
	dst = binary.AppendUvarint(dst, uint64(len(key.ID)-shared))
	return append(dst, key.ID[shared:]...)
}

// appendSpans writes a count of zero for the usual lone span over all rows.
func (e *encoder) appendSpans(dst []byte, part *track, rows int) []byte {
	if part.spans[0].len() == rows {
		return append(dst, 0)
	}
	dst = binary.AppendUvarint(dst, uint64(len(part.spans)))
	t, end := e.table.resize(len(part.spans)), 0
	for i, s := range part.spans {
		t[0][i], t[1][i], t[2][i] = int64(s.start-end), int64(s.len()), int64(part.columns&^s.columns)
		end = s.end
	}
	return e.appendTable(dst, t)
}

func (e *encoder) appendColumns(dst []byte, rows []Row, t *track) []byte {
	for c := range t.columns.All() {
		values := e.values[:0]
		for _, p := range t.places {
			if !p.columns.Has(c) {
				continue
			}
			at := p.offset + p.columns.Rank(c)
			for i := p.start; i < p.end; i++ {
				values = append(values, rows[i].Values[at])
			}
		}
		dst, e.values = e.appendSeries(dst, values), values
	}
	return dst
}
