package block

import "github.com/fleetload/fleetload/shared/frame"

// layout builds rows from columns. After arrange, it takes the outline's parts
// in order: scatter for each of a part's columns, then finishPart.
type layout struct {
	stretches []stretch
	stretchAt []int // By first row, and one past the last row. Other entries are zero.

	rows   []Row
	parts  []frame.Part
	values []int64
}

// stretch is a run of rows that have the same parts and columns.
type stretch struct {
	start, end int
	partCount  int
	width      int // Values per row.

	values []int64      // Row by row.
	parts  []frame.Part // Those finished so far.
	offset int          // Of the current part within a row.
}

// arrange returns rows of the right shape, whose contents are yet to be filled in.
func (l *layout) arrange(o *outline) []Row {
	l.divide(o)
	partCount := l.measure(o)
	l.rows, l.parts, l.values = resize(l.rows, o.rows), resize(l.parts, partCount), resize(l.values, o.values)

	parts, values := l.parts, l.values
	for i := range l.stretches {
		st := &l.stretches[i]
		shared := cut(&parts, st.partCount)
		st.parts, st.values = shared[:0], values
		for row := st.start; row < st.end; row++ {
			l.rows[row].Frame = frame.Frame{Parts: shared, Values: cut(&values, st.width)}
		}
	}
	return l.rows
}

// cut removes and returns the first n elements, capped so that appending to
// them cannot overwrite the rest.
func cut[T any](s *[]T, n int) []T {
	head := (*s)[:n:n]
	*s = (*s)[n:]
	return head
}

// divide starts a stretch wherever a span starts or ends.
func (l *layout) divide(o *outline) {
	const boundary = 1
	l.stretchAt = resize(l.stretchAt, o.rows+1)
	clear(l.stretchAt)
	for _, s := range o.spans {
		l.stretchAt[s.start], l.stretchAt[s.end] = boundary, boundary
	}
	l.stretchAt[0] = 0
	l.stretches = l.stretches[:0]
	start := 0
	for row := 1; row <= o.rows; row++ {
		if l.stretchAt[row] == boundary || row == o.rows {
			l.stretches = append(l.stretches, stretch{start: start, end: row})
			l.stretchAt[row], start = len(l.stretches), row
		}
	}
}

// measure sizes each stretch, and returns how many parts they list together.
func (l *layout) measure(o *outline) (parts int) {
	for _, s := range o.spans {
		within := l.within(s)
		for i := range within {
			within[i].partCount++
			within[i].width += s.columns.Len()
		}
		parts += len(within)
	}
	return parts
}

func (l *layout) within(s span) []stretch {
	return l.stretches[l.stretchAt[s.start]:l.stretchAt[s.end]]
}

// scatter stores the current part's values of one column over one span.
func (l *layout) scatter(values []int64, s span, c frame.Column) {
	within, rank := l.within(s), s.columns.Rank(c)
	for i := range within {
		st := &within[i]
		dst, at, width := st.values, st.offset+rank, st.width
		for _, v := range values[st.start-s.start : st.end-s.start] {
			dst[at] = v
			at += width
		}
	}
}

func (l *layout) finishPart(p *partOutline) {
	for _, s := range p.spans {
		within := l.within(s)
		for i := range within {
			st := &within[i]
			st.parts = append(st.parts, frame.Part{Key: p.key, Columns: s.columns, Offset: st.offset})
			st.offset += s.columns.Len()
		}
	}
}
