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
	codec   seriesCodec
	outline outline
	layout  layout
	series  []int64
}

// Decode is like the function [Decode], but its result is valid only until the
// next call, except for the strings in it. It allocates only for a block larger
// than those before, and for part ids that it has not seen lately.
func (d *Decoder) Decode(data []byte, want Selector) ([]Row, error) {
	if err := d.outline.read(data, want); err != nil {
		return nil, err
	}
	d.codec.encoding = d.outline.encoding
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
	n := len(rows)
	d.series = resize(d.series, 3*n)
	for i, series := range d.outline.ids {
		if !d.codec.readSeries(d.series[i*n:(i+1)*n], series) {
			return false
		}
	}
	for i := range rows {
		rows[i].ID = ID{Time: d.series[i], Run: uint64(d.series[n+i]), Seq: uint64(d.series[2*n+i])}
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
	values := d.series[:n]
	if !d.codec.readSeries(values, p.series[p.columns.Rank(c)]) {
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
