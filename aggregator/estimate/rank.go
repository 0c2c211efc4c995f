package estimate

import (
	"cmp"
	"slices"
	"strings"

	"github.com/fleetload/fleetload/aggregator/ledger"
	"github.com/fleetload/fleetload/shared/record"
	"github.com/fleetload/fleetload/shared/resource"
)

// Worth puts resource-seconds on one scale, in core-seconds. The weights are roughly those of cloud prices.
func Worth(seconds map[resource.Name]float64) float64 {
	return seconds[resource.CPU] + 32*seconds[resource.GPU] + seconds[resource.Memory]/(8<<30)
}

// Activity is what the ledger's entries alone say of a pipeline. It is enough to choose those worth reading.
type Activity struct {
	started, completed int64 // Allocations.
	held               ledger.Totals

	named   bool        // By its records' own field.
	several bool        // It has had more than one run.
	job     string      // Until then, its only job,
	span    ledger.Span // and when that ran.
}

// Post adds an entry, or with a sign of -1 takes it away.
func (a *Activity) Post(e *ledger.Entry, sign int64) {
	if e.Is(ledger.First) {
		a.started += sign
	}
	if e.State == record.Completed {
		a.completed += sign
	}
	if e.To != ledger.Open {
		a.held.Add(&e.Resources, sign*e.Len())
	}
	a.named = a.named || e.Account.Pipeline != ""
	a.see(e.Job, e.Span)
}

// Merge adds other to a.
func (a *Activity) Merge(other *Activity) {
	a.started, a.completed = a.started+other.started, a.completed+other.completed
	a.held.Merge(&other.held)
	a.named, a.several = a.named || other.named, a.several || other.several
	a.see(other.job, other.span)
}

func (a *Activity) see(job string, span ledger.Span) {
	if a.job == "" {
		a.job, a.span = strings.Clone(job), span
	}
	a.several = a.several || job != a.job || !a.span.Widen(longestPause.Milliseconds()).Overlaps(span.Widen(1))
	a.span = ledger.Span{From: min(a.span.From, span.From), To: max(a.span.To, span.To)}
}

// Empty reports whether nothing of the pipeline started.
func (a *Activity) Empty() bool { return a.started == 0 }

// recurs is false for a service, whose pods never complete.
func (a *Activity) recurs() bool { return a.named || a.several && a.started > 1 && a.completed > 0 }

// Largest returns the recurring pipelines that held most, and so have most to save. Those with too few runs for
// an estimate come last.
func Largest(all map[Key]*Activity, s Settings, limit int) []Key {
	type candidate struct {
		Key
		lacking int64 // 1 with too few runs.
		worth   float64
	}
	var candidates []candidate
	for key, a := range all {
		if !a.recurs() {
			continue
		}
		seconds := map[resource.Name]float64{}
		for name, sum := range a.held.All {
			seconds[name] = sum.Float() / float64(name.Unit()) / 1000
		}
		candidates = append(candidates, candidate{key, min(max(int64(s.MinRuns)-a.completed, 0), 1), Worth(seconds)})
	}
	slices.SortFunc(candidates, func(a, b candidate) int {
		return cmp.Or(cmp.Compare(a.lacking, b.lacking), cmp.Compare(b.worth, a.worth), a.compare(b.Key))
	})
	keys := make([]Key, min(len(candidates), limit))
	for i := range keys {
		keys[i] = candidates[i].Key
	}
	return keys
}
