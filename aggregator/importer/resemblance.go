package importer

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/fleetload/fleetload/shared/resource"
)

// lookalikes lists the columns without which totals are wrong, each with the words
// that people use for it. Misspellings of its first word count too.
var lookalikes = []struct {
	column string
	words  []string
}{
	{"gpu_memory", []string{"gpumemory", "gpumem", "vram"}},
	{"gpu", []string{"gpu", "gres", "accelerator"}},
	{"memory", []string{"memory", "mem", "ram"}},
	{"cpu", []string{"cpu", "core", "processor", "proc"}},
	{"disk", []string{"disk", "storage"}},
	{"resources", []string{"resource", "tres"}},
	{"submitted", []string{"submitted", "submit", "submission"}},
	{"started", []string{"started", "start", "begin", "began"}},
	{"ended", []string{"ended", "end", "finish", "finished", "stop", "stopped", "completed", "completion", "duration", "elapsed", "runtime"}},
	{"state", []string{"status", "state"}},
	{"queue", []string{"queue"}},
	{"user", []string{"user", "owner"}},
}

var (
	wordPattern = regexp.MustCompile(`[A-Z]{2,}s\b|[A-Z]?[a-z]+|[A-Z]+`)
	// What is written without a break before or after a word, as in ncpus, ReqMem and starttime.
	affixes = regexp.MustCompile(`^(?:n|v|num|req|alloc|total|max|min)?(.{3,}?)s?(?:[kmgt]i?b|count|time|date|name|id|at)?$`)
	// A custom resource's name that is only a standard one, in the plural or with a unit.
	nearStandard = regexp.MustCompile(`(?i)^(n|v|num_?)?(cpu|core|gpu|(gpu[_-]?)?mem(ory)?|ram|disk)s?([_-]?[kmgt]i?b)?$`)
)

// resemblance returns the column that an unknown name may have been meant as, if any.
func resemblance(name string) string {
	words := wordPattern.FindAllString(name[:min(len(name), resource.MaxNameBytes)], -1)
	for i := range len(words) - 1 {
		words = append(words, words[i]+words[i+1]) // As in gpu_mem.
	}
	for i, word := range words {
		if words[i] = strings.ToLower(word); len(word) > 2 {
			words = append(words, affixes.FindStringSubmatch(words[i])[1])
		}
	}
	for _, known := range lookalikes {
		if slices.ContainsFunc(words, func(word string) bool { return slices.Contains(known.words, word) || isTypo(word, known.words[0]) }) {
			return known.column
		}
	}
	return ""
}

// isTypo reports whether one slip turns right into word. A short word is
// one letter from too many others, so for it only a swap or a doubled letter counts.
func isTypo(word, right string) bool {
	same := 0
	for same < min(len(word), len(right)) && word[same] == right[same] {
		same++
	}
	w, r := word[same:], right[same:]
	swapped := len(w) > 1 && len(r) > 1 && w[0] == r[1] && w[1] == r[0] && w[2:] == r[2:]
	added := w != "" && w[1:] == r
	if len(right) < len("queue") {
		return swapped || added && same > 0 && w[0] == right[same-1]
	}
	return swapped || added || r != "" && (w == r[1:] || w != "" && w[1:] == r[1:])
}

func (c column) misnamed() error {
	how := ""
	if resource.Name(c.resembles).InBytes() {
		how = " (in bytes, or with a unit as in 64Gi)"
	}
	return fmt.Errorf("%.40q would be ignored, and there is no %s: rename it to %[2]s%s, or to label.NAME if it is something else", c.name, c.resembles, how)
}

// checkCustom refuses a custom resource such as gpus, which would leave the standard one uncharged.
func checkCustom(v resource.Vector) error {
	for name := range v {
		if isStandard(name) || !nearStandard.MatchString(string(name)) {
			continue
		}
		meant := resource.Name(resemblance(string(name)))
		if _, given := v[meant]; !given {
			return fmt.Errorf("resources: %s would not count as %s: rename it, and give any unit with the amount, as in 64Gi", name, meant)
		}
	}
	return nil
}
