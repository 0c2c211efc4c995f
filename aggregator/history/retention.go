package history

import (
	"time"

	"github.com/fleetload/fleetload/aggregator/store"
)

// Retention says how long each level is kept, at least. 0 means for ever.
type Retention struct{ Raw, Minutes, Hours time.Duration }

// DefaultRetention suits a site that has not thought about it.
var DefaultRetention = Retention{Raw: 30 * 24 * time.Hour, Minutes: 180 * 24 * time.Hour}

// horizons are the times before which each level may be gone. Whole days expire together.
type horizons struct{ raw, minutes, hours int64 }

func (h *History) horizons() horizons {
	now := h.now().UnixMilli()
	horizon := func(keep time.Duration) int64 {
		if keep == 0 {
			return 0
		}
		return floor(max(now-keep.Milliseconds(), 0), day)
	}
	return horizons{horizon(h.retention.Raw), horizon(h.retention.Minutes), horizon(h.retention.Hours)}
}

// Expire deletes what is older than its retention, and frees the disk space. It
// counts the hours recorded since, because the clock may have jumped years ahead.
func (h *History) Expire() error {
	h.merging.Lock()
	defer h.merging.Unlock()
	prefixes, err := h.expired(h.stalled())
	if err != nil {
		return err
	}
	return h.drop(prefixes)
}

// stalled returns how long the store has had no room. Nothing is recorded then, yet
// history must go on ageing to make some. The monotonic clock, which cannot jump, counts it.
func (h *History) stalled() time.Duration {
	if h.store.Room() == nil {
		h.fullSince = time.Time{}
		return 0
	}
	if h.fullSince.IsZero() {
		h.fullSince = h.now()
	}
	return h.now().Sub(h.fullSince)
}

func (h *History) expired(stalled time.Duration) (prefixes [][]byte, err error) {
	v := h.view()
	defer v.Close()
	hours, err := v.wholeHours(h.now().UnixMilli())
	if err != nil {
		return nil, err
	}
	for table, keep := range map[store.Table]time.Duration{
		store.LongBlocks:  h.retention.Raw,
		store.LoadMinutes: h.retention.Minutes, store.DetailMinutes: h.retention.Minutes,
		store.LoadHours: h.retention.Hours, store.DetailHours: h.retention.Hours,
	} {
		oldestKept := len(hours) - int(ceil(max((keep-stalled).Milliseconds(), 1), hour)/hour)
		if keep == 0 || oldestKept < 0 {
			continue
		}
		for d := range prefixNumbers(v.Reader, table) {
			if d >= dayOf(hours[oldestKept]) {
				break
			}
			prefixes = append(prefixes, numberPrefix(table, d))
		}
	}
	return prefixes, nil
}

// wholeHours returns, in order, the hours up to now in which some node was
// recorded. It leaves out those next to a gap, as little of them may have passed.
func (v *view) wholeHours(now int64) (whole []int64, err error) {
	var recorded []int64
	for d := range prefixNumbers(v.Reader, store.LoadHours) {
		stored, err := v.stored(store.LoadHours, fleetNode, int64(d)*day, nil)
		if err != nil {
			return nil, err
		}
		for _, p := range stored[NodeLoad].within(Span{0, now + 1}) {
			recorded = append(recorded, p.time)
		}
	}
	for i := 1; i < len(recorded)-1; i++ {
		if recorded[i+1]-recorded[i-1] == 2*hour {
			whole = append(whole, recorded[i])
		}
	}
	return whole, nil
}
