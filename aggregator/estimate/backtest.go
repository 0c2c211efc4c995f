package estimate

import (
	"sort"

	"github.com/fleetload/fleetload/shared/resource"
)

// Trial is a past run beside the request that it would have been given.
type Trial struct {
	Run     *Run
	Earlier []*Run // The runs that the request came from.
	Request Request
}

// Trials replays the pipeline's newest runs, each with only the runs that had
// ended when it was submitted. One run fewer than the minimum is enough there,
// so that the first estimate already has a trial behind it.
func (p *Pipeline) Trials(newest int, s Settings) (trials []Trial) {
	runs := p.evidence()
	for _, r := range last(runs, newest) {
		ended := sort.Search(len(runs), func(i int) bool { return runs[i].Ended.After(r.Submitted) || !runs[i].Ended.Before(r.Ended) })
		earlier := last(runs[:ended], s.LastRuns)
		if request, err := recommend(earlier, max(s.MinRuns-1, 1)); err == nil {
			trials = append(trials, Trial{r, earlier, request})
		}
	}
	return trials
}

// Backtest is how the requests would have done.
type Backtest struct {
	Runs      int // Zero if no run had enough before it.
	Fitted    int
	Undecided int // Besides Runs: these ran out of less than they would have been given.

	// Saved is resource-seconds in base units, had each run taken as long as it did.
	// One that would not have fitted counts against it, since it would have been run again.
	Saved map[resource.Name]float64
}

func backtest(trials []Trial) Backtest {
	b := Backtest{Saved: map[resource.Name]float64{}}
	for _, t := range trials {
		fits := t.Fits()
		if fits && t.Run.Outcome != Completed {
			b.Undecided++
			continue
		}
		if b.Runs++; fits {
			b.Fitted++
		}
		for _, name := range Planned {
			if t.Request.Basis[name] == Measured || t.Request.Basis[name] == Raised {
				b.Saved[name] += t.saved(name, fits) / float64(name.Unit())
			}
		}
	}
	return b
}

// Fits reports whether the request covers all that the run is known to have needed.
func (t Trial) Fits() bool {
	r, q := t.Run, t.Request
	for _, name := range []resource.Name{resource.Memory, resource.GPUMemory} {
		if given, ok := q.Resources[name]; ok && r.Peak[name] > given {
			return false
		}
	}
	if gpus, ok := r.gpuNeed(); ok && gpus > q.Resources[resource.GPU] {
		return false
	}
	memory, limited := q.Resources[resource.Memory]
	if r.Outcome == OutOfMemory && limited && memory <= r.memoryBound() || r.Outcome == OutOfTime && q.TimeLimit <= r.TimeLimit {
		return false
	}
	return r.durationWith(q) <= q.TimeLimit
}

func (t Trial) saved(name resource.Name, fits bool) (saved float64) {
	if _, limited := t.Run.Asked[name]; !limited {
		return 0
	}
	for _, a := range t.Run.parts {
		saved -= float64(t.Request.Resources[name]) * float64(a.nodes()) * min(a.duration(), t.Request.TimeLimit).Seconds()
		if fits {
			saved += a.heldSeconds(name)
		}
	}
	return saved
}
