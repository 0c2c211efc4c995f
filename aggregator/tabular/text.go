// Package tabular reads files as people and spreadsheets save them.
//
// A file gives the same cells, numbers and times however it is compressed, encoded,
// separated or spelt, or else an error that names the cause. What could be read in
// two ways is never guessed. Memory does not grow with the file.
package tabular

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"

	"github.com/klauspost/compress/gzip"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	"golang.org/x/text/unicode/norm"
)

// headBytes is how much of a file is looked at to tell its form.
const headBytes = 64 << 10

// ErrNotUTF8 is the complaint about text in a legacy encoding, whose letters cannot be told.
var ErrNotUTF8 = errors.New("the text is not UTF-8: save the file as UTF-8")

// Text returns a file's text: unzipped, without a byte-order mark, converted from
// UTF-16 if the mark says so, with accents composed, and with every line ending in \n or \r\n.
func Text(file io.Reader) (*bufio.Reader, error) {
	raw := bufio.NewReaderSize(file, headBytes)
	if file = raw; startsWith(raw, "\x1f\x8b") {
		unzipped, err := gzip.NewReader(raw)
		if err != nil {
			return nil, damaged(err)
		}
		file = gzipReader{unzipped}
	}
	decoded := transform.NewReader(file, unicode.BOMOverride(transform.Nop))
	text := bufio.NewReaderSize(transform.NewReader(decoded, transform.Chain(lineEnds{}, norm.NFC)), headBytes)
	switch head, err := text.Peek(headBytes); {
	case err != nil && !errors.Is(err, io.EOF):
		return nil, err
	case len(head) < headBytes && len(bytes.TrimSpace(head)) == 0:
		return nil, errors.New("the file is empty")
	case startsWith(text, "PK\x03\x04"):
		return nil, errors.New("the file is a workbook or a zip archive: save it as CSV, or unpack it")
	case bytes.IndexByte(head, 0) >= 0:
		return nil, errors.New("the file is not text: save it as UTF-8, plain or compressed with gzip")
	}
	return text, nil
}

func startsWith(r *bufio.Reader, prefix string) bool {
	head, _ := r.Peek(len(prefix)) // The next read meets the error again.
	return string(head) == prefix
}

// gzipReader says that its errors are the compression's.
type gzipReader struct{ io.Reader }

func (r gzipReader) Read(p []byte) (int, error) {
	n, err := r.Reader.Read(p)
	if err != nil && !errors.Is(err, io.EOF) {
		err = damaged(err)
	}
	return n, err
}

func damaged(err error) error {
	return fmt.Errorf("the gzip file is damaged or cut short (%w): copy it again", err)
}

// lineEnds turns a lone \r, with which some Mac spreadsheets end lines, into \n.
type lineEnds struct{ transform.NopResetter }

func (lineEnds) Transform(dst, src []byte, atEOF bool) (written, read int, err error) {
	n := copy(dst, src)
	if n < len(src) {
		err = transform.ErrShortDst
	} else if !atEOF && bytes.HasSuffix(src, []byte("\r")) {
		n, err = n-1, transform.ErrShortSrc
	}
	for at := 0; ; at++ {
		next := bytes.IndexByte(src[at:n], '\r')
		if next < 0 {
			return n, n, err
		}
		if at += next; !bytes.HasPrefix(src[at:], []byte("\r\n")) {
			dst[at] = '\n'
		}
	}
}
