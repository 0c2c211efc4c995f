package meter

import (
	"cmp"
	"context"
	"runtime"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/fleetload/fleetload/aggregator/ledger"
)

// Records finds what records say of each node during a span.
type Records func(ledger.Span) (func(node string, use *ledger.Hour) *ledger.Site, error)

// Reader is given the parts of summaries. A function that is nil is spared the work, and none may keep or change what it is given.
type Reader struct {
	Usage func(piece ledger.Span, account *ledger.Account, usage *ledger.Usage)
	GPUs  func(piece ledger.Span, t ledger.GPUTime)
	Idle  func(*ledger.Stretch)

	turn *sync.Mutex // Held to call them.
}

// Read joins the use in some consecutive steps to records, in pieces that each lie within one step.
func (m *Meter) Read(ctx context.Context, edges []int64, records Records, to Reader) error {
	m.mu.RLock()
	hours := slices.Clone(m.hoursIn(ledger.Span{From: edges[0], To: edges[len(edges)-1]}))
	m.mu.RUnlock()
	var group errgroup.Group
	group.SetLimit(runtime.GOMAXPROCS(0))
	to.turn = &sync.Mutex{}
	var done int64
	for _, start := range hours {
		if start < done || ctx.Err() != nil {
			continue
		}
		day, hour := ledger.Around(start, ledger.DayMillis), ledger.Around(start, ledger.HourMillis)
		if slices.Equal(cut(day, edges), []ledger.Span{day}) {
			if found, err := m.readStored(day, to); err != nil {
				return cmp.Or(err, group.Wait())
			} else if found {
				done = day.To
				continue
			}
		}
		group.Go(func() error { return m.readHour(cut(hour, edges), records, to) })
	}
	return cmp.Or(group.Wait(), ctx.Err())
}

// cut returns the parts of a span that lie between consecutive edges.
func cut(span ledger.Span, edges []int64) (pieces []ledger.Span) {
	after, _ := slices.BinarySearch(edges, span.From+1)
	for i := max(after, 1); i < len(edges) && edges[i-1] < span.To; i++ {
		pieces = append(pieces, span.Cut(ledger.Span{From: edges[i-1], To: edges[i]}))
	}
	return pieces
}

func (m *Meter) readStored(span ledger.Span, to Reader) (found bool, err error) {
	m.mu.RLock()
	if !m.summaries[span] {
		m.mu.RUnlock()
		return false, nil
	}
	r := m.store.Read()
	m.mu.RUnlock()
	defer r.Close()
	to.turn.Lock()
	defer to.turn.Unlock()
	return true, r.Get(summaryKey(span), func(value []byte) error { return readSummary(value, to, span) })
}

func (m *Meter) readHour(pieces []ledger.Span, records Records, to Reader) error {
	if found, err := m.readStored(pieces[0], to); found {
		return err
	}
	return m.join(pieces, records, to)
}
