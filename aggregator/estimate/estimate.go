// Package estimate says what the next run of a recurring job should ask for.
//
// An estimate is a function of the runs and the settings, so it is never stale.
// A run that ran out of memory or time only ever raises a request. What nobody
// measured is left as it was last asked for. A back-test uses only the runs that
// had ended when the run under test was submitted.
package estimate

import (
	"fmt"
	"slices"
	"time"

	"github.com/fleetload/fleetload/aggregator/estimate/solver"
	"github.com/fleetload/fleetload/shared/resource"
)

// Settings shape an estimate.
type Settings struct {
	solver.Prices
	MinRuns   int             // Fewer completed runs give no estimate.
	LastRuns  int             // How many of the newest runs count.
	Slot      time.Duration   // If zero, it suits the longest run.
	Container resource.Vector // What it lacks comes from the newest run.
}

// Defaults are the settings that the published figures were measured with.
var Defaults = Settings{Prices: solver.DefaultPrices, MinRuns: 3, LastRuns: 50}

// Check refuses settings that can give no estimate.
func (s Settings) Check() error {
	if s.MinRuns < 1 || s.MinRuns > s.LastRuns || s.LastRuns > solver.MaxRuns {
		return fmt.Errorf("the minimum is %d runs and the last %d count: the minimum must be from 1 to that number, which is at most %d",
			s.MinRuns, s.LastRuns, solver.MaxRuns)
	}
	if s.Slot < 0 || s.Slot%time.Second != 0 {
		return fmt.Errorf("the slot is %s: it must be whole seconds, such as 5s or 15m", s.Slot)
	}
	for name, amount := range s.Container {
		if !slices.Contains(Planned, name) || amount <= 0 {
			return fmt.Errorf("the container has %s=%s: give it cpu, memory or gpu above zero", name, name.Format(amount))
		}
	}
	return s.Prices.Check()
}

// Reach returns how many runs an estimate looks at: those that count, and as many before them for the back-test.
func (s Settings) Reach() int { return 2 * s.LastRuns }

// Advice is a request with the evidence for it.
type Advice struct {
	Request  Request
	Backtest Backtest
}

// TooFewRuns is why a pipeline has no estimate.
type TooFewRuns struct{ Completed, Needed int }

func (e TooFewRuns) Error() string {
	return fmt.Sprintf("too few runs: %d completed, and an estimate needs %d", e.Completed, e.Needed)
}

// Advise returns the request for the next run. Its only error is TooFewRuns.
func (p *Pipeline) Advise(s Settings) (Advice, error) {
	request, err := recommend(last(p.evidence(), s.LastRuns), s.MinRuns)
	if err != nil {
		return Advice{}, err
	}
	return Advice{request, backtest(p.Trials(s.LastRuns, s))}, nil
}

// HasEnough reports whether the pipeline has the runs for an estimate.
func (p *Pipeline) HasEnough(s Settings) bool {
	return len(completed(last(p.evidence(), s.LastRuns))) >= s.MinRuns
}

// evidence returns the runs that say something about need, in the order that they ended.
func (p *Pipeline) evidence() []*Run {
	runs := slices.DeleteFunc(slices.Clone(p.Runs), func(r *Run) bool { return !r.Counts() })
	slices.SortStableFunc(runs, func(a, b *Run) int { return a.Ended.Compare(b.Ended) })
	return runs
}

func last(runs []*Run, n int) []*Run { return runs[max(len(runs)-n, 0):] }

func completed(runs []*Run) []*Run {
	return slices.DeleteFunc(slices.Clone(runs), func(r *Run) bool { return r.Outcome != Completed })
}

func roundUp[N ~int64](n, step N) N { return divideUp(n, step) * step }

func divideUp[N ~int64](n, by N) N { return n/by + min(n%by, 1) }
