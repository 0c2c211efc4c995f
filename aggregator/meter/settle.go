package meter

import (
	"cmp"
	"context"
	"slices"

	"github.com/fleetload/fleetload/aggregator/ledger"
	"github.com/fleetload/fleetload/aggregator/store"
)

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
	var idle []ledger.Stretch
	err := m.Read(ctx, []int64{span.From, span.To}, records, Reader{
		Usage: func(_ ledger.Span, account *ledger.Account, usage *ledger.Usage) { sum.Of(*account).Merge(usage) },
		GPUs:  func(_ ledger.Span, t ledger.GPUTime) { sum.GPUs.Merge(t) },
		Idle:  func(s *ledger.Stretch) { idle = append(idle, *s) },
	})
	if err != nil {
		return err
	}
	var batch store.Batch
	batch.Set(summaryKey(span), encodeSummary(&sum, ledger.KeepIdle(idle, m.ShortestIdle, span)))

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
