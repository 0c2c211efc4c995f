package ledger

import (
	"cmp"
	"fmt"

	"github.com/fleetload/fleetload/aggregator/load"
	"github.com/fleetload/fleetload/shared/frame"
	"github.com/fleetload/fleetload/shared/record"
	"github.com/fleetload/fleetload/shared/resource"
	"github.com/fleetload/fleetload/shared/snapshot"
)

// Instance identifies one life of a workload on its node.
type Instance struct {
	Workload string `cbor:"1,keyasint"` // See snapshot.WorkloadID.
	Boot     int64  `cbor:"2,keyasint"`
	Number   int64  `cbor:"3,keyasint"`
}

func instanceOf(s *snapshot.Snapshot, i int) Instance {
	number, _ := s.At(i).Get(snapshot.WorkloadInstance)
	return Instance{Workload: s.Parts[i].ID, Boot: bootOf(s), Number: number}
}

func bootOf(s *snapshot.Snapshot) int64 {
	boot, _ := s.Find(frame.Key{Kind: snapshot.Stamp}).Get(snapshot.StampBoot)
	return boot
}

// ClusterLabel is the label by which an agent says which cluster its node is in.
const ClusterLabel = "cluster"

// Unknown marks an amount that was not measured.
const Unknown = -1

// Sighting is what one snapshot said of a workload.
type Sighting struct {
	Time           int64  `cbor:"1,keyasint"` // Unix milliseconds; 0 if there was no sighting.
	CPUMicros      int64  `cbor:"2,keyasint"`
	CPULimit       int64  `cbor:"3,keyasint"`
	MemoryBytes    int64  `cbor:"4,keyasint"`
	MemoryLimit    int64  `cbor:"5,keyasint"`
	GPUHeld        int64  `cbor:"6,keyasint"`
	GPUBusy        int64  `cbor:"7,keyasint"`
	GPUMemoryBytes int64  `cbor:"8,keyasint"`
	Run            uint64 `cbor:"9,keyasint"` // Counters compare only within a run of the agent.
}

// Workload is what agents saw of one workload on one node, from its first sighting
// to its last. Unless a record claims it, it is an allocation of its own.
type Workload struct {
	Instance `cbor:"1,keyasint"`
	Node     string `cbor:"2,keyasint"`
	Cluster  string `cbor:"3,keyasint,omitempty"`
	User     string `cbor:"4,keyasint,omitempty"`
	Ended    bool   `cbor:"5,keyasint,omitempty"`

	Started    int64    `cbor:"6,keyasint"`
	Last       Sighting `cbor:"7,keyasint"`
	BeforeLast Sighting `cbor:"8,keyasint"`

	// The highest values seen, or Unknown.
	PeakMemoryBytes     int64 `cbor:"9,keyasint"` // With page cache.
	PeakWorkingSetBytes int64 `cbor:"10,keyasint"`
	ThrottledMicros     int64 `cbor:"11,keyasint"`
	OOMKills            int64 `cbor:"12,keyasint"`

	Name  string `cbor:"13,keyasint,omitempty"`
	Queue string `cbor:"14,keyasint,omitempty"` // By the rules when it was last seen; empty for the default.

	OOMKilledAt        int64 `cbor:"19,keyasint,omitempty"` // The first sighting with as many kills as there are.
	FirstCPUMicros     int64 `cbor:"18,keyasint"`
	PeakGPUMemoryBytes int64 `cbor:"15,keyasint,omitempty"`
	// For each dimension, the sum of what its sightings said, with bytes in KiB, and how many did.
	Sums      [load.Dimensions]int64 `cbor:"16,keyasint"`
	Sightings [load.Dimensions]int64 `cbor:"17,keyasint"`

	// Late says that only late snapshots have shown it. It is not counted until it is stored, since it may have been before.
	Late bool `cbor:"-"`
}

// ID is unique across the fleet.
func (w *Workload) ID() string {
	return fmt.Sprintf("%s/%s/%x.%x", w.Node, w.Workload, w.Boot, w.Number)
}

// sighted returns the workload that a single sighting implies.
func sighted(node string, s *snapshot.Snapshot, i int, rules Rules) Workload {
	r := s.At(i)
	get := func(c frame.Column) int64 { return known(r, c) }
	w := Workload{
		Instance: instanceOf(s, i),
		Node:     node,
		Cluster:  s.Labels[ClusterLabel],
		User:     s.Facts[i].User,
		Name:     s.Facts[i].Name,
		Queue:    rules.queue(&s.Facts[i]),
		Started:  s.Time,
		Last: Sighting{
			Time:           s.Time,
			Run:            s.Run,
			CPUMicros:      get(snapshot.WorkloadCPUMicros),
			CPULimit:       get(snapshot.WorkloadCPULimit),
			MemoryBytes:    get(snapshot.WorkloadMemoryBytes),
			MemoryLimit:    get(snapshot.WorkloadMemoryLimitBytes),
			GPUHeld:        get(snapshot.WorkloadGPUHeld),
			GPUBusy:        get(snapshot.WorkloadGPUBusy),
			GPUMemoryBytes: get(snapshot.WorkloadGPUMemoryBytes),
		},
		PeakMemoryBytes:     max(get(snapshot.WorkloadPeakMemoryBytes), get(snapshot.WorkloadMemoryBytes)),
		PeakWorkingSetBytes: get(snapshot.WorkloadMemoryBytes),
		ThrottledMicros:     get(snapshot.WorkloadThrottledMicros),
		OOMKills:            get(snapshot.WorkloadOOMKills),
		OOMKilledAt:         s.Time,
		FirstCPUMicros:      get(snapshot.WorkloadCPUMicros),
		PeakGPUMemoryBytes:  max(get(snapshot.WorkloadGPUMemoryBytes), 0),
	}
	used := w.Used()
	for d := range load.Dimensions {
		if used.Known.Has(d) {
			w.Sums[d], w.Sightings[d] = min(used.Standard[d]/unitOf(d), maxLevel), 1
		}
	}
	return w
}

func unitOf(d load.Dimension) int64 {
	if d.Resource().InBytes() {
		return kib
	}
	return 1
}

// MeanUse returns what the workload used, on average, while it was seen.
func (w *Workload) MeanUse() (mean Amounts) {
	for d, count := range w.Sightings {
		if d := load.Dimension(d); count > 0 {
			mean.Set(d, w.Sums[d]/count*unitOf(d))
		}
	}
	if millis := w.Last.Time - w.Started; millis > 0 && w.FirstCPUMicros != Unknown && w.Last.CPUMicros >= w.FirstCPUMicros {
		mean.Set(load.CPU, (w.Last.CPUMicros-w.FirstCPUMicros)/millis)
	}
	return mean
}

// Merge adds what other knows of the same workload, except whether it has ended.
func (w *Workload) Merge(other *Workload) {
	newer, older := w, other
	if other.Last.Time > w.Last.Time {
		newer, older = other, w
	}
	w.User, w.Cluster = cmp.Or(newer.User, older.User), cmp.Or(newer.Cluster, older.Cluster)
	w.Late = w.Late && other.Late
	w.Name, w.Queue = cmp.Or(newer.Name, older.Name), cmp.Or(newer.Queue, older.Queue)
	for _, s := range [...]*Sighting{&other.Last, &other.BeforeLast} {
		switch {
		case s.Time > w.Last.Time:
			w.BeforeLast, w.Last = w.Last, *s
		case s.Time < w.Last.Time && s.Time > w.BeforeLast.Time:
			w.BeforeLast = *s
		}
	}
	if other.Started < w.Started {
		w.Started, w.FirstCPUMicros = other.Started, other.FirstCPUMicros
	}
	for d := range load.Dimensions {
		w.Sums[d], w.Sightings[d] = resource.Sum(w.Sums[d], other.Sums[d]), w.Sightings[d]+other.Sightings[d]
	}
	w.PeakGPUMemoryBytes = max(w.PeakGPUMemoryBytes, other.PeakGPUMemoryBytes)
	w.PeakMemoryBytes = max(w.PeakMemoryBytes, other.PeakMemoryBytes)
	w.PeakWorkingSetBytes = max(w.PeakWorkingSetBytes, other.PeakWorkingSetBytes)
	w.ThrottledMicros = max(w.ThrottledMicros, other.ThrottledMicros)
	if other.OOMKills > w.OOMKills || other.OOMKills == w.OOMKills && other.OOMKilledAt < w.OOMKilledAt {
		w.OOMKills, w.OOMKilledAt = other.OOMKills, other.OOMKilledAt
	}
}

// Span returns the time from the workload's first sighting until it ended.
func (w *Workload) Span() Span {
	if w.Ended {
		return Span{w.Started, w.Last.Time}
	}
	return Span{w.Started, Open}
}

// Owner returns whose the workload is if no record claims it.
func (w *Workload) Owner() Owner {
	return Owner{Cluster: w.Cluster, Queue: cmp.Or(w.Queue, record.DefaultQueue), User: w.User}
}

// Scheduled reports whether the workload is of a kind that only a scheduler starts.
func (w *Workload) Scheduled() bool {
	kind, _ := snapshot.SplitWorkloadID(w.Workload)
	return kind == snapshot.Slurm || kind == snapshot.Kubernetes || kind == snapshot.YARN
}

// Outcome returns how the workload ended, as far as an agent can tell: it failed if it did not outlive an OOM kill.
func (w *Workload) Outcome() record.State {
	if w.OOMKills > 0 && w.OOMKilledAt == w.Last.Time {
		return record.Failed
	}
	return record.Completed
}

const perMilli = snapshot.Whole / resource.Milli

// Used returns what the workload was using when it was last seen.
func (w *Workload) Used() (used Amounts) {
	was, is := w.BeforeLast, w.Last
	if was.Time != 0 && was.Run == is.Run && was.CPUMicros != Unknown && is.CPUMicros >= was.CPUMicros {
		used.Set(load.CPU, (is.CPUMicros-was.CPUMicros)/(is.Time-was.Time)) // µs per ms are millicores.
	}
	if is.MemoryBytes != Unknown {
		used.Set(load.Memory, is.MemoryBytes)
	}
	if is.GPUBusy != Unknown {
		used.Set(load.GPU, is.GPUBusy/perMilli)
	}
	if is.GPUMemoryBytes != Unknown {
		used.Set(load.GPUMemory, is.GPUMemoryBytes)
	}
	return used
}

// Limits returns the limits that were set on the workload.
func (w *Workload) Limits() Amounts { return w.limited(Amounts{}) }

func (w *Workload) limited(limits Amounts) Amounts {
	if w.Last.CPULimit > snapshot.Unlimited {
		limits.Set(load.CPU, w.Last.CPULimit/perMilli)
	}
	if w.Last.MemoryLimit > snapshot.Unlimited {
		limits.Set(load.Memory, w.Last.MemoryLimit)
	}
	return limits
}

// Held returns the workload's limits, what it uses where it has no limit, and
// its part of each GPU on which it has a process, however idle.
func (w *Workload) Held() Amounts {
	held := w.limited(w.Used())
	if w.Last.GPUHeld != Unknown {
		held.Set(load.GPU, w.Last.GPUHeld/perMilli)
	}
	return held
}
