package block

import (
	"fmt"

	"github.com/fleetload/fleetload/shared/frame"
)

// Decode returns every row of a block, with the wanted columns only. Parts
// left without a column are dropped, and consecutive rows with the same parts
// and columns share one list of them. The result does not alias data.
func Decode(data []byte, want Selector) ([]Row, error) {
	return new(Decoder).Decode(data, want)
}

// Decoder decodes one block after another in the same memory. The zero value
// is ready to use. It is not safe for concurrent use.
type Decoder struct {
	outline outline
	layout  layout
	ids     table
	series  []int64
}

// Decode is like the function [Decode], but its result is valid only until the
// next call, except for the strings in it. It allocates only for a block larger
// than those before, and for part ids that it has not seen lately.
func (d *Decoder) Decode(data []byte, want Selector) ([]Row, error) {
	if err := d.outline.read(data, want); err != nil {
		return nil, err
	}
	rows := d.layout.arrange(&d.outline)
	if !d.fillIDs(rows) {
		return nil, fmt.Errorf("%w: bad row ids", ErrCorrupt)
	}
	for i := range d.outline.parts {
		p := &d.outline.parts[i]
		for c := range p.columns.All() {
			if !d.fillColumn(p, c) {
				return nil, fmt.Errorf("%w: bad column %d in part %q of kind %d", ErrCorrupt, c, p.key.ID, p.key.Kind)
			}
		}
		d.layout.finishPart(p)
	}
	return rows, nil
}

func (d *Decoder) fillIDs(rows []Row) bool {
	t := d.ids.resize(len(rows))
	if !d.outline.codec.readTable(t, d.outline.ids) {
		return false
	}
	for i := range rows {
		rows[i].ID = ID{Time: t[0][i], Run: uint64(t[1][i]), Seq: uint64(t[2][i])}
	}
	return true
}

func (d *Decoder) fillColumn(p *partOutline, c frame.Column) bool {
	n := 0
	for _, s := range p.spans {
		if s.columns.Has(c) {
			n += s.len()
		}
	}
	d.series = resize(d.series, n)
	values := d.series
	if !d.outline.codec.readSeries(values, p.series[p.columns.Rank(c)]) {
		return false
	}
	for _, s := range p.spans {
		if s.columns.Has(c) {
			d.layout.scatter(values[:s.len()], s, c)
			values = values[s.len():]
		}
	}
	return true
}
