package cli

import (
	"encoding/csv"
	"io"
	"strings"

	"github.com/fleetload/fleetload/aggregator/parallel"
	"github.com/fleetload/fleetload/shared/program"
)

// sheet describes a result once, for both tables and CSV.
type sheet struct {
	rows    int
	row     func(int) []field // Every row has the same fields.
	blank   []field           // The fields alone, for when there are no rows.
	upright bool              // As a table, the one row is a list of names and values.
	alone   string            // If set, it is printed in place of a table.
	heading string            // Shown above a table.
	trends  []trend           // Drawn beneath a table.
	notes   []string          // For standard error, after a table or CSV.
}

// field is one cell with its column's names. Either name may be empty, to
// leave the column out of that format.
type field struct {
	title string // In tables.
	key   string // In CSV.
	cell
}

// titleIf gives a table a column only if it is needed.
func titleIf(shown bool, title string) string {
	if shown {
		return title
	}
	return ""
}

func csvOnly(fields []field) []field {
	for i := range fields {
		fields[i].title = ""
	}
	return fields
}

// list describes rows. The zero row must be safe to describe, and so must several rows at once.
func list[T any](rows []T, fields func(T) []field) sheet {
	return sheet{rows: len(rows), row: func(i int) []field { return fields(rows[i]) }, blank: fields(*new(T))}
}

// single describes a result that is one thing.
func single(fields []field) sheet {
	return sheet{rows: 1, row: func(int) []field { return fields }, blank: fields, upright: true}
}

// orNote adds a note if there are no rows.
func (s sheet) orNote(note string) sheet {
	if s.rows == 0 {
		s.notes = append(s.notes, note)
	}
	return s
}

func (s sheet) writeCSV(out io.Writer) error {
	var header []string
	for _, f := range s.blank {
		if f.key != "" {
			header = append(header, asText(f.key))
		}
	}
	lines := make([][]string, s.rows)
	parallel.Each(s.rows, func(i int) {
		lines[i] = make([]string, 0, len(header))
		for _, f := range s.row(i) {
			switch {
			case f.key == "":
			case f.numeric:
				lines[i] = append(lines[i], f.exact)
			default:
				lines[i] = append(lines[i], asText(f.exact))
			}
		}
	})
	return csv.NewWriter(buffered(out)).WriteAll(append([][]string{header}, lines...))
}

// asText returns what neither a terminal nor a spreadsheet acts on.
func asText(text string) string {
	if trimmed := strings.TrimSpace(text); trimmed != "" && strings.ContainsRune("=+-@", rune(trimmed[0])) {
		return "'" + program.Printable(text)
	}
	return program.Printable(text)
}
