package tabular

import (
	"bufio"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode/utf8"
)

// Limits on a table.
const (
	MaxTitleRows = 100 // Above the header.
	MaxColumns   = 1024
	MaxRowBytes  = 4 << 20
)

// Table reads rows whose cells are separated by commas, semicolons, tabs or pipes.
type Table struct {
	Numbers // How this file writes them.

	header header
	budget *io.LimitedReader // What the next row may take.
	rows   *csv.Reader
}

// Row is one row of a table, and is the caller's to keep.
type Row struct {
	Line  int      // Where it starts in the file, counting from 1.
	Cells []string // One for each column, trimmed.
}

// Open finds the header in the result of Text. It is the first row that has all
// the required columns, of which there must be at least one.
func Open(text *bufio.Reader, required ...string) (*Table, error) {
	head, _ := text.Peek(headBytes) // Text has peeked as far, and has reported any error.
	h, err := findHeader(head, required)
	if err != nil {
		return nil, err
	}
	t := &Table{Numbers: numbersIn(head[h.end:], h.separator), header: h, budget: &io.LimitedReader{R: text}}
	t.rows = newCSV(t.budget, h.separator)
	_, err = text.Discard(h.end)
	return t, err
}

// Header returns the header as a row: the columns' names as the file spells them.
func (t *Table) Header() Row { return Row{Line: t.header.line, Cells: t.header.names} }

// Column returns the position of the column whose name has the same Key, or -1.
func (t *Table) Column(name string) int { return t.header.column(name) }

// Next returns the next row, or io.EOF after the last. It passes over blank rows,
// comments and repeats of the header. Its errors name the row.
func (t *Table) Next() (Row, error) {
	for {
		t.budget.N = MaxRowBytes
		cells, err := t.rows.Read()
		wrong, malformed := errors.AsType[*csv.ParseError](err)
		if err != nil && !malformed && t.budget.N > 0 {
			return Row{}, err
		}
		row, width := Row{Line: t.header.line}, len(t.header.names)
		if malformed {
			row.Line += wrong.StartLine
		} else if err == nil {
			line, _ := t.rows.FieldPos(0)
			row.Line += line
		}
		switch used := tidy(cells); {
		case t.budget.N <= 0:
			err = fmt.Errorf("it is longer than the limit of %d MiB: look for a quotation mark that is never closed", MaxRowBytes>>20)
		case malformed:
			err = errors.New(`a quotation mark is out of place: put the whole cell in quotes, and write each quote inside it as ""`)
		case t.isFiller(used):
			continue
		case len(used) > width:
			err = fmt.Errorf("it has %d cells, and the header has %d: put quotes around a cell that contains %q", len(used), width, t.header.separator)
		case len(cells) < width:
			err = fmt.Errorf("it has only %d of the header's %d cells: complete it or remove it", len(cells), width)
		case slices.ContainsFunc(used, func(cell string) bool { return !utf8.ValidString(cell) }):
			err = ErrNotUTF8
		default:
			row.Cells = cells[:width]
			return row, nil
		}
		return Row{}, fmt.Errorf("row %d: %w", row.Line, err)
	}
}

func (t *Table) isFiller(cells []string) bool {
	switch names := t.header.names; len(cells) {
	case 0:
		return true
	case len(names): // Files that were joined repeat their header, and perhaps a byte-order mark.
		return strings.TrimPrefix(cells[0], "\uFEFF") == names[0] && slices.Equal(cells[1:], names[1:])
	case 1:
		return strings.HasPrefix(cells[0], "#") || cells[0] == "```"
	default:
		return false
	}
}
