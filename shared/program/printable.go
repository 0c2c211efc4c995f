package program

import (
	"bytes"
	"fmt"
	"strings"
	"unicode"
)

// Printable replaces whatever a terminal would act on instead of showing, so
// that names chosen by users stay text.
func Printable(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsGraphic(r) {
			return r
		}
		return unicode.ReplacementChar
	}, text)
}

// PrintableJSON escapes the second block of control characters, which JSON leaves as they are and a terminal acts on.
func PrintableJSON(data []byte) []byte {
	for control := rune(0x80); control < 0xa0 && bytes.IndexByte(data, 0xc2) >= 0; control++ {
		if raw := []byte(string(control)); bytes.Contains(data, raw) {
			data = bytes.ReplaceAll(data, raw, fmt.Appendf(nil, `\u%04x`, control))
		}
	}
	return data
}
