package cli

import (
	"encoding/csv"
	"io"
	"slices"
)

// sheet describes a result once, for both tables and CSV.
type sheet struct {
	rows    [][]field // Every row has the same fields.
	blank   []field   // The fields alone, for when there are no rows.
	upright bool      // As a table, the one row is a list of names and values.
	alone   string    // If set, it is printed in place of a table.
	heading string    // Shown above a table.
	trends  []trend   // Drawn beneath a table.
	notes   []string  // Shown beneath a table.
}

// field is one cell with its column's names. Either name may be empty, to
// leave the column out of that format.
type field struct {
	title string // In tables.
	key   string // In CSV.
	cell
}

// list describes rows. The zero row must be safe to describe.
func list[T any](rows []T, fields func(T) []field) sheet {
	s := sheet{blank: fields(*new(T)), rows: make([][]field, len(rows))}
	for i, row := range rows {
		s.rows[i] = fields(row)
	}
	return s
}

// single describes a result that is one thing.
func single(fields []field) sheet {
	return sheet{rows: [][]field{fields}, blank: fields, upright: true}
}

// orNote adds a note if there are no rows.
func (s sheet) orNote(note string) sheet {
	if len(s.rows) == 0 {
		s.notes = append(s.notes, note)
	}
	return s
}

func (s sheet) writeCSV(out io.Writer) error {
	w := csv.NewWriter(out)
	for i, row := range slices.Concat([][]field{s.blank}, s.rows) {
		var cells []string
		for _, f := range row {
			switch {
			case f.key == "":
			case i == 0:
				cells = append(cells, text(f.key).exact)
			default:
				cells = append(cells, f.exact)
			}
		}
		if err := w.Write(cells); err != nil {
			return err
		}
	}
	w.Flush()
	return w.Error()
}
