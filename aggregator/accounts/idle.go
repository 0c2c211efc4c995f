package accounts

import (
	"context"
	"slices"
	"time"

	"github.com/fleetload/fleetload/aggregator/ledger"
	"github.com/fleetload/fleetload/aggregator/meter"
)

// Idle returns the stretches of at least a length in which a held GPU was idle, cut to a span, in no order.
func (a *Accounts) Idle(ctx context.Context, span ledger.Span, length int64, now time.Time, keep func(*ledger.Stretch) bool) ([]ledger.Stretch, error) {
	var stretches []ledger.Stretch
	homes := a.Homes()
	wide := span.Widen(length) // Enough to tell whether one that crosses an edge is long enough.
	err := a.meter.Read(ctx, []int64{wide.From, wide.To}, a.records(ctx, now.UnixMilli()), meter.Reader{Idle: func(s *ledger.Stretch) {
		stretches = append(stretches, *s)
		if own := &stretches[len(stretches)-1]; !keep(own) {
			stretches = stretches[:len(stretches)-1]
		} else {
			own.Queue = homes.Of(own.Owner)
		}
	}})
	stretches = slices.DeleteFunc(ledger.Connect(stretches), func(s ledger.Stretch) bool { return s.Len() < length || !s.Overlaps(span) })
	for i := range stretches {
		stretches[i].Span = stretches[i].Cut(span)
	}
	return stretches, err
}
