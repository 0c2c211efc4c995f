package importer

import (
	"bufio"
	"errors"
	"fmt"
	"slices"

	"github.com/fleetload/fleetload/aggregator/tabular"
	"github.com/fleetload/fleetload/shared/resource"
)

// csvFile is a table with an allocation in each row.
type csvFile struct {
	table   *tabular.Table
	columns []column
}

func newCSVFile(text *bufio.Reader) (*csvFile, error) {
	table, err := tabular.Open(text, "id")
	if err != nil {
		return nil, err
	}
	file, header := &csvFile{table: table}, table.Header()
	for _, name := range header.Cells {
		file.columns = append(file.columns, columnFor(name))
	}
	return file, inRow(header.Line, file.checkHeader())
}

func (f *csvFile) checkHeader() error {
	for _, c := range f.columns {
		if c.resembles == "" {
			continue
		}
		// A column of whole vectors may hold any resource.
		inVector := isStandard(resource.Name(c.resembles)) && sets(f.columns, "resources")
		if !inVector && !sets(f.columns, c.resembles) {
			return c.misnamed()
		}
	}
	if !slices.ContainsFunc(f.columns, func(c column) bool { return c.field == resourcesField }) {
		return errors.New("no column holds a resource: add cpu, memory, disk, gpu or resource.NAME")
	}
	return nil
}

func (f *csvFile) next() (tabular.Row, int, error) {
	row, err := f.table.Next()
	size := len(row.Cells)
	for _, cell := range row.Cells {
		size += len(cell)
	}
	return row, size, err
}

func (f *csvFile) decode(d *decoder, row tabular.Row) error {
	d.numbers, d.draft.Resources = f.table.Numbers, resource.Vector{}
	for i, c := range f.columns {
		if c.isLength() {
			d.elapsed = append(d.elapsed, row.Cells[i])
		}
		if c.field == nil {
			continue
		}
		if err := c.setText(d, row.Cells[i]); err != nil {
			return inRow(row.Line, err)
		}
	}
	return inRow(row.Line, d.finish())
}

func inRow(line int, err error) error {
	if err != nil {
		return fmt.Errorf("row %d: %w", line, err)
	}
	return nil
}
