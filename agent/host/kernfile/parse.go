package kernfile

import (
	"bytes"
	"math"
)

// Int parses a decimal number, with optional space around it.
func Int(data []byte) (int64, bool) {
	data = bytes.TrimSpace(data)
	var n int64
	for _, c := range data {
		digit := int64(c - '0')
		if digit > 9 || n > (math.MaxInt64-digit)/10 {
			return 0, false
		}
		n = n*10 + digit
	}
	return n, len(data) > 0
}

// Line returns the rest of the first line whose first word is key, or nil.
func Line(data []byte, key string) []byte {
	for from := 0; from < len(data); {
		i := bytes.Index(data[from:], []byte(key))
		if i < 0 {
			break
		}
		start, end := from+i, from+i+len(key)
		if (start == 0 || data[start-1] == '\n') && end < len(data) && (data[end] == ' ' || data[end] == '\t') {
			rest, _, _ := bytes.Cut(data[end+1:], []byte("\n"))
			return rest
		}
		from = start + 1
	}
	return nil
}

// Field parses the number that ends the line whose first word is key, as in
// "oom_kill 2", "size 4 8192" or "some avg10=0.00 total=17".
func Field(data []byte, key string) (int64, bool) {
	line := Line(data, key)
	return Int(line[bytes.LastIndexAny(line, " =")+1:])
}

// CountCPUs returns the size of a CPU list such as "0-3,8".
func CountCPUs(list []byte) (int64, bool) {
	const maxCPU = 1 << 20 // Keeps the count, and its multiples, from overflowing.
	var count int64
	for span := range bytes.SplitSeq(list, []byte(",")) {
		from, to, isRange := bytes.Cut(span, []byte("-"))
		if !isRange {
			to = from
		}
		first, firstOK := Int(from)
		last, lastOK := Int(to)
		if !firstOK || !lastOK || last < first || last > maxCPU {
			return 0, false
		}
		count += last - first + 1
	}
	return count, true
}
