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

// loadNames is loadDetail for the pipeline, id and job alone.
func (p *posting) loadNames() {
	if p.detail == "" {
		return
	}
	at := 0
	for _, name := range [...]*string{&p.Pipeline, &p.ID, &p.Job} {
		length, start := uvarint(p.detail, at)
		at = start + int(length)
		*name = p.detail[start:at]
	}
}

// Search says where to look for pipelines.
type Search struct {
	ledger.Span
	Now    time.Time
	Chosen func(*ledger.Account) bool // It may be called concurrently.
}

// gather adds each posting that held anything for a wanted pipeline to that pipeline's T.
func gather[T any](ctx context.Context, a *Accounts, s Search, wanted func(estimate.Key) bool, add func(*T, *posting), merge func(into, other *T)) (map[estimate.Key]*T, error) {
	v := a.view(s.Span, s.Now.UnixMilli())
	defer v.Close()
	parts, workers := make([]map[estimate.Key]*T, runtime.GOMAXPROCS(0)), make([]func(*posting, int64), runtime.GOMAXPROCS(0))
	for i := range parts {
		found, asked, chosen := map[estimate.Key]*T{}, make([]bool, len(v.accounts)), make([]bool, len(v.accounts))
		parts[i], workers[i] = found, func(p *posting, _ int64) {
			if !asked[p.number] {
				asked[p.number], chosen[p.number] = true, s.Chosen(p.Account)
			}
			p.loadNames()
			key := estimate.Key{Cluster: p.Account.Cluster, Name: p.Pipeline}
			if !chosen[p.number] || key.Name == "" || p.Len() == 0 && !p.Is(ledger.First) || !wanted(key) {
				return
			}
			value := found[key]
			if value == nil {
				value, key.Name = new(T), strings.Clone(key.Name)
				found[key] = value
			}
			add(value, p)
		}
	}
	err := v.scan(ctx, s.Span, workers...)
	all := parts[0]
	for _, part := range parts[1:] {
		for key, value := range part {
			if other := all[key]; other != nil {
				merge(value, other)
			}
			all[key] = value
		}
	}
	return all, err
}

// Pipelines returns what each pipeline did in a search.
func (a *Accounts) Pipelines(ctx context.Context, s Search) (map[estimate.Key]*estimate.Activity, error) {
	post := func(activity *estimate.Activity, p *posting) { activity.Post(&p.Entry, p.sign) }
	return gather(ctx, a, s, func(estimate.Key) bool { return true }, post, (*estimate.Activity).Merge)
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
