package slurm

import (
	"bytes"
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"strings"

	"github.com/rs/zerolog"
)

// listing is the layout of a command's rows. Every field ends with the delimiter.
type listing struct {
	delimiter string
	columns   []column
}

// newDelimiter returns one that is in no job's name, since nobody could know it.
func newDelimiter() string { return "~" + rand.Text()[:6] }

// readRows visits each row that a command prints. Rows that cannot be read are counted
// in the log, and are an error only if there are no others.
func (s *scheduler) readRows(ctx context.Context, l *listing, visit func(*row) error, command ...string) error {
	s.shared.trim()
	return s.run(ctx, func(output io.Reader) error {
		var (
			r          row
			read, bad  int
			firstFault error
		)
		scanner := newScanner(output)
		for scanner.Split(l.splitRows); scanner.Scan(); read++ {
			r = row{}
			err := l.fill(&r, scanner.Text())
			if err == nil {
				err = visit(&r)
			}
			if err != nil {
				if bad++; bad == 1 {
					firstFault = fmt.Errorf("job %.40q: %w", r[jobID], err)
				}
			}
		}
		if err := scanner.Err(); err != nil || bad == 0 {
			return err
		} else if bad == read {
			return fmt.Errorf("none of its rows can be read: %w", firstFault)
		}
		zerolog.Ctx(ctx).Warn().Str("command", command[0]).Int("rows", bad).AnErr("first", firstFault).Msg("left out rows that cannot be read")
		return nil
	}, command...)
}

// splitRows is a bufio.SplitFunc. A name may have line breaks, so a row ends only with its last field.
func (l *listing) splitRows(data []byte, atEOF bool) (advance int, token []byte, err error) {
	for delimiters := 0; ; {
		length := bytes.IndexByte(data[advance:], '\n')
		if length < 0 && atEOF && len(data) > 0 {
			return len(data), data, nil
		} else if length < 0 {
			return 0, nil, nil
		}
		delimiters += bytes.Count(data[advance:advance+length], []byte(l.delimiter))
		if advance += length + 1; delimiters >= len(l.columns) {
			return advance, data[:advance], nil
		}
	}
}

func (l *listing) fill(r *row, text string) error {
	for _, c := range l.columns {
		value, rest, ok := strings.Cut(text, l.delimiter)
		if !ok {
			return fmt.Errorf("%s is missing", columnNames[c])
		}
		r[c], text = strings.TrimSpace(value), rest
	}
	return nil
}
