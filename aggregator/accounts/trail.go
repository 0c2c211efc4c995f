package accounts

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/fleetload/fleetload/aggregator/estimate"
	"github.com/fleetload/fleetload/aggregator/ledger"
	"github.com/fleetload/fleetload/shared/record"
)

// Trail is the allocations that a search found of one pipeline.
type Trail struct {
	accounts *Accounts
	search   Search
	cluster  string
	mentions []mention
}

// mention is the little of a posting that says whether to read its run.
type mention struct {
	id, job string
	ledger.Span
	sign      int8
	completed bool
}

// Trails returns the trail of each pipeline that is wanted, and has entries. wanted may be called concurrently.
func (a *Accounts) Trails(ctx context.Context, s Search, wanted func(estimate.Key) bool) (map[estimate.Key]*Trail, error) {
	trails, err := gather(ctx, a, s, wanted, (*Trail).add, func(into, other *Trail) { into.mentions = append(into.mentions, other.mentions...) })
	for key, t := range trails {
		t.accounts, t.search, t.cluster = a, s, key.Cluster
		if t.settle(); len(t.mentions) == 0 {
			delete(trails, key)
		}
	}
	return trails, err
}

func (t *Trail) add(p *posting) {
	names := p.ID + " " + p.Job // A copy, which does not keep the whole block.
	t.mentions = append(t.mentions, mention{names[:len(p.ID)], names[len(p.ID)+1:], p.Span, int8(p.sign), p.State == record.Completed})
}

// settle puts the mentions in order of time, and drops those that were reversed.
func (t *Trail) settle() {
	slices.SortFunc(t.mentions, func(a, b mention) int { return cmp.Compare(a.From, b.From) })
	reversed := map[mention]int{}
	for _, m := range t.mentions {
		if m.sign < 0 {
			m.sign = 1
			reversed[m]++
		}
	}
	t.mentions = slices.DeleteFunc(t.mentions, func(m mention) bool {
		if reversed[m] > 0 {
			reversed[m]--
			return true
		}
		return m.sign < 0
	})
}

// whole returns the mentions but for those of a run that began before the search, which could look smaller than it was.
func (t *Trail) whole() []mention {
	busyUntil := map[string]int64{}
	return slices.DeleteFunc(slices.Clone(t.mentions), func(m mention) bool {
		until, cut := busyUntil[m.job]
		if m.From >= t.search.From && (!cut || m.From-estimate.LongestPause.Milliseconds() > until) {
			return false
		}
		busyUntil[m.job] = max(until, m.To)
		return true
	})
}

// Newest returns, in no order, the runs of the newest jobs, and how many jobs are older.
// It goes back to a number that completed and are not excluded.
func (t *Trail) Newest(ctx context.Context, completed int, excluded map[string]bool) (runs []ledger.Run, older int, err error) {
	type job struct {
		from      int64
		completed bool
	}
	mentions := t.whole()
	byName := make(map[string]job, len(mentions))
	for _, m := range slices.Backward(mentions) {
		byName[m.job] = job{m.From, m.completed || byName[m.job].completed}
	}
	var starts []int64
	for name, j := range byName {
		if j.completed && !excluded[name] {
			starts = append(starts, j.from)
		}
	}
	if all := len(byName); len(starts) > completed {
		slices.Sort(starts)
		maps.DeleteFunc(byName, func(_ string, j job) bool { return j.from < starts[len(starts)-completed] })
		older = all - len(byName)
	}
	var ids []string
	for _, m := range mentions {
		if _, ok := byName[m.job]; ok {
			ids = append(ids, m.id)
		}
	}
	if len(ids) > MaxRuns {
		return nil, 0, ErrTooMany
	}
	r := t.accounts.store.Read()
	defer r.Close()
	runs, err = readRuns(ctx, r, ids, func(run *ledger.Run) bool {
		_, wanted := byName[run.Job]
		return wanted && run.Cluster == t.cluster && t.search.Has(run.Held().From) && t.search.Chosen(new(ledger.AccountOf(run.Allocation)))
	})
	return runs, older, err
}
