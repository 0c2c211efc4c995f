package slurm

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"strings"
)

const (
	maxLineBytes  = 4 << 20
	maxTitleLines = 20 // Before the header, such as the command that made the file.
)

// table reads the rows of an export. A header may come again, where exports were joined.
type table struct {
	scanner *bufio.Scanner
	line    int // The number of the last line read.
	header  header
	fields  []string
	row     row
}

// next returns a row that lasts until the next call, or io.EOF.
//
// A line break in free text splits a row. Lines are joined until they have enough fields,
// and what follows a row that ends in free text is passed over unless it looks like a job.
func (t *table) next() (*row, error) {
	var partLine int // Where the row began that is still short of fields.
	for t.fields = t.fields[:0]; t.scanner.Scan(); {
		t.line++
		line := strings.TrimPrefix(t.scanner.Text(), "\uFEFF")
		if skip, err := t.skips(line); err != nil {
			return nil, onLine(t.line, err)
		} else if skip {
			continue
		}
		have, want := len(t.fields), len(t.header.columns)
		t.fields = t.header.split(line, t.fields)
		switch {
		case have == 0:
			partLine = t.line
		case len(t.fields)-have >= want: // It is a whole row by itself.
			if err := t.leftOver(t.fields[:have], partLine); err != nil {
				return nil, err
			}
			t.fields = t.fields[:copy(t.fields, t.fields[have:])]
		default: // The text that was broken keeps only its first line.
			t.fields = append(t.fields[:have], t.fields[have+1:]...)
		}
		if len(t.fields) >= want {
			t.row = row{}
			if err := t.header.fill(&t.row, t.fields); err != nil {
				return nil, onLine(t.line, err)
			}
			return &t.row, nil
		}
	}
	switch err := t.scanner.Err(); {
	case errors.Is(err, bufio.ErrTooLong):
		return nil, fmt.Errorf("line %d is longer than %d MiB, so this is not sacct's output", t.line+1, maxLineBytes>>20)
	case err != nil:
		return nil, err
	case t.header.columns == nil:
		return nil, errNoHeader
	case len(t.fields) > 0:
		if err := t.leftOver(t.fields, partLine); err != nil {
			return nil, err
		}
	}
	return nil, io.EOF
}

var errNoHeader = errors.New("there is no header with a JobID column: export without -n, as in " + goodExport)

// skips reports whether a line is a header, a title or empty.
func (t *table) skips(line string) (bool, error) {
	if t.header.columns == nil || mentionsJobID(line) {
		if h, ok := parseHeader(line); ok && (t.header.columns == nil || h.check() == nil) {
			t.header = h
			return true, h.check()
		}
	}
	if t.header.columns == nil && t.line > maxTitleLines {
		return true, errNoHeader
	}
	return t.header.columns == nil || len(t.fields) == 0 && strings.Trim(line, " \t\x1a"+t.header.delimiter) == "", nil
}

func mentionsJobID(line string) bool {
	return strings.Contains(line, "JobID") || strings.Contains(line, "jobid") || strings.Contains(line, "JOBID")
}

// leftOver checks fields that made no row. They may only be the rest of the previous row's last column.
func (t *table) leftOver(fields []string, line int) error {
	columns := t.header.columns
	beginsRow := columns[0].admits(fields[0]) && (len(fields) > 1 || jobID.admits(fields[0]))
	if columns[len(columns)-1].free() && !beginsRow {
		return nil
	}
	return fmt.Errorf("line %d has %d of the header's %d fields: if the file was cut short, export it again", line, len(fields), len(columns))
}
