package meter

import (
	"cmp"
	"context"
	"runtime"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/fleetload/fleetload/aggregator/ledger"
	"github.com/fleetload/fleetload/aggregator/store"
)

// Records finds what records say of each node during a span.
type Records func(ledger.Span) (func(node string, use *ledger.Hour) *ledger.Site, error)

// Reader is given the parts of summaries. A function that is nil is spared the work, and none may keep its pointers.
type Reader struct {
	Usage func(piece ledger.Span, account *ledger.Account, usage *ledger.Usage)
	GPUs  func(ledger.GPUTime)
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
	hour := ledger.Around(pieces[0].From, ledger.HourMillis)
	siteOf, err := records(hour.Widen(ledger.ClaimSlack))
	if err != nil {
		return err
	}
	summaries := make([]ledger.Summary, len(pieces))
	err = m.eachNode(hour.From, func(node string, h *ledger.Hour) {
		site := siteOf(node, h)
		for i, piece := range pieces {
			ledger.Join(&summaries[i], site, h, piece, m.ShortestIdle)
		}
	})
	to.turn.Lock()
	defer to.turn.Unlock()
	for i, s := range summaries {
		if to.GPUs != nil {
			to.GPUs(s.GPUs)
		}
		for account, usage := range s.Usage {
			if to.Usage != nil {
				to.Usage(pieces[i], &account, usage)
			}
		}
		for i := 0; to.Idle != nil && i < len(s.Idle); i++ {
			to.Idle(&s.Idle[i])
		}
	}
	return err
}

// Settle stores the summaries that are missing of the hours and days that ended by a time. Newer ones come first.
func (m *Meter) Settle(ctx context.Context, until int64, records Records) error {
	m.settler.Lock()
	defer m.settler.Unlock()
	m.mu.RLock()
	hours := slices.Clone(m.hoursIn(ledger.Span{To: until}))
	m.mu.RUnlock()
	for i, start := range slices.Backward(hours) {
		spans := []ledger.Span{ledger.Around(start, ledger.HourMillis)}
		if day := ledger.Around(start, ledger.DayMillis); i == 0 || hours[i-1] < day.From {
			spans = append(spans, day)
		}
		for _, span := range spans {
			if span.To <= until && m.begin(span) {
				if err := m.settle(ctx, span, records); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

// begin reports whether a span needs a summary and is all in the store, and if so starts watching it for changes.
func (m *Meter) begin(span ledger.Span) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.summaries[span] {
		return false
	}
	for _, blocks := range m.unflushed {
		if slices.ContainsFunc(blocks, func(b *block) bool { return span.Has(b.start) }) {
			return false
		}
	}
	m.settling = span
	return true
}

func (m *Meter) settle(ctx context.Context, span ledger.Span, records Records) error {
	var sum ledger.Summary
	err := m.Read(ctx, []int64{span.From, span.To}, records, Reader{
		Usage: func(_ ledger.Span, account *ledger.Account, usage *ledger.Usage) { sum.Of(*account).Merge(usage) },
		GPUs:  sum.GPUs.Merge,
		Idle:  func(s *ledger.Stretch) { sum.Idle = append(sum.Idle, *s) },
	})
	if err != nil {
		return err
	}
	sum.Idle = ledger.KeepIdle(sum.Idle, m.ShortestIdle, span)
	var batch store.Batch
	batch.Set(summaryKey(span), encodeSummary(&sum))

	m.mu.Lock()
	defer m.mu.Unlock()
	if m.settling != span {
		return nil
	}
	err = m.store.Write(&batch)
	m.summaries[span] = err == nil
	return err
}

// Outdate adds to a batch the deletion of the summaries of a span, in which records
// are about to change. Until the batch is written, those records must not be readable.
func (m *Meter) Outdate(batch *store.Batch, spans []ledger.Span) {
	m.mu.Lock()
	defer m.mu.Unlock()
	slices.SortFunc(spans, func(a, b ledger.Span) int { return cmp.Compare(a.From, b.From) })
	var done int64
	for _, span := range spans {
		span = span.Widen(ledger.ClaimSlack)
		for _, start := range m.hoursIn(ledger.Span{From: max(span.From, done), To: span.To}) {
			m.outdateHour(start)
			m.deleteSummaries(batch, start, done <= ledger.Around(start, ledger.DayMillis).From)
			done = start + ledger.HourMillis
		}
	}
}

func containing(hour int64) [2]ledger.Span {
	return [...]ledger.Span{ledger.Around(hour, ledger.HourMillis), ledger.Around(hour, ledger.DayMillis)}
}

func (m *Meter) outdateHour(start int64) {
	for _, span := range containing(start) {
		if m.summaries[span] {
			m.summaries[span] = false
		}
	}
	if m.settling.Has(start) {
		m.settling = ledger.Span{}
	}
}

func (m *Meter) deleteSummaries(batch *store.Batch, hour int64, withDay bool) {
	for _, span := range containing(hour) {
		if _, stored := m.summaries[span]; stored && (withDay || span.Len() == ledger.HourMillis) {
			batch.Delete(summaryKey(span))
		}
	}
}
