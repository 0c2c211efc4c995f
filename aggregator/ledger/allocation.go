// Package ledger says who holds what.
//
// An allocation is derived from the sightings of a workload in snapshots. It is
// a function of the set of those sightings: neither their order nor a repeat
// changes it, so no total can drift or go negative.
package ledger

import (
	"cmp"
	"fmt"
	"maps"

	"github.com/fleetload/fleetload/shared/frame"
	"github.com/fleetload/fleetload/shared/resource"
	"github.com/fleetload/fleetload/shared/snapshot"
)

// The queues. A workload that no scheduler claims is in the default one.
const (
	RootQueue    = "root"
	DefaultQueue = "root.default"
)

// Instance identifies one life of a workload on its node.
type Instance struct {
	Workload string `cbor:"1,keyasint"` // See snapshot.WorkloadID.
	Boot     int64  `cbor:"2,keyasint"`
	Number   int64  `cbor:"3,keyasint"`
}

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

// Allocation is what one workload holds on one node, from its first sighting to its last.
type Allocation struct {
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
}

// ID is unique across the fleet.
func (a *Allocation) ID() string {
	return fmt.Sprintf("%s/%s/%x.%x", a.Node, a.Workload, a.Boot, a.Number)
}

// sighted returns the allocation that a single sighting implies.
func sighted(node string, s *snapshot.Snapshot, i int, boot int64) Allocation {
	r := s.At(i)
	get := func(c frame.Column) int64 {
		if v, ok := r.Get(c); ok {
			return v
		}
		return Unknown
	}
	number, _ := r.Get(snapshot.WorkloadInstance)
	return Allocation{
		Instance: Instance{Workload: s.Parts[i].ID, Boot: boot, Number: number},
		Node:     node,
		Cluster:  s.Labels["cluster"],
		User:     s.Facts[i].User,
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
	}
}

// Merge adds what other knows of the same allocation, except whether it has ended.
func (a *Allocation) Merge(other *Allocation) {
	if other.Last.Time > a.Last.Time {
		a.User, a.Cluster = cmp.Or(other.User, a.User), cmp.Or(other.Cluster, a.Cluster)
	} else {
		a.User, a.Cluster = cmp.Or(a.User, other.User), cmp.Or(a.Cluster, other.Cluster)
	}
	for _, s := range [...]*Sighting{&other.Last, &other.BeforeLast} {
		switch {
		case s.Time > a.Last.Time:
			a.BeforeLast, a.Last = a.Last, *s
		case s.Time < a.Last.Time && s.Time > a.BeforeLast.Time:
			a.BeforeLast = *s
		}
	}
	a.Started = min(a.Started, other.Started)
	a.PeakMemoryBytes = max(a.PeakMemoryBytes, other.PeakMemoryBytes)
	a.PeakWorkingSetBytes = max(a.PeakWorkingSetBytes, other.PeakWorkingSetBytes)
	a.ThrottledMicros = max(a.ThrottledMicros, other.ThrottledMicros)
	a.OOMKills = max(a.OOMKills, other.OOMKills)
}

const perMilli = snapshot.Whole / resource.Milli

// Used returns what the workload was using when it was last seen.
func (a *Allocation) Used() resource.Vector {
	used := resource.Vector{}
	was, is := a.BeforeLast, a.Last
	if was.Run == is.Run && was.CPUMicros != Unknown && is.CPUMicros >= was.CPUMicros {
		used[resource.CPU] = (is.CPUMicros - was.CPUMicros) / (is.Time - was.Time) // µs per ms are millicores.
	}
	if is.MemoryBytes != Unknown {
		used[resource.Memory] = is.MemoryBytes
	}
	if is.GPUBusy != Unknown {
		used[resource.GPU] = is.GPUBusy / perMilli
	}
	if is.GPUMemoryBytes != Unknown {
		used[resource.GPUMemory] = is.GPUMemoryBytes
	}
	return used
}

// Limits returns the limits that were set on the workload.
func (a *Allocation) Limits() resource.Vector {
	limits := resource.Vector{}
	if a.Last.CPULimit > snapshot.Unlimited {
		limits[resource.CPU] = a.Last.CPULimit / perMilli
	}
	if a.Last.MemoryLimit > snapshot.Unlimited {
		limits[resource.Memory] = a.Last.MemoryLimit
	}
	return limits
}

// Held returns the workload's limits, what it uses where it has no limit, and
// its part of each GPU on which it has a process, however idle.
func (a *Allocation) Held() resource.Vector {
	held := a.Used()
	maps.Copy(held, a.Limits())
	if a.Last.GPUHeld != Unknown {
		held[resource.GPU] = a.Last.GPUHeld / perMilli
	}
	return held
}
