// Package sizing turns a pool's load into advice on its size, after Vespa's
// autoscaler but with all five dimensions counted on their own.
//
// Advice is a function of its input alone. It never gives up capacity that the
// load needs, that could not be observed, or on too little history. Under the
// default policy, a pool that follows it is not told to change again while its
// work stays the same.
//
// Times are Unix milliseconds. docs/sizing.md describes the model.
package sizing

import (
	"time"

	"github.com/fleetload/fleetload/aggregator/load"
)

// Kind says how a pool's load responds to its number of nodes.
type Kind string

// The kinds of pool.
const (
	Stateless Kind = "stateless" // Interchangeable replicas.
	Sharded   Kind = "sharded"   // Groups of nodes, each of which divides one copy of the data.
	Batch     Kind = "batch"     // Filled by a scheduler.
	Unrelated Kind = "unrelated" // Machines that share no work.
)

// Pool is what an operator says of a set of nodes.
type Pool struct {
	Name     string
	Kind     Kind
	Disabled bool
	Limits
	Policy
	Catalog []Flavor // What may be suggested outside the limits.
}

// Policy is how cautiously a pool is sized.
type Policy struct {
	Window       time.Duration // How far back peaks count. If 0, the scaling duration.
	LeastHistory time.Duration // What must be observed before shrinking.
	WarmUp       time.Duration
	ScalingTime  time.Duration // The least that a change is taken to last.

	// Target is the load to stay under after one failure. For GPU memory, 1 says
	// that it is claimed up front, and so is never short.
	Target         Vector
	WriteTarget    float64 // Replaces the CPU and GPU targets for the share spent on writes.
	RequestCost    float64 // Of one request, in writes.
	ShrinkHeadroom float64 // Kept on top of the target when shrinking, so as not to flap.
	DiskPerMemory  float64 // The least, for nodes that are cut from shared hosts.

	// The shares of a request's cost and of a node's memory that do not shrink with its shard.
	FixedCompute, FixedMemory float64

	ConfidentRate    float64       // Requests per second. Below it, headroom for traffic fades out.
	FailoverHeadroom float64       // The most to keep for a peer's traffic. If 0, 1 ÷ the worst-case share.
	FailoverDeadline time.Duration // A pool that scales faster than this keeps none.
}

// DefaultPolicy suits people who act within a day, one region and slow requests.
func DefaultPolicy(kind Kind) Policy {
	p := Policy{
		Window: 7 * 24 * time.Hour, LeastHistory: 24 * time.Hour, WarmUp: 7 * time.Minute, ScalingTime: 5 * time.Minute,
		Target:      Vector{load.CPU: 0.8, load.Memory: 0.9, load.Disk: 0.95, load.GPU: 0.8, load.GPUMemory: 1},
		WriteTarget: 0.95, RequestCost: 9, ShrinkHeadroom: 0.15, ConfidentRate: 1, FailoverHeadroom: 2,
	}
	if kind == Sharded {
		p.Target[load.Memory], p.Target[load.Disk] = 0.65, 0.6
	}
	return p
}

// Short returns the policy for a pool that feeds an autoscaler: it looks back
// only as far as a change takes, and so needs more room.
func (p Policy) Short() Policy {
	p.Window, p.LeastHistory, p.Target[load.CPU], p.Target[load.GPU] = 0, 0, 0.75, 0.75
	return p
}

func (p Policy) claimed(d load.Dimension) bool { return d == load.GPUMemory && p.Target[d] >= 1 }
