package sizing

import (
	"cmp"
	"slices"
	"time"

	"github.com/fleetload/fleetload/aggregator/load"
)

// Event is a change in a pool's layout.
type Event struct {
	Started    time.Time `json:"started"`
	Completed  time.Time `json:"completed,omitzero"`
	First      bool      `json:"first,omitempty"` // The pool was found like this, and nothing changed.
	Generation int64     `json:"generation"`      // The newest on any of its nodes at the time.
	Layout     Plan      `json:"layout"`
	Loads                // As last seen before the change.
}

// Loads are a pool's peak load and the load that it should have.
type Loads struct {
	Peak     load.Load `json:"peak"`
	Ideal    load.Load `json:"ideal"`
	PeakTime time.Time `json:"peak_time,omitzero"` // The mean of the times at which the nodes had their peak in the bottleneck.
}

// Events are a pool's latest events, oldest first.
type Events []Event

const (
	keptEvents = 15
	// A change that is undone within this time was a reboot or an outage.
	passingChange = time.Hour
	// A change that takes this long is given up on, and says nothing of the next.
	longestChange = 4 * 24 * time.Hour
	usualHolding  = 12 * time.Hour
)

// Note returns the events once the pool has been seen as next describes it.
// Settled says that all its nodes have reached the newest event's generation.
func (e Events) Note(next Event, settled bool, p Policy) Events {
	e = slices.Clone(e)
	recent := min(passingChange, e.window(p))
	for i := len(e) - 1; i >= 0; i-- {
		if e[i].Layout.Like(next.Layout) {
			if e[i].Completed.IsZero() && (settled || next.Started.Sub(e[i].Started) >= longestChange) {
				e[i].Completed = next.Started
			}
			return e[:i+1]
		}
		if next.Started.Sub(e[i].Started) >= recent {
			break
		}
	}
	if n := len(e); n > 0 && e[n-1].Completed.IsZero() {
		e, next.Loads = e[:n-1], e[n-1].Loads // It was a step on the way.
	}
	return append(e[max(len(e)+1-keptEvents, 0):], next)
}

// scalingDuration is how long a change of this pool takes.
func (e Events) scalingDuration(p Policy) time.Duration {
	var sum, count time.Duration
	for i := range e {
		if took := e[i].Completed.Sub(e[i].Started); !e[i].First && !e[i].Completed.IsZero() && took < longestChange {
			sum, count = sum+took, count+1
		}
	}
	return max(p.ScalingTime, sum/max(count, 1))
}

// holdingTime is how long the pool usually keeps a layout.
func (e Events) holdingTime() time.Duration {
	if len(e) < 2 {
		return usualHolding
	}
	return e[len(e)-1].Started.Sub(e[0].Started) / time.Duration(len(e)-1)
}

// window returns how far back peaks count, if the pool has not changed since.
func (e Events) window(p Policy) time.Duration { return max(p.Window, e.scalingDuration(p)) }

// quiet reports whether the last change is long enough ago to shrink.
func (e Events) quiet(p Policy, now int64) bool {
	if len(e) == 0 {
		return true
	}
	completed := e[len(e)-1].Completed
	return !completed.IsZero() && completed.Add(3*e.scalingDuration(p)).UnixMilli() <= now
}

// Forming reports whether the pool is so new that a change is still part of its making.
func (e Events) Forming(now time.Time) bool {
	return len(e) == 0 || len(e) == 1 && e[0].First && now.Sub(e[0].Started) < passingChange
}

// Found returns the first event of a pool, given the first point of each of its
// nodes. It is dated when all but too few to matter had joined.
func Found(layout Plan, first []load.Point) Event {
	first = slices.SortedFunc(slices.Values(first), func(a, b load.Point) int { return cmp.Compare(a.Time, b.Time) })
	e := Event{First: true, Layout: layout}
	for _, p := range first[:len(first)-int(worthwhileSize*float64(len(first)))] {
		e.Started, e.Generation = time.UnixMilli(p.Time).UTC(), max(e.Generation, p.Generation)
	}
	e.Completed = e.Started
	return e
}
