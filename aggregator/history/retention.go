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

// Expire deletes what is older than its retention, and frees the disk space.
func (h *History) Expire() error {
	h.merging.Lock()
	defer h.merging.Unlock()
	kept := h.horizons()

	var prefixes [][]byte
	r := h.store.Read()
	for table, horizon := range map[store.Table]int64{
		store.LongBlocks:  kept.raw,
		store.LoadMinutes: kept.minutes, store.DetailMinutes: kept.minutes,
		store.LoadHours: kept.hours, store.DetailHours: kept.hours,
	} {
		for d := range prefixNumbers(r, table) {
			if d >= dayOf(horizon) {
				break
			}
			prefixes = append(prefixes, numberPrefix(table, d))
		}
	}
	r.Close()
	return h.drop(prefixes)
}
