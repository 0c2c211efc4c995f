package program

import (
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
