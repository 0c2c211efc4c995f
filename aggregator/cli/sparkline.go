package cli

import (
	"cmp"
	"fmt"
	"math"
	"slices"
)

// trend is a series to draw beneath a table.
type trend struct {
	title  string
	values []*float64 // Nil in a gap.
	format func(float64) cell
	top    float64 // Of the scale, unless a value is higher.
}

// sparklines draws each trend that has any value. Where several values share a character it shows the highest.
func sparklines(trends []trend, width int) (lines []field) {
	const beside = 45 // Room for a title and the range.
	levels := []rune("▁▂▃▄▅▆▇█")
	for _, t := range trends {
		highs := slices.Repeat([]float64{-1}, min(len(t.values), max(width-beside, 10)))
		low := math.Inf(1)
		for i, v := range t.values {
			if at := i * len(highs) / len(t.values); v != nil {
				highs[at], low = max(highs[at], *v), min(low, *v)
			}
		}
		if math.IsInf(low, 1) {
			continue
		}
		high, line := slices.Max(highs), slices.Repeat([]rune{' '}, len(highs))
		for i, v := range highs {
			if v >= 0 {
				line[i] = levels[int(math.Round(v/cmp.Or(max(high, t.top), 1)*float64(len(levels)-1)))]
			}
		}
		lines = append(lines, field{title: t.title, cell: cell{shown: fmt.Sprintf("%s  %s to %s", string(line), t.format(low).shown, t.format(high).shown)}})
	}
	return lines
}
