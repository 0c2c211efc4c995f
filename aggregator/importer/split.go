package importer

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"regexp"

	"github.com/fleetload/fleetload/aggregator/tabular"
)

// jsonFile is JSON objects one after another or in arrays, on a line each or on many.
type jsonFile struct {
	scanner *bufio.Scanner
	at      position // Of the next byte.
	inArray bool
}

// position is a place in a file. The count tells apart the records of an array that is all on one line.
type position struct{ line, count int }

func (p position) wrap(err error) error {
	if err != nil && p.count > 1 {
		return fmt.Errorf("row %d, record %d: %w", p.line, p.count, err)
	}
	return inRow(p.line, err)
}

// jsonRecord is an object whose brackets match. It may yet be malformed.
type jsonRecord struct {
	text []byte
	at   position
}

const comment = "(?:#|//|```).*"

var (
	jsonStart   = regexp.MustCompile(`^(?:\s|` + comment + `\n)*(?:\{|\[\s*[{\]])`)
	commentLine = regexp.MustCompile(`^` + comment)
)

var errUnclosed = errors.New("the record is cut short: a quotation mark or a bracket is never closed")

func isJSON(text *bufio.Reader) bool {
	head, _ := text.Peek(text.Buffered())
	return jsonStart.Match(head)
}

// fullReader fills each buffer, because a Scanner looks at a record from its start after every read.
type fullReader struct{ io.Reader }

func (r fullReader) Read(p []byte) (n int, err error) {
	for n < len(p) && err == nil {
		var more int
		more, err = r.Reader.Read(p[n:])
		n += more
	}
	return n, err
}

func newJSONFile(text io.Reader) *jsonFile {
	f := &jsonFile{scanner: bufio.NewScanner(fullReader{text}), at: position{line: 1}}
	f.scanner.Buffer(make([]byte, 256<<10), tabular.MaxRowBytes)
	f.scanner.Split(f.split)
	return f
}

func (f *jsonFile) next() (jsonRecord, int, error) {
	if !f.scanner.Scan() {
		err := f.scanner.Err()
		if errors.Is(err, bufio.ErrTooLong) {
			err = fmt.Errorf("the record is longer than the limit of %d MiB, or a bracket is never closed", tabular.MaxRowBytes>>20)
		} else if err == nil && f.inArray {
			err = errors.New("the file is cut short: its array is never closed")
		}
		f.at.count++
		return jsonRecord{}, 0, cmp.Or(f.at.wrap(err), io.EOF)
	}
	f.at.count++
	one := jsonRecord{text: bytes.Clone(f.scanner.Bytes()), at: f.at}
	f.pass(one.text)
	return one, len(one.text), nil
}

func (f *jsonFile) pass(text []byte) {
	if lines := bytes.Count(text, []byte("\n")); lines > 0 {
		f.at = position{line: f.at.line + lines}
	}
}

// split is a bufio.SplitFunc whose tokens are objects.
func (f *jsonFile) split(data []byte, atEOF bool) (int, []byte, error) {
	for i := 0; i < len(data); i++ {
		switch c := data[i]; {
		case c == '\n':
			f.at = position{line: f.at.line + 1}
		case c == ' ' || c == '\t' || c == '\r' || c == ',':
		case c == '[' && !f.inArray || c == ']' && f.inArray:
			f.inArray = !f.inArray
		case c == '{':
			length, err := objectLength(data[i:])
			if length > 0 {
				return i + length, data[i : i+length], nil
			} else if atEOF {
				err = errUnclosed
			}
			return i, nil, err
		case !atEOF && !bytes.ContainsRune(data[i:], '\n'):
			return i, nil, nil
		case bytes.HasPrefix(data[i:], []byte("\uFEFF")): // Left by joining files.
			i += len("\uFEFF") - 1
		case commentLine.Match(data[i:]):
			i += len(commentLine.Find(data[i:])) - 1
		default:
			line, _, _ := bytes.Cut(data[i:], []byte("\n"))
			return i, nil, fmt.Errorf(`%.40q is not a record: write one as {"id": "1", "resources": {"cpu": 8}}`, line)
		}
	}
	return len(data), nil, nil
}

// objectLength returns the length of the object that data starts with, or 0 if it goes on past data.
func objectLength(data []byte) (int, error) {
	for i, depth := 0, 0; i < len(data); i++ {
		switch data[i] {
		case '{':
			depth++
		case '}':
			if depth--; depth == 0 {
				return i + 1, nil
			}
		case '"':
			for i++; i < len(data) && data[i] != '"'; i++ {
				switch data[i] {
				case '\\':
					i++
				case '\n':
					return 0, errUnclosed
				}
			}
		}
	}
	return 0, nil
}
