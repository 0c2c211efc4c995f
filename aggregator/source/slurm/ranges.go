package slurm

import (
	"fmt"
	"iter"
	"strings"

	"github.com/fleetload/fleetload/shared/record"
)

// parseRanges reads numbers such as 1,4-6,10-20:5. Each keeps the width of its range's first.
// It stops short of listing more than most.
func parseRanges(text string, most int) (numbers []string, ok bool) {
	for part := range strings.SplitSeq(text, ",") {
		part, stride, strided := strings.Cut(part, ":")
		low, high, ranged := strings.Cut(part, "-")
		if !strided {
			stride = "1"
		}
		if !ranged {
			high = low
		}
		from, okFrom := whole(low)
		to, okTo := whole(high)
		step, okStep := whole(stride)
		if !okFrom || !okTo || !okStep || step == 0 || to < from || (to-from)/step >= int64(most-len(numbers)) {
			return nil, false
		}
		for n := from; n <= to; n += step {
			numbers = append(numbers, fmt.Sprintf("%0*d", len(low), n))
		}
	}
	return numbers, true
}

// parseHosts lists the names in an expression such as gpu[01-04],rack[1-2]n[1,3].
func parseHosts(text string) (hosts []string, err error) {
	if absent(text) {
		return nil, nil
	}
	if !strings.ContainsAny(text, ",[") {
		return []string{text}, nil
	}
	for item := range items(text, '[', ']') {
		names, ok := expandHost(item, record.MaxNodes-len(hosts))
		if !ok {
			return nil, fmt.Errorf("%.60q is not a list of up to %d nodes, such as gpu[01-04]", text, record.MaxNodes)
		}
		hosts = append(hosts, names...)
	}
	return hosts, nil
}

func expandHost(item string, most int) (names []string, ok bool) {
	const mostBrackets, longestText = 5, 253 // Slurm's dimensions, and a host's name.
	if strings.Count(item, "[") > mostBrackets {
		return nil, false
	}
	for names = []string{""}; item != ""; {
		text, rest, bracketed := strings.Cut(item, "[")
		numbers := []string{""}
		if item = ""; bracketed {
			var ranges string
			if ranges, item, ok = strings.Cut(rest, "]"); ok {
				numbers, ok = parseRanges(ranges, most/len(names))
			}
		}
		if bracketed && !ok || len(text) > longestText {
			return nil, false
		}
		longer := make([]string, 0, len(names)*len(numbers))
		for _, name := range names {
			for _, number := range numbers {
				longer = append(longer, name+text+number)
			}
		}
		names = longer
	}
	return names, len(names) <= most
}

// items splits a list at the commas that are outside brackets.
func items(list string, opening, closing byte) iter.Seq[string] {
	return func(yield func(string) bool) {
		start, inside := 0, false
		for i := range len(list) {
			switch c := list[i]; {
			case c == opening || c == closing:
				inside = c == opening
			case c == ',' && !inside:
				if !yield(list[start:i]) {
					return
				}
				start = i + 1
			}
		}
		yield(list[start:])
	}
}
