package accounts

import (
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
	id, job   string
	from      int64
	sign      int8
	completed bool
}

// Trails returns the trail of each pipeline that is wanted, and has entries. wanted may be called concurrently.
func (a *Accounts) Trails(ctx context.Context, s Search, wanted func(estimate.Key) bool) (map[estimate.Key]*Trail, error) {
	trails, err := gather(ctx, a, s, wanted, (*Trail).add, func(into, other *Trail) { into.mentions = append(into.mentions, other.mentions...) })
	for key, t := range trails {
		t.accounts, t.search, t.cluster = a, s, key.Cluster
		entries := 0
		for _, m := range t.mentions {
			entries += int(m.sign)
		}
		if entries == 0 {
			delete(trails, key)
		}
	}
	return trails, err
}

func (t *Trail) add(p *posting) {
	names := p.ID + " " + p.Job // A copy, which does not keep the whole block.
	t.mentions = append(t.mentions, mention{names[:len(p.ID)], names[len(p.ID)+1:], p.From, int8(p.sign), p.State == record.Completed})
}

// Newest returns, in no order, the runs of the newest jobs, and how many jobs are older. It goes back to a number
// that completed and are not excluded. It leaves out a job that began before the search, which could look smaller than it was.
func (t *Trail) Newest(ctx context.Context, completed int, excluded map[string]bool) (runs []ledger.Run, older int, err error) {
	type job struct{ from, entries, completed int64 }
	byName := make(map[string]job, len(t.mentions))
	for _, m := range t.mentions {
		j, seen := byName[m.job]
		if j.entries += int64(m.sign); !seen || m.from < j.from {
			j.from = m.from
		}
		if m.completed {
			j.completed += int64(m.sign)
		}
		byName[m.job] = j
	}
	maps.DeleteFunc(byName, func(_ string, j job) bool { return j.entries == 0 || j.from < t.search.From })
	var starts []int64
	for name, j := range byName {
		if j.completed > 0 && !excluded[name] {
			starts = append(starts, j.from)
		}
	}
	if all := len(byName); len(starts) > completed {
		slices.Sort(starts)
		maps.DeleteFunc(byName, func(_ string, j job) bool { return j.from < starts[len(starts)-completed] })
		older = all - len(byName)
	}
	var ids []string
	for _, m := range t.mentions {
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
