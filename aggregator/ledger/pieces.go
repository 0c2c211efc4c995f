package ledger

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"strconv"
	"time"

	"github.com/fleetload/fleetload/shared/record"
	"github.com/fleetload/fleetload/shared/resource"
)

// periodGap is the gap between a period that ends at 23:59:59 and the next.
const periodGap = time.Second

// joinPieces gives each piece of a run the start of the first. An export may cut runs at the
// edges of its period, as sacct -T does, and a piece must not be taken to correct the whole.
func joinPieces(records []*record.Allocation) []*record.Allocation {
	if len(records) == 1 {
		return records
	}
	var started []int
	for i, r := range records {
		if !r.Started.IsZero() && r.State != record.Starting {
			started = append(started, i)
		}
	}
	slices.SortStableFunc(started, func(i, j int) int {
		return cmp.Or(records[i].Started.Compare(records[j].Started), reach(records[j]).Compare(reach(records[i])))
	})
	var furthest *record.Allocation
	for _, i := range started {
		if furthest != nil && continues(records[i], furthest) {
			records[i] = uncut(records[i], furthest)
		}
		if furthest == nil || reach(records[i]).After(reach(furthest)) {
			furthest = records[i]
		}
	}
	return records
}

// reach returns the time until which a record knows that its run held.
func reach(r *record.Allocation) time.Time {
	if r.State.Ended() {
		return r.Ended
	}
	return r.Updated
}

// continues reports whether a record is a piece of the same run as one that started earlier.
func continues(r, earlier *record.Allocation) bool {
	bothSubmitted := !r.Submitted.IsZero() && !earlier.Submitted.IsZero()
	switch gap := r.Started.Sub(reach(earlier)); {
	case gap > periodGap || r.Started.Equal(earlier.Started) || bothSubmitted && !r.Submitted.Equal(earlier.Submitted):
		return false
	case r.State.Ended() && r.Updated.After(r.Ended): // It was stated afterwards, as a correction is.
		return false
	case gap < 0: // The same length at another time is the whole run, read in another zone.
		return bothSubmitted || reach(r).Sub(r.Started) != reach(earlier).Sub(earlier.Started)
	default: // Every piece of a run that is over tells how it ended.
		return !earlier.State.Ended() ||
			r.State == earlier.State && r.Reason == earlier.Reason && maps.Equal(r.Resources, earlier.Resources) && slices.Equal(r.Nodes, earlier.Nodes)
	}
}

// uncut returns a piece as it would be had its start not been cut off.
func uncut(piece, earlier *record.Allocation) *record.Allocation {
	r := *piece
	r.Started = earlier.Started
	if len(piece.MeanUse) > 0 { // An export cuts the times, but not the use that was divided by them.
		share := float64(reach(piece).Sub(piece.Started)) / float64(reach(piece).Sub(r.Started))
		r.MeanUse = resource.Vector{}
		for name, mean := range piece.MeanUse {
			r.MeanUse[name] = int64(math.Round(float64(mean) * share))
		}
	}
	suspended := piece.SuspendedFor() + earlier.SuspendedFor()
	if piece.Started.Before(reach(earlier)) {
		suspended = max(piece.SuspendedFor(), earlier.SuspendedFor())
	}
	if suspended > 0 {
		r.Labels = map[string]string{}
		maps.Copy(r.Labels, piece.Labels)
		r.Labels[record.SuspendedLabel] = strconv.FormatInt(int64(suspended/time.Second), 10)
	}
	return &r
}
