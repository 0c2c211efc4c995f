package ledger

import (
	"cmp"
	"slices"
	"sort"

	"github.com/fleetload/fleetload/aggregator/load"
	"github.com/fleetload/fleetload/shared/frame"
	"github.com/fleetload/fleetload/shared/resource"
	"github.com/fleetload/fleetload/shared/snapshot"
)

// Hour is what was used on one node in one hour. Each snapshot must be observed only once.
type Hour struct {
	Cluster string
	Lives   []Life   // In the order of compare.
	GPUs    []Device // By UUID.
}

// Life is what one run of an agent saw of one workload.
type Life struct {
	Instance
	Run         uint64
	User, Queue string
	Cells       []Cell // Oldest first.
}

func (l *Life) compare(other *Life) int {
	return cmp.Or(cmp.Compare(l.Workload, other.Workload), cmp.Compare(l.Boot, other.Boot), cmp.Compare(l.Number, other.Number), cmp.Compare(l.Run, other.Run))
}

// Cell is a workload's use in one quarter of an hour. Sums are of a level ×
// milliseconds, with bytes in KiB so that they fit.
type Cell struct {
	Quarter int64 // Its start.
	Span          // From the first moment observed to the last.
	Millis  int64 // How much of that was observed.
	Known   Dimensions

	// The CPU counter as the quarter began, or failing that as first read in it; and as last read.
	CPUBefore, CPUAfter Reading
	CPULimit            int64 // A sum of millicores, while it had a limit.
	UnlimitedMillis     int64 // While it had none.

	Memory, HeldMemory, GPUMemory int64 // Sums.
	GPU                           int64 // A sum of millionths.

	PeakMemory, PeakGPUMemory int64 // In bytes.
	PeakNeed                  int64 // Anonymous and shared memory, which the kernel cannot reclaim.
}

// Reading is a counter's value at a time. The zero value is none.
type Reading struct{ Time, Value int64 }

const (
	kib = 1 << 10
	// A greater level could overflow a sum.
	maxLevel = 1 << 42
)

// Observe adds a snapshot to the hours that it speaks for, which hourAt finds by their start.
// The snapshot just before it, if at hand, makes its energy exact.
func Observe(s, before *snapshot.Snapshot, rules Rules, hourAt func(start int64) *Hour) {
	length, _ := s.Find(frame.Key{Kind: snapshot.Stamp}).Get(snapshot.StampSpanMillis)
	covered := Span{s.Time - min(length, QuarterMillis), s.Time}
	// A counter's last reading in a quarter is also the baseline of the next.
	reach := s.Time + 2*s.Interval.Milliseconds()
	has := func(kind frame.Kind) bool {
		first, _ := s.Index(frame.Key{Kind: kind})
		return first < len(s.Parts) && s.Parts[first].Kind == kind
	}
	hasWorkloads, hasGPUs := has(snapshot.Workload), has(snapshot.GPU)
	for quarter := Around(min(covered.From, s.Time-1), QuarterMillis); quarter.From < reach; quarter = Around(quarter.To, QuarterMillis) {
		seen := covered.Cut(quarter)
		if !hasWorkloads && (!hasGPUs || seen.Len() == 0) {
			continue // An hour with nothing in it would be stored for ever.
		}
		h := hourAt(Around(quarter.From, HourMillis).From)
		h.Cluster = max(h.Cluster, s.Labels[ClusterLabel])
		for i, r := range s.OfKind(snapshot.Workload) {
			life := Life{Instance: instanceOf(s, i), Run: s.Run, User: s.Facts[i].User, Queue: rules.queue(&s.Facts[i])}
			cell := cellOf(r, quarter.From, seen)
			if micros, ok := r.Get(snapshot.WorkloadCPUMicros); ok && s.Time <= quarter.To {
				if cell.CPUBefore = (Reading{s.Time, micros}); s.Time > quarter.From {
					cell.CPUAfter = cell.CPUBefore
				}
			}
			h.life(&life).add(&cell)
		}
		if seen.Len() > 0 {
			h.observeGPUs(s, before, seen)
		}
	}
}

func cellOf(r frame.Readings, quarter int64, seen Span) Cell {
	c := Cell{Quarter: quarter, Millis: seen.Len()}
	if c.Millis == 0 {
		return c
	}
	c.Span = seen
	sum := func(level int64) int64 { return min(level, maxLevel) * c.Millis }
	get := func(d load.Dimension, column frame.Column) int64 {
		level, ok := r.Get(column)
		if ok {
			c.Known |= 1 << d
		}
		return level
	}
	if limit, _ := r.Get(snapshot.WorkloadCPULimit); limit > snapshot.Unlimited {
		c.CPULimit = sum(limit / perMilli)
	} else {
		c.UnlimitedMillis = c.Millis
	}
	c.PeakMemory, c.PeakGPUMemory = get(load.Memory, snapshot.WorkloadMemoryBytes), get(load.GPUMemory, snapshot.WorkloadGPUMemoryBytes)
	limit, _ := r.Get(snapshot.WorkloadMemoryLimitBytes)
	c.Memory, c.HeldMemory, c.GPUMemory = sum(c.PeakMemory/kib), sum(cmp.Or(limit, c.PeakMemory)/kib), sum(c.PeakGPUMemory/kib)
	c.GPU = sum(get(load.GPU, snapshot.WorkloadGPUBusy))
	anonymous, _ := r.Get(snapshot.WorkloadAnonymousBytes)
	shared, _ := r.Get(snapshot.WorkloadSharedBytes)
	c.PeakNeed = resource.Sum(anonymous, shared)
	return c
}

// life returns the hour's own life that is like another, adding it with no cells if it is new.
func (h *Hour) life(like *Life) *Life {
	i := sort.Search(len(h.Lives), func(i int) bool { return h.Lives[i].compare(like) >= 0 })
	if i == len(h.Lives) || h.Lives[i].compare(like) != 0 {
		h.Lives = slices.Insert(h.Lives, i, Life{Instance: like.Instance, Run: like.Run})
	}
	own := &h.Lives[i]
	// An owner may be found late. Choosing by name keeps the order of snapshots from mattering.
	own.User, own.Queue = max(own.User, like.User), max(own.Queue, like.Queue)
	return own
}

func (l *Life) add(more *Cell) {
	i := 0
	for i < len(l.Cells) && l.Cells[i].Quarter < more.Quarter {
		i++
	}
	if i == len(l.Cells) || l.Cells[i].Quarter != more.Quarter {
		l.Cells = slices.Insert(l.Cells, i, *more)
		return
	}
	c := &l.Cells[i]
	if c.Millis == 0 {
		c.Span = more.Span
	} else if more.Millis > 0 {
		c.Span = Span{min(c.From, more.From), max(c.To, more.To)}
	}
	if c.isBetterBaseline(more.CPUBefore) {
		c.CPUBefore = more.CPUBefore
	}
	if more.CPUAfter.Time > c.CPUAfter.Time {
		c.CPUAfter = more.CPUAfter
	}
	c.Millis, c.Known = c.Millis+more.Millis, c.Known|more.Known
	c.CPULimit, c.UnlimitedMillis = c.CPULimit+more.CPULimit, c.UnlimitedMillis+more.UnlimitedMillis
	c.Memory, c.HeldMemory = resource.Sum(c.Memory, more.Memory), resource.Sum(c.HeldMemory, more.HeldMemory)
	c.GPU, c.GPUMemory = resource.Sum(c.GPU, more.GPU), resource.Sum(c.GPUMemory, more.GPUMemory)
	c.PeakMemory, c.PeakGPUMemory, c.PeakNeed = max(c.PeakMemory, more.PeakMemory), max(c.PeakGPUMemory, more.PeakGPUMemory), max(c.PeakNeed, more.PeakNeed)
}

func (c *Cell) isBetterBaseline(r Reading) bool {
	switch own := c.CPUBefore.Time; {
	case r.Time == 0 || own == 0:
		return own == 0
	case r.Time <= c.Quarter && own <= c.Quarter:
		return r.Time > own
	default:
		return r.Time < own
	}
}

// cpu returns the millicore-milliseconds used in the cell, and over how long.
func (c *Cell) cpu() (used, millis int64) {
	if used, millis = c.CPUAfter.Value-c.CPUBefore.Value, c.CPUAfter.Time-c.CPUBefore.Time; used < 0 || millis <= 0 {
		return 0, 0
	}
	return used, millis // A microsecond of one core is a millicore for a millisecond.
}

// Mean returns the mean use while the cell was observed.
func (c *Cell) Mean() (mean Amounts) {
	if used, millis := c.cpu(); millis > 0 {
		mean.Set(load.CPU, used/millis)
	}
	for d, sum := range [...]int64{load.Memory: c.Memory, load.GPUMemory: c.GPUMemory} {
		if d := load.Dimension(d); d != load.GPU && c.Known.Has(d) {
			mean.Set(d, sum/c.Millis*kib)
		}
	}
	if c.Known.Has(load.GPU) {
		mean.Set(load.GPU, c.GPU/c.Millis/perMilli)
	}
	return mean
}

// Merge adds other snapshots' view of the same hour.
func (h *Hour) Merge(other *Hour) {
	h.Cluster = max(h.Cluster, other.Cluster)
	for i := range other.Lives {
		own := h.life(&other.Lives[i])
		for c := range other.Lives[i].Cells {
			own.add(&other.Lives[i].Cells[c])
		}
	}
	for i := range other.GPUs {
		own := h.device(&other.GPUs[i])
		for _, p := range other.GPUs[i].Phases {
			own.add(p)
		}
	}
}
