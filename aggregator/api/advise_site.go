package api

import (
	"cmp"

	"github.com/fleetload/fleetload/aggregator/accounts"
	"github.com/fleetload/fleetload/aggregator/advisor"
	"github.com/fleetload/fleetload/aggregator/sizing"
	"github.com/fleetload/fleetload/shared/record"
)

// site returns the nodes and jobs as advice sees them.
func (s *Service) site() advisor.Site {
	var site advisor.Site
	flagged := s.Accounts.Decisions(retireDecision)
	for _, h := range s.Accounts.Hosts(s.Now(), "") {
		if h.Decommissioned || h.Agent == nil && h.Record == nil {
			continue
		}
		site.Nodes = append(site.Nodes, poolNode(h, len(retireFlags(flagged, h)) > 0))
		for _, run := range h.Runs {
			if !run.State.Waits() {
				site.Jobs = append(site.Jobs, advisor.Job{Node: h.Name, Size: sizing.SizeOf(run.Resources)})
			}
		}
	}
	site.Jobs = append(site.Jobs, s.waitingJobs()...)
	return site
}

func poolNode(h *accounts.Host, retiring bool) advisor.Node {
	n := advisor.Node{
		Name: h.Name, Labels: h.Labels(), Cluster: h.Cluster, Silent: h.Silent(), Retiring: retiring,
		Hardware: sizing.Hardware{Size: sizing.SizeOf(h.Capacity), GPUModel: h.GPUModel()},
	}
	if h.Agent != nil {
		n.Service = h.Agent.Step.Service()
	}
	if r := h.Record; r != nil {
		// The scheduler's name for a GPU is the same on nodes with and without an agent.
		n.Scheduled, n.Partitions, n.GPUModel = true, r.Partitions, cmp.Or(r.GPUModel, n.GPUModel)
		n.Silent, n.Retiring = n.Silent || h.Agent == nil && r.State == record.Down, retiring || r.State == record.Drained
	}
	if available := h.Available(); h.Usable() && available != nil {
		n.Host = &sizing.Host{Capacity: n.Size, Allocated: sizing.SizeOf(h.Capacity.Less(available))}
	}
	return n
}
