package estimate

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
)

// Every record that is stored passes through here, so only what is rare is left to regular expressions.
var (
	// What spans separators: a UUID, a timestamp, or a date that names its month.
	stamps = regexp.MustCompile(`(?i)[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}` +
		`|\d{4}-?\d\d-?\d\dT\d\d[\d:.-]*Z?` +
		`|(\d\d?[-_ ]?|[-_ ])(` + strings.Join(months, "|") + `)[-_ ]?\d+`)
	months   = strings.Fields("jan feb mar apr may jun jul aug sep oct nov dec")
	counters = []string{"", "run", "job", "task", "id", "no", "try", "attempt", "iter", "rep", "seed", "fold", "part", "shard"}
	// What Kubernetes appends to make the name of a pod, and perhaps of its Job.
	generated = regexp.MustCompile(`(-[bcdfghj-np-tv-xz24-9]{5}){1,2}$`)
)

const (
	separators = "-_.:/#+,=()[] "
	digits     = "0123456789"
	leastHash  = 7 // Shorter ones, such as 70b and a100, are sizes and models.
)

// stem returns a job's name without its dates and run numbers, or the whole name
// if it has nothing else. A short number within a word, as in resnet50, is part of the name.
func stem(name string) string {
	rest := name
	if mayHaveStamp(strings.ToLower(name)) {
		rest = stamps.ReplaceAllLiteralString(name, "-")
	}
	kept := make([]byte, 0, 64)
	for rest != "" {
		gap, word := rest[0], strings.TrimLeft(rest, separators)
		rest = ""
		if end := strings.IndexAny(word, separators); end >= 0 {
			word, rest = word[:end], word[end:]
		}
		bare := strings.TrimRight(word, digits)
		number := word[len(bare):]
		switch {
		case word == "", number != "" && slices.Contains(counters, strings.ToLower(bare)):
			continue
		case len(word) >= leastHash && strings.Trim(word, digits+"abcdef") == "":
			continue
		case len(number) >= 6: // A date, but not the size in batch1024.
			word = bare
		case len(number) >= 4 && strings.HasPrefix(number[len(number)-4:], "20"): // A year.
			word = word[:len(word)-4]
		}
		if len(kept) > 0 {
			kept = append(kept, gap)
		}
		kept = append(kept, word...)
	}
	return cmp.Or(string(kept), name)
}

// mayHaveStamp is false for most names in lower case that stamps would not match, and for none that it would.
func mayHaveStamp(name string) bool {
	if len(name) >= 36 && strings.Count(name, "-") >= 4 {
		return true
	}
	for i := 1; i < len(name); i++ {
		if name[i] < '0' || name[i] > '9' || '0' <= name[i-1] && name[i-1] <= '9' {
			continue
		}
		before := strings.TrimRight(name[:i], "-_ ")
		if name[i-1] == 't' && i > 8 || slices.Contains(months, before[max(len(before)-3, 0):]) {
			return true
		}
	}
	return false
}
