package sampler

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/fleetload/fleetload/shared/frame"
	"github.com/fleetload/fleetload/shared/snapshot"
)

// expendable ranks the kinds that a node can have too many of. The highest goes first.
var expendable = map[frame.Kind]int{snapshot.Filesystem: 1, snapshot.Workload: 2, snapshot.GPUShare: 3, snapshot.GPUProcess: 4}

// fit leaves out what would make the aggregator refuse the whole snapshot, and
// has the collector concerned say so.
func fit(items []snapshot.Item) []snapshot.Item {
	leftOut := map[string]int{}
	leaveOut := func(item *snapshot.Item) {
		switch item.Kind {
		case snapshot.Filesystem:
			leftOut[snapshot.HostCollector]++
		case snapshot.Workload:
			leftOut[snapshot.WorkloadCollector]++
		default:
			leftOut[snapshot.GPUCollector]++
		}
	}

	items = slices.DeleteFunc(items, func(item snapshot.Item) bool {
		if len(item.ID) > snapshot.MaxIDBytes {
			leaveOut(&item)
		}
		return len(item.ID) > snapshot.MaxIDBytes
	})
	if len(items) > snapshot.MaxParts {
		slices.SortFunc(items, func(a, b snapshot.Item) int {
			return cmp.Or(cmp.Compare(expendable[a.Kind], expendable[b.Kind]), a.Compare(b.Key))
		})
		for i := snapshot.MaxParts; i < len(items); i++ {
			leaveOut(&items[i])
		}
		items = items[:snapshot.MaxParts]
	}

	fitTags(items)

	for i := range items {
		if item := &items[i]; item.Kind == snapshot.Collector && leftOut[item.ID] > 0 {
			item.State = snapshot.Failed
			item.Detail = fmt.Sprintf("%d parts were left out: a snapshot holds %d, with names of up to %d bytes",
				leftOut[item.ID], snapshot.MaxParts, snapshot.MaxIDBytes)
		}
	}
	return items
}

// tagBudget leaves a snapshot of the most parts enough room for everything else.
const tagBudget = snapshot.MaxBytes / 4

// fitTags gives up labels, then groups, then names, of the parts that have the
// most. Every figure matters more than these.
func fitTags(items []snapshot.Item) {
	total, largest := 0, 0
	for i := range items {
		size := items[i].TagBytes()
		total, largest = total+size, max(largest, size)
	}
	allowed := snapshot.MaxTagBytes
	if total > tagBudget {
		allowed = min(allowed, tagBudget/len(items))
	}
	if largest <= allowed {
		return
	}
	for i := range items {
		f := &items[i].Facts
		if f.TagBytes() > allowed {
			f.Labels = nil
		}
		for f.TagBytes() > allowed && len(f.Groups) > 0 {
			f.Groups = f.Groups[:len(f.Groups)/2]
		}
		f.Name = f.Name[:min(len(f.Name), allowed)]
	}
}
