package tabular

import (
	"bytes"
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"unicode"
)

// Numbers reads a file's numbers. The zero value suits a file that has shown no decimal comma.
type Numbers struct{ decimalComma bool }

var (
	commaFraction = regexp.MustCompile(`^-?\d+,\d+$`)
	// 1,234 and 1.234 are a thousand times more in one country than in the next.
	eitherWay = regexp.MustCompile(`^[+-]?[1-9]\d{0,2}[.,]\d{3}$`)
	// Thousands set apart by commas, by points, and by spaces or apostrophes.
	grouped = regexp.MustCompile(`^[+-]?[1-9]\d{0,2}(?:(?:(,)\d{3})+(?:\.\d+)?|(?:(\.)\d{3})+(?:,\d+)?|(?:([ '\x{a0}\x{202f}])\d{3})+(?:[.,]\d+)?)$`)
)

// numbersIn looks among a file's first rows for a comma that can only be a decimal one.
func numbersIn(rows []byte, separator rune) Numbers {
	for cell := range bytes.FieldsFuncSeq(rows, func(r rune) bool { return r == separator || r == '\n' }) {
		if cell = bytes.Trim(cell, " \"\r"); bytes.ContainsRune(cell, ',') && commaFraction.Match(cell) && !eitherWay.Match(cell) {
			return Numbers{decimalComma: true}
		}
	}
	return Numbers{}
}

// Plain rewrites the number at the start of a cell with a decimal point and no
// thousands separators. It keeps what follows, such as a unit.
func (n Numbers) Plain(cell string) (string, error) {
	if !strings.ContainsFunc(cell, n.isForeign) && strings.Count(cell, ".") < 2 {
		return cell, nil
	}
	end := len(cell) - len(strings.TrimLeft(cell, "+-0123456789.,' \u00a0\u202f"))
	number := strings.TrimRightFunc(cell[:end], unicode.IsSpace)
	unit := strings.ReplaceAll(cell[len(number):], "\u00a0", " ")
	if eitherWay.MatchString(number) {
		if strings.Contains(number, ",") != n.decimalComma {
			whole, part := number[:len(number)-4], number[len(number)-3:]
			return "", fmt.Errorf("%.40q could be thousands or a fraction: write %s%s or %s.%s0", cell, whole, part, whole, part)
		}
	} else if m := grouped.FindStringSubmatch(number); m != nil {
		number = strings.ReplaceAll(number, m[1]+m[2]+m[3], "")
	}
	if strings.Count(number, ",") == 1 && !strings.Contains(number, ".") {
		number = strings.Replace(number, ",", ".", 1)
	}
	return number + unit, nil
}

// isForeign reports whether a character may need rewriting.
func (n Numbers) isForeign(r rune) bool {
	return r == ',' || r == ' ' || r == '\'' || r > unicode.MaxASCII || r == '.' && n.decimalComma
}

// Float reads a cell that holds a finite number and nothing else.
func (n Numbers) Float(cell string) (float64, error) {
	plain, err := n.Plain(cell)
	if err != nil {
		return 0, err
	}
	value, err := strconv.ParseFloat(plain, 64)
	if err != nil || math.IsNaN(value) || math.IsInf(value, 0) {
		return 0, fmt.Errorf("%.40q is not a number: write one such as 0.25, or leave the cell empty", cell)
	}
	return value, nil
}
