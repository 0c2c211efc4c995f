package main

import (
	"encoding/csv"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/fleetload/fleetload/shared/program"
)

// format is the value of --format.
type format string

const (
	asTable format = "table"
	asJSON  format = "json"
	asCSV   format = "csv"
)

func (f *format) Set(text string) error {
	if *f = format(text); !slices.Contains([]format{asTable, asJSON, asCSV}, *f) {
		return fmt.Errorf("choose table, json or csv, not %q", text)
	}
	return nil
}

func (f *format) String() string { return string(*f) }

func (*format) Type() string { return "format" }

// write prints a result whole as JSON, or else its rows, of which the first is the header.
func (f format) write(out io.Writer, result any, rows [][]string) error {
	if f == asJSON {
		data, err := json.MarshalIndent(result, "", "  ")
		if err == nil {
			_, err = fmt.Fprintf(out, "%s\n", program.PrintableJSON(data))
		}
		return err
	}
	for _, row := range rows {
		for i, cell := range row {
			if row[i] = program.Printable(cell); f == asCSV && strings.IndexAny(strings.TrimSpace(cell), "=+-@") == 0 {
				row[i] = "'" + row[i] // Or a spreadsheet would run it.
			}
		}
	}
	if f == asCSV {
		return csv.NewWriter(out).WriteAll(rows)
	}
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, strings.ToUpper(strings.ReplaceAll(strings.Join(rows[0], "\t"), "_", " ")))
	for _, row := range rows[1:] {
		fmt.Fprintln(table, strings.Join(row, "\t"))
	}
	return table.Flush()
}
