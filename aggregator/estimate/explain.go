package estimate

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/fleetload/fleetload/shared/resource"
)

// String says how far the request can be trusted.
func (b Backtest) String() string {
	if b.Runs == 0 {
		return "not back-tested: too few runs had ended before another was submitted"
	}
	var saved, lost []string
	for _, unit := range []struct {
		resource.Name
		word string
		size float64
	}{{resource.GPU, "GPU", 1}, {resource.CPU, "core", 1}, {resource.Memory, "GiB", 1024 * mib}} {
		hours := b.Saved[unit.Name] / unit.size / 3600
		digits := 0
		if math.Abs(hours) < 10 {
			digits = 1
		}
		switch text := strconv.FormatFloat(math.Abs(hours), 'f', digits, 64) + " " + unit.word + "-hours"; {
		case hours >= 0.05:
			saved = append(saved, text)
		case hours <= -0.05:
			lost = append(lost, text)
		}
	}
	text := fmt.Sprintf("would have fitted %d of the last %d runs", b.Fitted, b.Runs)
	if b.Runs == 1 {
		text = []string{"would not", "would"}[b.Fitted] + " have fitted the one run that could be tested"
	}
	if len(saved) > 0 {
		text += " and saved " + strings.Join(saved, ", ")
	}
	if len(lost) > 0 {
		text += ", at a cost of " + strings.Join(lost, ", ")
	}
	if b.Undecided > 0 {
		text += fmt.Sprintf("; %d more ran out of less than they would have had", b.Undecided)
	}
	return text
}

// Cautions returns what to know before pasting a request, which may be the zero one.
func (p *Pipeline) Cautions(s Settings, q Request) (notes []string) {
	runs := last(p.evidence(), s.LastRuns)
	for _, short := range []struct {
		Outcome
		of string
	}{{OutOfMemory, "memory"}, {OutOfTime, "time"}} {
		var ids []string
		for _, r := range slices.Backward(runs) {
			if r.Outcome == short.Outcome {
				ids = append(ids, r.ID)
			}
		}
		if len(ids) > 0 {
			notes = append(notes, fmt.Sprintf("Out of %s: %d of the last %d runs, most recently %s. They show only that it needs more than they had.",
				short.of, len(ids), len(runs), ids[0]))
		}
	}
	if q.Basis[resource.GPU] == Measured && q.Resources[resource.GPU] < runs[len(runs)-1].Asked[resource.GPU] {
		notes = append(notes, "This is fewer GPUs than it last asked for. Check that the job does not count on their number.")
	}
	return notes
}
