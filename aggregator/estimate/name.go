package estimate

import (
	"cmp"
	"regexp"
	"strings"
)

var (
	// What spans separators: a UUID, a timestamp, or a date that names its month.
	stamps = regexp.MustCompile(`(?i)[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}` +
		`|\d{4}-?\d\d-?\d\dT\d\d[\d:.-]*Z?` +
		`|(\d\d?[-_ ]?|[-_ ])(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[-_ ]?\d+`)
	words      = regexp.MustCompile(`[^-_.:/#+,=()\[\] ]+`)
	counter    = regexp.MustCompile(`(?i)^(run|job|task|id|no|try|attempt|iter|rep|seed|fold|part|shard)?\d+$`)
	hash       = regexp.MustCompile(`^[0-9a-f]{7,}$`)   // Shorter ones, such as 70b and a100, are sizes and models.
	longNumber = regexp.MustCompile(`(\d{6,}|20\d\d)$`) // A date or a year, but not the size in batch1024.
	// What Kubernetes appends to make the name of a pod, and perhaps of its Job.
	generated = regexp.MustCompile(`(-[bcdfghj-np-tv-xz24-9]{5}){1,2}$`)
)

// stem returns a job's name without its dates and run numbers, or the whole name
// if it has nothing else. A short number within a word, as in resnet50, is part of the name.
func stem(name string) string {
	bare := stamps.ReplaceAllLiteralString(name, "-")
	var kept strings.Builder
	previous := 0
	for _, at := range words.FindAllStringIndex(bare, -1) {
		gap, word := bare[previous:at[0]], bare[at[0]:at[1]]
		if previous = at[1]; counter.MatchString(word) || hash.MatchString(word) {
			continue
		}
		if kept.Len() > 0 {
			kept.WriteByte(gap[0])
		}
		kept.WriteString(longNumber.ReplaceAllLiteralString(word, ""))
	}
	return cmp.Or(kept.String(), name)
}
