package accounts

import (
	"cmp"
	"maps"
	"slices"
	"sync"

	"github.com/fleetload/fleetload/aggregator/fleet"
	"github.com/fleetload/fleetload/aggregator/ledger"
	"github.com/fleetload/fleetload/shared/record"
	"github.com/fleetload/fleetload/shared/resource"
)

// Host is a node now, as its agent and its scheduler together have it. It does not change.
type Host struct {
	Name, Cluster  string
	Agent          *fleet.Node  // Nil if it has none.
	Record         *record.Node // The scheduler's newest, with its figures, or nil.
	Aliases        []string     // The names by which records know it.
	Decommissioned bool

	Tally     ledger.Tally
	Runs      []*OpenRun         // Those that are on it or reserve it.
	Claims    []ledger.Claim     // For each of Runs.
	Unclaimed []*ledger.Workload // Running workloads that are allocations of their own.
	Finished  []ledger.Finished  // Those that were, and have ended.

	Reservations []Reservation // Those of Runs that are members of placements.

	// The scheduler's figure for each resource, or else the agent's.
	Capacity resource.Vector

	own      []*host
	revision uint64 // Of the ledger when it was made,
	made     int64  // and the time.
	holdings struct {
		sync.Once
		all []ledger.Holding
	}
}

// Labels returns the agent's labels laid over the scheduler's. The caller must not change them.
func (h *Host) Labels() map[string]string {
	var labels map[string]string
	if h.Record != nil {
		labels = h.Record.Labels
	}
	switch {
	case h.Agent == nil:
	case len(labels) == 0:
		labels = h.Agent.Latest.Labels
	default:
		labels = maps.Clone(labels)
		maps.Copy(labels, h.Agent.Latest.Labels)
	}
	return labels
}

// GPUModel returns the model of the host's GPUs, if it is known.
func (h *Host) GPUModel() (model string) {
	if h.Agent != nil {
		model = fleet.GPUModel(h.Agent.Latest)
	}
	if h.Record != nil {
		model = cmp.Or(model, h.Record.GPUModel)
	}
	return model
}

// Silent reports whether the host has an agent that has stopped reporting.
func (h *Host) Silent() bool { return h.Agent != nil && h.Agent.Status == fleet.Silent }

// Usable reports whether new work could start on the host: by its scheduler's word, or else its agent's.
func (h *Host) Usable() bool {
	if h.Record != nil {
		return !h.Decommissioned && h.Record.State == record.Up
	}
	return !h.Decommissioned && h.Agent != nil && !h.Silent()
}

// blind reports whether nothing can tell what is held on the host.
func (h *Host) blind() bool {
	return h.Record == nil && h.Agent != nil && (h.Silent() || len(h.Agent.Running) == 0 && !h.Agent.Latest.ListsAllWorkloads()) && h.Tally.Holding() == 0
}

// Allocated returns what is held on the host, or nil if that is unknown.
func (h *Host) Allocated() resource.Vector {
	if h.blind() {
		return nil
	}
	held := make(resource.Vector, len(h.Capacity))
	for name := range h.Capacity {
		held[name] = 0
	}
	h.Tally.Allocated.AddTo(held)
	return held
}

// Available returns the capacity that is neither held nor reserved, or nil if
// that is unknown. What is overcommitted is negative.
func (h *Host) Available() resource.Vector { return h.AvailableWithout(nil) }

// AvailableWithout is Available, were it not for some of what is held or reserved.
func (h *Host) AvailableWithout(own resource.Vector) resource.Vector {
	if h.blind() {
		return nil
	}
	left := make(resource.Vector, len(h.Capacity))
	for name, amount := range h.Capacity {
		left[name] = resource.Sum(amount, own[name]-resource.Sum(h.Tally.Allocated.Of(name), h.Tally.Reserved.Of(name)))
	}
	// Schedulers grant whole devices and do not mention their memory.
	if memory, has := left[resource.GPUMemory]; has && h.Capacity[resource.GPU] > 0 {
		free := float64(max(left[resource.GPU], 0)) / float64(h.Capacity[resource.GPU])
		left[resource.GPUMemory] = min(memory, int64(free*float64(h.Capacity[resource.GPUMemory])))
	}
	return left
}

// JobsRunning counts the jobs that hold anything on the host.
func (h *Host) JobsRunning() int {
	jobs := make([]string, 0, len(h.Runs))
	for _, run := range h.Runs {
		if !run.State.Waits() {
			jobs = append(jobs, run.Job)
		}
	}
	slices.Sort(jobs)
	return len(slices.Compact(jobs)) + len(h.Unclaimed)
}

// Holdings says who has each GPU in the latest snapshot of the host's agent.
func (h *Host) Holdings() []ledger.Holding {
	h.holdings.Do(func() { h.holdings.all = ledger.Holdings(h.Agent.Latest, h.Claims, h.Unclaimed) })
	return h.holdings.all
}
