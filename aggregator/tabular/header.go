package tabular

import (
	"bytes"
	"encoding/csv"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

const separators = ",;\t|"

// Key returns a column's name without what people vary: case, spaces, dashes and underscores.
func Key(name string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsSpace(r) || strings.ContainsRune("_-#\uFEFF", r) {
			return -1
		}
		return unicode.ToLower(r)
	}, name)
}

// header is a line that names columns.
type header struct {
	names     []string
	separator rune
	line, end int      // Its number, and the offset of the line after it.
	missing   []string // The required columns that it lacks.
}

// findHeader returns the first line of head that has all the required columns.
func findHeader(head []byte, required []string) (header, error) {
	best, candidates, number, end := header{missing: required}, separators, 0, 0
	for line := range bytes.Lines(head) {
		if number, end = number+1, end+len(line); number > MaxTitleRows+1 {
			break
		}
		if hint, ok := strings.CutPrefix(strings.Trim(string(line), "\"\r\n"), "sep="); ok && utf8.RuneCountInString(hint) == 1 {
			candidates = hint
			continue
		}
		for _, separator := range candidates {
			h := header{separator: separator, line: number, end: end}
			h.names, _ = newCSV(bytes.NewReader(line), separator).Read() // A title need not be CSV.
			h.names = tidy(h.names)
			h.missing = slices.DeleteFunc(slices.Clone(required), func(name string) bool { return h.column(name) >= 0 })
			if len(h.missing) < len(best.missing) || len(h.missing) == len(best.missing) && len(h.names) > len(best.names) {
				best = h
			}
		}
		if len(best.missing) == 0 {
			return best, best.check()
		}
	}
	if len(best.missing) < len(required) {
		return best, fmt.Errorf("row %d: the header has no column %s: add it, or rename the one that holds it", best.line, strings.Join(best.missing, " or "))
	}
	return best, fmt.Errorf("no header in the first %d rows: start the file with a row of column names that has %s", MaxTitleRows, strings.Join(required, ", "))
}

func (h header) column(name string) int {
	key := Key(name)
	return slices.IndexFunc(h.names, func(other string) bool { return Key(other) == key })
}

func (h header) check() error {
	if len(h.names) > MaxColumns || h.end == headBytes {
		return fmt.Errorf("row %d: the header is too long: the limits are %d columns, within the file's first %d KiB", h.line, MaxColumns, headBytes>>10)
	}
	seen := map[string]bool{}
	for _, name := range h.names {
		key := Key(name)
		if !utf8.ValidString(name) {
			return fmt.Errorf("row %d: %w", h.line, ErrNotUTF8)
		} else if key != "" && seen[key] {
			return fmt.Errorf("row %d: two columns are called %.40q: remove or rename one", h.line, name)
		}
		seen[key] = true
	}
	return nil
}

func newCSV(r io.Reader, separator rune) *csv.Reader {
	reader := csv.NewReader(r)
	reader.Comma, reader.FieldsPerRecord = separator, -1
	reader.TrimLeadingSpace = !unicode.IsSpace(separator) // It would swallow empty cells between tabs.
	return reader
}

// tidy trims the cells and drops the empty ones at the end.
func tidy(cells []string) []string {
	used := 0
	for i, cell := range cells {
		if cells[i] = strings.TrimSpace(cell); cells[i] != "" {
			used = i + 1
		}
	}
	return cells[:used]
}
