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
	if err := d.begin(data, want); err != nil {
		return nil, err
	}
	rows := d.layout.arrange(&d.outline)
	for i := range rows {
		rows[i].ID = ID{Time: d.ids[0][i], Run: uint64(d.ids[1][i]), Seq: uint64(d.ids[2][i])}
	}
	for i := range d.outline.parts {
		if err := d.readPart(&d.outline.parts[i], d.layout.scatter); err != nil {
			return nil, err
		}
		d.layout.finishPart(&d.outline.parts[i])
	}
	return rows, nil
}

// Columns is Decode for a caller that has no use for rows, or for telling parts apart. It calls f,
// which must not keep the slices, with each wanted column's values in each run of rows that know it.
func (d *Decoder) Columns(data []byte, want Selector, f func(c frame.Column, times, values []int64)) error {
	err := d.begin(data, want)
	for i := 0; err == nil && i < len(d.outline.parts); i++ {
		err = d.readPart(&d.outline.parts[i], func(values []int64, s span, c frame.Column) { f(c, d.ids[0][s.start:s.end], values) })
	}
	return err
}

// begin reads a block's outline and row ids.
func (d *Decoder) begin(data []byte, want Selector) error {
	if err := d.outline.read(data, want); err != nil {
		return err
	}
	if !d.outline.codec.readTable(d.ids.resize(d.outline.rows), d.outline.ids) {
		return fmt.Errorf("%w: bad row ids", ErrCorrupt)
	}
	return nil
}

// readPart passes f the values of each column, span by span.
func (d *Decoder) readPart(p *partOutline, f func([]int64, span, frame.Column)) error {
	for c := range p.columns.All() {
		n := 0
		for _, s := range p.spans {
			if s.columns.Has(c) {
				n += s.len()
			}
		}
		d.series = resize(d.series, n)
		values := d.series
		if !d.outline.codec.readSeries(values, p.series[p.columns.Rank(c)]) {
			return fmt.Errorf("%w: bad column %d in part %q of kind %d", ErrCorrupt, c, p.key.ID, p.key.Kind)
		}
		for _, s := range p.spans {
			if s.columns.Has(c) {
				f(cut(&values, s.len()), s, c)
			}
		}
	}
	return nil
}
