// Package record is what schedulers and files tell the aggregator: allocations,
// the limits of queues and the capacity of nodes.
//
// A record states facts and is never an increment, so sending it again or late
// is harmless. Normalize gives each record one spelling, or says what is wrong with it.
package record

import (
	"time"

	"github.com/fleetload/fleetload/shared/resource"
)

// The queues that always exist.
const (
	RootQueue    = "root"
	DefaultQueue = "root.default"
)

// Queue declares a queue and its limits: those of one user or partition if it names one.
type Queue struct {
	Cluster    string          `json:"cluster,omitempty"    yaml:"cluster"`
	Queue      string          `json:"queue"                yaml:"queue"`
	Partition  string          `json:"partition,omitempty"  yaml:"partition"`
	User       string          `json:"user,omitempty"       yaml:"user"`
	Guaranteed resource.Vector `json:"guaranteed,omitempty" yaml:"guaranteed"`
	Limit      resource.Vector `json:"limit,omitempty"      yaml:"limit"`
	Removed    bool            `json:"removed,omitempty"    yaml:"-"`
	Updated    time.Time       `json:"updated,omitzero"     yaml:"-"` // By default when it arrives.
}

// NodeState says whether a scheduler can use a node.
type NodeState string

// The states of a node.
const (
	Up      NodeState = "up"
	Drained NodeState = "drained" // What runs there goes on, and nothing new starts.
	Down    NodeState = "down"
	Removed NodeState = "removed"
)

// Node is what a scheduler can give out on a node, from Updated until its next record.
type Node struct {
	Cluster    string            `json:"cluster,omitempty"    yaml:"cluster"`
	Name       string            `json:"name"                 yaml:"name"`
	State      NodeState         `json:"state,omitempty"      yaml:"state"` // By default up.
	Reason     string            `json:"reason,omitempty"     yaml:"reason"`
	Capacity   resource.Vector   `json:"capacity"             yaml:"capacity"`
	GPUModel   string            `json:"gpu_model,omitempty"  yaml:"gpu_model"`
	Partitions []string          `json:"partitions,omitempty" yaml:"partitions"`
	Labels     map[string]string `json:"labels,omitempty"     yaml:"labels"`
	// Figures are the scheduler's own, such as cache_deleted_bytes. Only the newest are kept.
	Figures map[string]float64 `json:"figures,omitempty" yaml:"-"`
	Updated time.Time          `json:"updated,omitzero"  yaml:"-"` // By default when it arrives.
}

// Poll says how a source's look at its scheduler went. Without an error it
// confirms every allocation of the cluster that has not ended.
type Poll struct {
	Cluster   string    `json:"cluster,omitempty"`
	Scheduler string    `json:"scheduler,omitempty"` // Such as slurm.
	Interval  Seconds   `json:"interval,omitempty"`  // Until the next.
	Error     string    `json:"error,omitempty"`
	Watermark time.Time `json:"watermark,omitzero"` // Whatever ended before this has been sent.
	Updated   time.Time `json:"updated,omitzero"`   // By default when it arrives.
}

// Batch is records of any kinds. As JSON it is one record or an array of them,
// each with a "kind" of allocation, queue, node or poll. The first is the default.
type Batch struct {
	Allocations []Allocation
	Queues      []Queue
	Nodes       []Node
	Polls       []Poll
}

// Len counts the records.
func (b *Batch) Len() int { return len(b.Allocations) + len(b.Queues) + len(b.Nodes) + len(b.Polls) }

// Append adds the records of another batch.
func (b *Batch) Append(other Batch) {
	b.Allocations, b.Queues = append(b.Allocations, other.Allocations...), append(b.Queues, other.Queues...)
	b.Nodes, b.Polls = append(b.Nodes, other.Nodes...), append(b.Polls, other.Polls...)
}

// Split returns the first half of the records, and the rest.
func (b *Batch) Split() (first, rest Batch) {
	left := b.Len() / 2
	first.Queues, rest.Queues = cut(b.Queues, &left)
	first.Nodes, rest.Nodes = cut(b.Nodes, &left)
	first.Allocations, rest.Allocations = cut(b.Allocations, &left)
	first.Polls, rest.Polls = cut(b.Polls, &left)
	return first, rest
}

func cut[T any](records []T, left *int) (first, rest []T) {
	n := min(len(records), *left)
	*left -= n
	return records[:n:n], records[n:]
}

// Resume is what the aggregator knows of a source, from which the source carries on.
type Resume struct {
	Heard     time.Time `json:"heard,omitzero"`     // Its last poll without an error.
	Watermark time.Time `json:"watermark,omitzero"` // Likewise.
	// The newest record of each of the cluster's queues, nodes and allocations
	// that has not been removed or ended.
	Open Batch `json:"open"`
}
