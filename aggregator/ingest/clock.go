package ingest

import (
	"errors"
	"fmt"
	"slices"
	"time"
)

const (
	// No copy of this program ran earlier, so a clock that says so has lost its time.
	firstYear = 2026
	// A clock is overruled when it is this far from those of most nodes, which
	// must be at least quorum and agree with each other as only set clocks do.
	farOut    = 10 * time.Minute
	agreement = 2 * time.Second
	quorum    = 3
)

var errClock = errors.New("the aggregator's clock is wrong")

// witnesses holds what each node's own clock last said. Agents take their time
// from the aggregator, so nothing else would show that it is wrong.
type witnesses map[string]testimony

type testimony struct {
	clock time.Time // The node's.
	heard time.Time // Used only for its monotonic reading.
}

func (t testimony) ahead(now time.Time) time.Duration { return t.clock.Add(now.Sub(t.heard)).Sub(now) }

// hear notes a node's clock at a moment, and reports whether it is far from this machine's.
func (w witnesses) hear(node string, clock, at time.Time) (far bool) {
	if clock.Year() < firstYear {
		return false
	}
	w[node] = testimony{clock, at}
	return clock.Sub(at).Abs() >= farOut
}

// verdict returns an errClock if this machine's clock cannot be right. It forgets the nodes that have gone quiet.
func (w witnesses) verdict(now time.Time) error {
	if now.Year() < firstYear {
		return fmt.Errorf("%w: it says %s; set it, and it will resume by itself", errClock, now.Format(time.DateOnly))
	}
	var far []time.Duration
	for node, t := range w {
		if now.Sub(t.heard) > staleInquiry {
			delete(w, node)
		} else if ahead := t.ahead(now); ahead.Abs() >= farOut {
			far = append(far, ahead)
		}
	}
	slices.Sort(far)
	for most := max(len(w)/2+1, quorum); len(far) >= most; far = far[1:] {
		if far[most-1] <= far[0]+agreement {
			return fmt.Errorf("%w: it says %s, and most nodes say %s; set it or theirs, and it will resume by itself",
				errClock, now.UTC().Format(time.RFC3339), now.Add(far[0]).UTC().Format(time.RFC3339))
		}
	}
	return nil
}
