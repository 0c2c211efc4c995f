package cli

import (
	"bufio"
	"encoding/csv"
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/fleetload/fleetload/shared/program"
)

// sheet describes a result once, for both tables and CSV.
type sheet struct {
	rows    [][]field // Every row has the same fields.
	blank   []field   // The fields alone, for when there are no rows.
	upright bool      // As a table, the one row is a list of names and values.
	alone   string    // If set, it is printed in place of a table.
	heading string    // Shown above a table.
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

func (s sheet) writeTable(out, notes io.Writer) error {
	buffered := bufio.NewWriter(out)
	w := tabwriter.NewWriter(buffered, 0, 0, 2, ' ', 0)
	line := func(row []field, text func(field) string) {
		var cells []string
		for _, f := range row {
			if f.title != "" {
				cells = append(cells, program.Printable(text(f)))
			}
		}
		fmt.Fprintln(w, strings.Join(cells, "\t"))
	}
	if s.heading != "" {
		fmt.Fprintln(buffered, program.Printable(s.heading))
	}
	switch {
	case s.alone != "":
		fmt.Fprintln(w, s.alone)
	case s.upright:
		for _, f := range s.rows[0] {
			if f.title != "" {
				fmt.Fprintf(w, "%s\t%s\n", f.title, program.Printable(f.shown))
			}
		}
	default:
		line(s.blank, func(f field) string { return f.title })
		for _, row := range s.rows {
			line(row, func(f field) string { return f.shown })
		}
	}
	_ = w.Flush() // The buffer keeps the first error.
	if err := buffered.Flush(); err != nil {
		return err
	}
	for _, note := range s.notes {
		fmt.Fprintln(notes, program.Printable(note))
	}
	return nil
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
