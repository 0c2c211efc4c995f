package estimate

import (
	"cmp"
	"slices"
	"strings"

	"github.com/fleetload/fleetload/aggregator/ledger"
	"github.com/fleetload/fleetload/aggregator/load"
	"github.com/fleetload/fleetload/shared/record"
	"github.com/fleetload/fleetload/shared/resource"
)

// inCores puts resources on one scale. The weights are roughly those of cloud prices.
func inCores(cores, gpus, bytes float64) float64 { return cores + 32*gpus + bytes/(8<<30) }

// Worth returns a back-test's savings as core-seconds.
func Worth(saved map[resource.Name]float64) float64 {
	return inCores(saved[resource.CPU], saved[resource.GPU], saved[resource.Memory])
}

// Activity is what the ledger's entries alone say of a pipeline. It is enough to choose those worth reading.
type Activity struct {
	started, completed int64 // Allocations.
	held               int64 // As core-seconds, which are whole so that a reversal is exact.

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
		const most = 1 << 44 // It keeps absurd records from overflowing.
		of := &e.Resources.Standard
		cores := inCores(float64(of[load.CPU])/resource.Milli, float64(of[load.GPU])/resource.Milli, float64(of[load.Memory]))
		a.held += sign * int64(min(cores*float64(e.Len())/1000, most))
	}
	a.named = a.named || e.Account.Pipeline != ""
	a.see(e.Job, e.Span)
}

// Merge adds other to a.
func (a *Activity) Merge(other *Activity) {
	a.started, a.completed, a.held = a.started+other.started, a.completed+other.completed, a.held+other.held
	a.named, a.several = a.named || other.named, a.several || other.several
	a.see(other.job, other.span)
}

func (a *Activity) see(job string, span ledger.Span) {
	if a.job == "" {
		a.job, a.span = strings.Clone(job), span
	}
	a.several = a.several || job != a.job || !a.span.Widen(LongestPause.Milliseconds()).Overlaps(span.Widen(1))
	a.span = ledger.Span{From: min(a.span.From, span.From), To: max(a.span.To, span.To)}
}

// recurs is false for a service, whose pods never complete.
func (a *Activity) recurs() bool {
	return a.named && a.started > 0 || a.several && a.started > 1 && a.completed > 0
}

// Largest returns the recurring pipelines that held most, and so have most to save.
// Those with too few runs for an estimate come last.
func Largest(all map[Key]*Activity, s Settings, limit int) []Key {
	type candidate struct {
		Key
		enough, held int64
	}
	candidates := make([]candidate, 0, len(all))
	for key, a := range all {
		if a.recurs() {
			candidates = append(candidates, candidate{key, min(a.completed/int64(s.MinRuns), 1), a.held})
		}
	}
	slices.SortFunc(candidates, func(a, b candidate) int {
		if order := cmp.Or(cmp.Compare(b.enough, a.enough), cmp.Compare(b.held, a.held)); order != 0 {
			return order
		}
		return a.compare(b.Key)
	})
	keys := make([]Key, min(len(candidates), limit))
	for i := range keys {
		keys[i] = candidates[i].Key
	}
	return keys
}
