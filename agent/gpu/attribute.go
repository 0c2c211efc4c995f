package gpu

import (
	"math"
	"math/bits"
	"slices"
	"strconv"

	"github.com/fleetload/fleetload/shared/frame"
	"github.com/fleetload/fleetload/shared/snapshot"
)

// Attribute divides each GPU among the workloads that have a process on it or
// were assigned it. It returns a copy of items in which each GPUProcess names its
// workload and each such Workload has its GPU totals, followed by the GPUShare items.
// workloadOf returns "" for a pid that belongs to no known workload.
//
// Over one GPU, neither processes nor shares add up to more than its own
// figures. A sum is unknown if any of its terms is.
func Attribute(items []snapshot.Item, workloadOf func(pid int) string, assigned ...Assignment) []snapshot.Item {
	items = slices.Clone(items)
	hardware := map[frame.Key]snapshot.Item{}
	var processes []*snapshot.Item
	for i := range items {
		switch item := &items[i]; item.Kind {
		case snapshot.GPU, snapshot.MIGInstance:
			hardware[item.Key] = *item
		case snapshot.GPUProcess:
			item.Parent = ""
			if pid, err := strconv.Atoi(userOf(item)); err == nil {
				item.Parent = workloadOf(pid)
			}
			detach(item)
			processes = append(processes, item)
		}
	}

	var shares []*snapshot.Item
	for uuid, onGPU := range groupBy(append(processes, claims(assigned, hardware)...), gpuOf) {
		shares = append(shares, divide(uuid, onGPU, hardware)...)
	}
	slices.SortFunc(shares, func(a, b *snapshot.Item) int { return a.Compare(b.Key) })

	byWorkload := groupBy(shares, userOf)
	for i := range items {
		if item := &items[i]; item.Kind == snapshot.Workload && byWorkload[item.ID] != nil {
			detach(item)
			setSum(item, snapshot.WorkloadGPUBusy, byWorkload[item.ID], snapshot.ShareBusy)
			setSum(item, snapshot.WorkloadGPUMemoryBytes, byWorkload[item.ID], snapshot.ShareMemoryBytes)
			setSum(item, snapshot.WorkloadGPUHeld, byWorkload[item.ID], snapshot.ShareHeld)
		}
	}
	for _, share := range shares {
		items = append(items, *share)
	}
	return items
}

// divide returns the shares of one GPU, whose users are processes and claims. It
// trims the processes to fit.
func divide(uuid string, users []*snapshot.Item, hardware map[frame.Key]snapshot.Item) []*snapshot.Item {
	gpuKey := frame.Key{Kind: snapshot.GPU, ID: uuid}
	maxBusy := valueOr(hardware[gpuKey], snapshot.GPUBusy, snapshot.Whole)
	fit(users, snapshot.ShareBusy, maxBusy)
	fit(users, snapshot.ShareMemoryBytes, valueOr(hardware[gpuKey], snapshot.GPUMemoryUsedBytes, math.MaxInt64))

	var portions []*snapshot.Item
	for instance, onUnit := range groupBy(users, func(p *snapshot.Item) string { return p.Device }) {
		unitKey := gpuKey
		if instance != "" {
			unitKey = frame.Key{Kind: snapshot.MIGInstance, ID: instance}
		}
		portions = append(portions, divideUnit(hardware[unitKey], onUnit)...)
	}

	var shares []*snapshot.Item
	for workload, own := range groupBy(portions, parentOf) {
		share := combine(own)
		share.Key = frame.Key{Kind: snapshot.GPUShare, ID: snapshot.GPUShareID(uuid, workload)}
		shares = append(shares, share)
	}
	fit(shares, snapshot.ShareBusy, maxBusy)
	fit(shares, snapshot.ShareHeld, snapshot.Whole)
	return shares
}

// divideUnit returns each workload's portion of a GPU or MIG instance, with
// the workload as its parent.
func divideUnit(unit snapshot.Item, users []*snapshot.Item) []*snapshot.Item {
	byKind := groupBy(users, func(user *snapshot.Item) frame.Kind { return user.Kind })
	processes := groupBy(byKind[snapshot.GPUProcess], parentOf)
	held := holdings(groupBy(byKind[snapshot.GPUShare], parentOf), processes)

	var portions []*snapshot.Item
	for workload, part := range held {
		portion, own := &snapshot.Item{}, processes[workload]
		if own != nil {
			portion = combine(own)
		} else if bystandersAreIdle(unit, processes) {
			portion.Set(snapshot.ShareBusy, 0)
			portion.Set(snapshot.ShareMemoryBytes, 0)
		}
		portion.Parent = workload
		if fraction, ok := fractionOfWhole(unit); ok {
			portion.Set(snapshot.ShareHeld, fraction*part/snapshot.Whole)
		}
		// Without samples, the work is known to be a workload's only if it is alone.
		_, sampled := portion.Get(snapshot.ShareBusy)
		alone := len(held) == 1 || own != nil && len(processes) == 1
		if busy, ok := busyOfWhole(unit); ok && !sampled && alone {
			portion.Set(snapshot.ShareBusy, busy)
			portion.Notes |= snapshot.EstimatedShare
		}
		portions = append(portions, portion)
	}
	return portions
}

// combine returns an item with the summed shares and all the notes of items.
func combine(items []*snapshot.Item) *snapshot.Item {
	total := &snapshot.Item{}
	for _, column := range []frame.Column{snapshot.ShareBusy, snapshot.ShareMemoryBytes, snapshot.ShareHeld} {
		setSum(total, column, items, column)
	}
	for _, item := range items {
		total.Notes |= item.Notes
	}
	return total
}

// setSum sets a column of total to the sum of a column of terms, if all are known.
func setSum(total *snapshot.Item, column frame.Column, terms []*snapshot.Item, termColumn frame.Column) {
	if sum, complete := sumOf(terms, termColumn); complete {
		total.Set(column, sum)
	}
}

func sumOf(items []*snapshot.Item, column frame.Column) (sum int64, complete bool) {
	complete = true
	for _, item := range items {
		value, ok := item.Get(column)
		sum, complete = sum+value, complete && ok
	}
	return sum, complete
}

// fit scales a column down in proportion until its sum is within limit. The
// driver measures processes and devices at different moments, and under time
// slicing it can credit each process with the whole device.
func fit(items []*snapshot.Item, column frame.Column, limit int64) {
	sum, _ := sumOf(items, column)
	if sum <= limit {
		return
	}
	for _, item := range items {
		if value, _ := item.Get(column); value > 0 {
			high, low := bits.Mul64(uint64(value), uint64(limit)) // Bytes times bytes overflows.
			scaled, _ := bits.Div64(high, low, uint64(sum))
			item.Set(column, int64(scaled))
			if column == snapshot.ShareBusy {
				item.Notes |= snapshot.EstimatedShare
			}
		}
	}
}

func valueOr(item snapshot.Item, column frame.Column, fallback int64) int64 {
	if value, ok := item.Get(column); ok {
		return value
	}
	return fallback
}

// detach gives an item readings of its own, since copies share theirs.
func detach(item *snapshot.Item) {
	var own frame.Readings
	for column, value := range item.All() {
		own.Set(column, value)
	}
	item.Readings = own
}

func groupBy[K comparable](items []*snapshot.Item, key func(*snapshot.Item) K) map[K][]*snapshot.Item {
	groups := map[K][]*snapshot.Item{}
	for _, item := range items {
		k := key(item)
		groups[k] = append(groups[k], item)
	}
	return groups
}

func parentOf(item *snapshot.Item) string { return item.Parent }

func gpuOf(item *snapshot.Item) string {
	uuid, _ := snapshot.SplitGPUID(item.ID)
	return uuid
}

// userOf returns the pid of a GPUProcess or the workload of a GPUShare.
func userOf(item *snapshot.Item) string {
	_, user := snapshot.SplitGPUID(item.ID)
	return user
}
