package record

import (
	"maps"
	"time"

	"github.com/fleetload/fleetload/shared/resource"
)

// State is where an allocation is in its life.
type State string

// The states.
const (
	Pending        State = "pending"
	Reserved       State = "reserved"
	Starting       State = "starting"
	Running        State = "running"
	Reinitializing State = "reinitializing"
	Suspended      State = "suspended"
	Completed      State = "completed"
	Failed         State = "failed"
	Killed         State = "killed"
	Preempted      State = "preempted"
)

// States lists the states from first to last. Their positions are stored.
var States = []State{Pending, Reserved, Starting, Running, Reinitializing, Suspended, Completed, Failed, Killed, Preempted}

// Waits reports whether an allocation in this state has yet to start.
func (s State) Waits() bool { return s == Pending || s == Reserved }

// Holds reports whether an allocation in this state has its resources.
func (s State) Holds() bool { return !s.Waits() && !s.Ended() }

// Ended reports whether an allocation in this state is over.
func (s State) Ended() bool { return s == Completed || s == Failed || s == Killed || s == Preempted }

// The reasons for ending that show that a run asked for too little.
const (
	OutOfMemory = "out_of_memory"
	OutOfTime   = "out_of_time"
)

// The labels that qualify a record.
const (
	// PartialPeakLabel marks one whose PeakUse may be that of only one of its processes.
	PartialPeakLabel = "fleetload/partial-peak"
	// SuspendedLabel gives the seconds for which the run has been suspended in all, whatever earlier records say.
	SuspendedLabel = "fleetload/suspended-seconds"
)

// Allocation is the whole state of what a scheduler granted, or was asked for,
// from Updated until the next record with the same cluster and id. An id that
// starts again after it has ended, as a requeued job does, has several runs.
type Allocation struct {
	ID        string            `json:"id"`
	Cluster   string            `json:"cluster,omitempty"`
	Job       string            `json:"job,omitempty"` // By default the id.
	Name      string            `json:"name,omitempty"`
	Pipeline  string            `json:"pipeline,omitempty"`
	Queue     string            `json:"queue,omitempty"`
	User      string            `json:"user,omitempty"`
	Partition string            `json:"partition,omitempty"`
	Labels    map[string]string `json:"labels,omitempty"`

	State  State  `json:"state,omitempty"`
	Reason string `json:"reason,omitempty"` // Why it waits, or why it ended.

	Resources resource.Vector  `json:"resources"`           // The total over its nodes.
	GPUModel  string           `json:"gpu_model,omitempty"` // See Models.
	Nodes     []string         `json:"nodes,omitempty"`
	PerNode   map[string]Share `json:"per_node,omitempty"` // Nodes that are left out share the rest evenly.
	Workload  string           `json:"workload,omitempty"` // What agents call it, such as slurm/4711.

	Submitted time.Time `json:"submitted,omitzero"`
	Started   time.Time `json:"started,omitzero"`
	Ended     time.Time `json:"ended,omitzero"`
	Updated   time.Time `json:"updated,omitzero"`

	TimeLimit     Seconds `json:"time_limit,omitempty"`
	Launch        Seconds `json:"launch_seconds,omitempty"` // By default, how long it was starting.
	Opportunistic bool    `json:"opportunistic,omitempty"`
	Rollbacks     int     `json:"rollbacks,omitempty"`

	// What the scheduler measured since the start. It counts where no agent saw the run.
	MeanUse resource.Vector `json:"mean_use,omitempty"`
	PeakUse resource.Vector `json:"peak_use,omitempty"`
}

// Share is the part of an allocation that is on one node.
type Share struct {
	Resources resource.Vector `json:"resources,omitempty"`
	Devices   []string        `json:"devices,omitempty"` // Each GPU's UUID, its index, or a device file such as /dev/nvidia0.
}

// SuspendedFor reads SuspendedLabel. It is zero if that is unknown.
func (a *Allocation) SuspendedFor() time.Duration {
	var total Seconds
	if text := a.Labels[SuspendedLabel]; text != "" {
		total, _ = ParseSeconds(text)
	}
	return time.Duration(total)
}

// Suspend returns the allocation as it is while suspended: others have its CPUs, and it keeps the rest.
func (a *Allocation) Suspend() Allocation {
	withoutCPU := func(v resource.Vector) resource.Vector {
		v = maps.Clone(v)
		delete(v, resource.CPU)
		return v
	}
	s := *a
	s.State, s.Resources, s.PerNode = Suspended, withoutCPU(a.Resources), maps.Clone(a.PerNode)
	for node, share := range s.PerNode {
		s.PerNode[node] = Share{withoutCPU(share.Resources), share.Devices}
	}
	return s
}

// On returns what the allocation has on each of its nodes, in the order of Nodes.
// The parts add up to the total exactly.
func (a *Allocation) On() []resource.Vector {
	parts, rest, others := make([]resource.Vector, len(a.Nodes)), a.Resources, int64(0)
	for i, node := range a.Nodes {
		if parts[i] = a.PerNode[node].Resources; parts[i] == nil {
			others++
		} else {
			rest = rest.Less(parts[i])
		}
	}
	for i := range parts {
		if parts[i] == nil && others == 1 {
			parts[i] = rest
		} else if parts[i] == nil {
			parts[i] = make(resource.Vector, len(rest))
			for name, amount := range rest {
				parts[i][name] = amount / others
			}
			rest, others = rest.Less(parts[i]), others-1
		}
	}
	return parts
}
