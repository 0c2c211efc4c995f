package accounts

import (
	"cmp"
	"context"
	"maps"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/fleetload/fleetload/aggregator/estimate"
	"github.com/fleetload/fleetload/aggregator/ledger"
	"github.com/fleetload/fleetload/aggregator/wire"
	"github.com/fleetload/fleetload/shared/record"
)

// Entries name their pipeline, so that one is found without reading any record.

// pipelineOf returns the name that a run's entries carry, if it has started.
func pipelineOf(run *ledger.Run) string {
	if run.Started.IsZero() {
		return ""
	}
	key, _ := estimate.KeyOf(run.Allocation)
	return key.Name
}

// loadNames is loadDetail for the pipeline alone, and for the id and job if there is one.
func (p *posting) loadNames() {
	if p.detail == "" {
		return
	}
	c := wire.Read(p.detail)
	if wire.String(c, &p.Pipeline); p.Pipeline != "" {
		c.Strings(&p.ID, &p.Job)
	}
}

// Search says where to look for pipelines.
type Search struct {
	ledger.Span
	Now    time.Time
	Chosen func(*ledger.Account) bool // It may be called concurrently.
}

// scanPipelines passes each posting that held anything for a pipeline to f, with one of several maps that it returns.
func scanPipelines[T any](ctx context.Context, v *view, s Search, f func(map[estimate.Key]T, estimate.Key, *posting)) ([]map[estimate.Key]T, error) {
	parts, workers := make([]map[estimate.Key]T, runtime.GOMAXPROCS(0)), make([]func(*posting, int64), runtime.GOMAXPROCS(0))
	for i := range workers {
		parts[i] = map[estimate.Key]T{}
		asked, chosen := make([]bool, len(v.accounts)), make([]bool, len(v.accounts))
		workers[i] = func(p *posting, _ int64) {
			if p.loadNames(); p.Pipeline == "" || p.Len() == 0 && !p.Is(ledger.First) {
				return
			}
			if !asked[p.number] {
				asked[p.number], chosen[p.number] = true, s.Chosen(p.Account)
			}
			if chosen[p.number] {
				f(parts[i], estimate.Key{Cluster: p.Account.Cluster, Name: p.Pipeline}, p)
			}
		}
	}
	return parts, v.scan(ctx, s.Span, workers...)
}

// Pipelines returns what each pipeline did in a search.
func (a *Accounts) Pipelines(ctx context.Context, s Search) (map[estimate.Key]*estimate.Activity, error) {
	v := a.view(s.Span, s.Now.UnixMilli())
	defer v.Close()
	parts, err := scanPipelines(ctx, v, s, func(part map[estimate.Key]*estimate.Activity, key estimate.Key, p *posting) {
		activity := part[key]
		if activity == nil {
			activity, key.Name = &estimate.Activity{}, strings.Clone(key.Name)
			part[key] = activity
		}
		activity.Post(&p.Entry, p.sign)
	})
	all := parts[0]
	for _, part := range parts[1:] {
		for key, activity := range part {
			if other := all[key]; other != nil {
				activity.Merge(other)
			}
			all[key] = activity
		}
	}
	return all, err
}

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
	v := a.view(s.Span, s.Now.UnixMilli())
	defer v.Close()
	parts, err := scanPipelines(ctx, v, s, func(part map[estimate.Key][]mention, key estimate.Key, p *posting) {
		if wanted(key) {
			names := p.ID + " " + p.Job // A copy, which does not keep the whole block.
			part[key] = append(part[key], mention{names[:len(p.ID)], names[len(p.ID)+1:], p.From, int8(p.sign), p.State == record.Completed})
		}
	})
	trails, entries := map[estimate.Key]*Trail{}, map[estimate.Key]int{}
	for _, part := range parts {
		for key, mentions := range part {
			if trails[key] == nil {
				trails[key] = &Trail{accounts: a, search: s, cluster: key.Cluster}
			}
			trails[key].mentions = append(trails[key].mentions, mentions...)
			for _, m := range mentions {
				entries[key] += int(m.sign)
			}
		}
	}
	maps.DeleteFunc(trails, func(key estimate.Key, _ *Trail) bool { return entries[key] == 0 })
	return trails, err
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

// StartOfNewest returns a time since which there are about a number of entries, or 0 if there are fewer.
func (a *Accounts) StartOfNewest(entries int64) int64 {
	a.mu.RLock()
	defer a.mu.RUnlock()
	for _, where := range slices.SortedFunc(maps.Keys(a.shelves), func(x, y shelf) int { return cmp.Compare(y.start(), x.start()) }) {
		if entries -= a.shelves[where].entries; entries <= 0 {
			return where.start()
		}
	}
	return 0
}
