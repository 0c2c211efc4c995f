package estimate

import (
	"cmp"
	"slices"

	"github.com/fleetload/fleetload/shared/resource"
)

// coreWorth puts savings on one scale, in core-seconds. The weights are roughly those of cloud prices.
var coreWorth = map[resource.Name]float64{resource.CPU: 1, resource.GPU: 32, resource.Memory: 1.0 / (8 << 30)}

// Ranked is a pipeline with its advice, or with the reason that it has none.
type Ranked struct {
	*Pipeline
	Advice Advice
	Err    error

	worth, bound float64 // What it would have saved, and all that it held.
}

// Rank returns the recurring pipelines that better requests would have saved most on, best first.
// It measures only those that held enough to have a chance of a place.
func Rank(pipelines []*Pipeline, s Settings, limit int, read Meter) ([]Ranked, error) {
	var candidates, best []Ranked
	for _, p := range pipelines {
		if p.recurs() {
			candidates = append(candidates, Ranked{Pipeline: p, bound: p.heldWorth(s)})
		}
	}
	slices.SortStableFunc(candidates, func(a, b Ranked) int { return cmp.Compare(b.bound, a.bound) })
	for _, c := range candidates {
		if len(best) == limit && best[limit-1].Err == nil && c.bound <= best[limit-1].worth {
			break
		}
		if err := c.Measure(s, read); err != nil {
			return nil, err
		}
		c.Advice, c.Err = c.Advise(s)
		for _, name := range Planned {
			c.worth += coreWorth[name] * c.Advice.Backtest.Saved[name]
		}
		place := slices.IndexFunc(best, c.beats)
		if place < 0 {
			place = len(best)
		}
		best = slices.Insert(best, place, c)[:min(len(best)+1, limit)]
	}
	return best, nil
}

func (r Ranked) beats(other Ranked) bool {
	return r.Err == nil && (other.Err != nil || r.worth > other.worth)
}

// recurs reports whether the pipeline was named as one, or has run twice. A service's pods, which never complete, have not.
func (p *Pipeline) recurs() bool {
	return p.Runs[0].parts[0].Pipeline != "" || len(p.Runs) > 1 && slices.ContainsFunc(p.Runs, (*Run).Counts)
}

func (p *Pipeline) heldWorth(s Settings) (worth float64) {
	for _, r := range last(p.evidence(), s.LastRuns) {
		for _, a := range r.parts {
			for _, name := range Planned {
				worth += coreWorth[name] * a.heldSeconds(name) / float64(name.Unit())
			}
		}
	}
	return worth
}
