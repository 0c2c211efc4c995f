package history

import (
	"github.com/fleetload/fleetload/aggregator/block"
	"github.com/fleetload/fleetload/aggregator/load"
	"github.com/fleetload/fleetload/aggregator/store"
	"github.com/fleetload/fleetload/shared/frame"
	"github.com/fleetload/fleetload/shared/snapshot"
)

// group is a set of parts that are rolled up together. Load is small and read
// across the fleet, so it is brought up to date at each flush. Detail is large
// and read a part at a time, so it waits for the merge.
type group struct {
	minutes, hours store.Table
	encoding       block.Encoding
}

var (
	loadGroup   = group{store.LoadMinutes, store.LoadHours, block.Fast}
	detailGroup = group{store.DetailMinutes, store.DetailHours, block.Packed}
)

func groupOf(part frame.Key) group {
	if part == NodeLoad {
		return loadGroup
	}
	return detailGroup
}

// selector picks the raw columns behind one part of the group, or all its parts if only is nil.
func (g group) selector(only *frame.Key) block.Selector {
	return func(kind frame.Kind, id []byte) frame.ColumnSet {
		switch {
		case g == loadGroup || kind == snapshot.Stamp:
			return load.Needs(kind)
		case detailMeasures[kind] != nil && (only == nil || only.Kind == kind && only.ID == string(id)):
			return frame.AllColumns
		default:
			return 0
		}
	}
}

// measure calls f with each part's sample, which it must not keep.
func (g group) measure(step load.Step, only *frame.Key, f func(frame.Key, *sample)) {
	if g == loadGroup {
		f(NodeLoad, new(loadSample(step)))
		return
	}
	var s sample
	for i, part := range step.After.Parts {
		measures := detailMeasures[part.Kind]
		if measures == nil || only != nil && *only != part.Key {
			continue
		}
		s = sample{}
		change := step.Part(i)
		for m := range measures {
			if value, ok := measures[m].read(change); ok {
				s.set(m, value)
			}
		}
		f(part.Key, &s)
	}
}
