package meter

import (
	"slices"
	"sync"
	"time"

	"github.com/fleetload/fleetload/aggregator/ledger"
)

// Joining an hour that has no summary yet takes a large fleet a good part of a
// second, and a dashboard asks several questions of it at once. So its join
// stands for a little while, unless records change. Snapshots can wait that long.
const (
	largeFleet     = 2000 // Nodes.
	standsPerJoin  = 30
	standsAtMost   = 30 * time.Second
	mostKeptPieces = 8
)

// recentJoin is the latest join of a piece of an hour.
type recentJoin struct {
	piece ledger.Span // As first asked for.

	mu      sync.Mutex // Held while joining, so that those who ask meanwhile share the result.
	joined  ledger.Span
	summary ledger.Summary
	expires time.Time
}

func near(a, b ledger.Span) bool {
	const margin = int64(standsAtMost / time.Millisecond)
	return a.From/ledger.HourMillis == b.From/ledger.HourMillis && max(a.From-b.From, b.From-a.From, a.To-b.To, b.To-a.To) <= margin
}

// shared returns the summary of a piece, or of one that ends a moment earlier. The caller must not change it.
func (m *Meter) shared(piece ledger.Span, join func() (_ ledger.Summary, nodes int, _ error)) (ledger.Summary, error) {
	m.mu.Lock()
	i := slices.IndexFunc(m.recent, func(r *recentJoin) bool { return near(r.piece, piece) })
	if i < 0 {
		m.recent = append(m.recent[max(len(m.recent)+1-mostKeptPieces, 0):], &recentJoin{piece: piece})
		i = len(m.recent) - 1
	}
	r := m.recent[i]
	m.mu.Unlock()

	r.mu.Lock()
	defer r.mu.Unlock()
	start := time.Now()
	// Only a period that runs up to the present may be cut short. Any other must be exact.
	if live := start.UnixMilli()-piece.To < standsAtMost.Milliseconds(); start.Before(r.expires) && r.joined.From == piece.From && (r.joined.To == piece.To || live && r.joined.To < piece.To) {
		return r.summary, nil
	}
	summary, nodes, err := join()
	if took := time.Since(start); err == nil && nodes >= largeFleet {
		r.joined, r.summary, r.expires = piece, summary, time.Now().Add(min(standsPerJoin*took, standsAtMost))
	}
	return summary, err
}

// forgetRecent drops the joins of an hour. The caller holds the lock.
func (m *Meter) forgetRecent(hour int64) {
	m.recent = slices.DeleteFunc(m.recent, func(r *recentJoin) bool { return ledger.Around(hour, ledger.HourMillis).Has(r.piece.From) })
}
