package accounts

import (
	"context"
	"maps"
	"sync"

	"github.com/fleetload/fleetload/aggregator/ledger"
	"github.com/fleetload/fleetload/aggregator/store"
)

// view is the ledger at one moment.
type view struct {
	*store.Reader
	accounts  []*account
	open      []*OpenRun
	confirmed []int64 // For each of open.
	eras      map[era]uint64
	digested  []shelves // Those that a scan passes over.
}

func (a *Accounts) view(span ledger.Span, now int64) *view {
	a.mu.RLock()
	defer a.mu.RUnlock()
	v := &view{Reader: a.store.Read(), accounts: a.accounts, eras: maps.Clone(a.eras)}
	for _, run := range a.openRuns() {
		if run.postings[0].Queued < span.To {
			v.open, v.confirmed = append(v.open, run), append(v.confirmed, a.confirmed(run, now))
		}
	}
	return v
}

// scan passes each posting that touches a span to one of some workers, with the time until which it is confirmed.
func (v *view) scan(ctx context.Context, span ledger.Span, workers ...func(p *posting, confirmed int64)) error {
	copied := new(posting)
	for i, run := range v.open {
		for j := range run.postings {
			if run.postings[j].Touches(span) {
				*copied = run.postings[j]
				workers[0](copied, v.confirmed[i])
			}
		}
	}
	type block struct {
		where shelf
		data  string
	}
	blocks := make(chan block, 4*len(workers))
	var group sync.WaitGroup
	for _, work := range workers {
		group.Go(func() {
			for b := range blocks {
				readPostings(b.data, b.where, v.accounts, func(p *posting) {
					if p.Touches(span) {
						work(p, ledger.Open)
					}
				})
			}
		})
	}
	defer group.Wait()
	defer close(blocks)
	return eachBlock(v.Reader, shelvesOf(span, v.digested), func(where shelf, data string) error {
		blocks <- block{where, data}
		return ctx.Err()
	})
}
