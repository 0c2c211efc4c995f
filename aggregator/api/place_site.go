package api

import (
	"cmp"
	"slices"

	"github.com/fleetload/fleetload/aggregator/accounts"
	"github.com/fleetload/fleetload/aggregator/ledger"
	"github.com/fleetload/fleetload/aggregator/load"
	"github.com/fleetload/fleetload/aggregator/placement"
	"github.com/fleetload/fleetload/shared/record"
	"github.com/fleetload/fleetload/shared/resource"
	"github.com/fleetload/fleetload/shared/snapshot"
)

// The labels of a node that placement reads.
const (
	typeLabel          = "type"
	defaultSpreadLabel = "switch"
)

// placeSite is the ledger's nodes as one placement sees them. Two clusters
// may each have a node of one name, so the model's names include the cluster.
type placeSite struct {
	in      *PlaceInput
	hosts   []placement.Host
	members []placement.Member
	nodes   map[string]*accounts.Host     // By the model's name.
	records map[string]*record.Allocation // Of each member, likewise.
}

func (s *Service) survey(in *PlaceInput) (*placeSite, error) {
	selects, err := in.selector()
	if err != nil {
		return nil, err
	}
	nodes, flagged := s.Accounts.Hosts(s.Now(), ""), s.Accounts.Decisions(retireDecision)
	site := &placeSite{
		in: in, hosts: make([]placement.Host, 0, len(nodes)),
		nodes: make(map[string]*accounts.Host, len(nodes)), records: map[string]*record.Allocation{},
	}
	for _, node := range nodes {
		h := placement.Host{Name: node.Name + " " + node.Cluster, Capacity: node.Capacity, Domain: node.Labels()[cmp.Or(in.Spread, defaultSpreadLabel)]}
		if own := occupy(&h, node, in.Name); own != nil {
			site.members, site.records[h.Name] = append(site.members, memberOf(own, h.Name)), own
		} else if node.Decommissioned {
			continue
		}
		drained := !node.Decommissioned && node.Record != nil && node.Record.State == record.Drained
		switch {
		case !selects(node):
			h.State = placement.Unwanted
		case node.Agent == nil && node.Record == nil && site.records[h.Name] == nil:
			h.State = placement.Unreported
		case !node.Usable() && !drained:
			h.State = placement.Down
		case len(retireFlags(flagged, node)) > 0:
			h.State = placement.Flagged
		case drained || h.Free == nil && in.Type == "":
			h.State = placement.Closed
		}
		site.hosts, site.nodes[h.Name] = append(site.hosts, h), node
	}
	return site, nil
}

func (in *PlaceInput) selector() (func(*accounts.Host) bool, error) {
	labels := in.Select
	if in.Type != "" {
		labels = append(slices.Clip(labels), typeLabel+"="+in.Type)
	}
	_, labelled, err := Filter{Select: labels}.parse()
	if err != nil {
		return nil, err
	}
	return func(node *accounts.Host) bool {
		return labelled(node.Labels()) &&
			(in.Cluster == "" || in.Cluster == node.Cluster) &&
			(in.Partition == "" || node.Record != nil && slices.Contains(node.Record.Partitions, in.Partition)) &&
			(in.GPUModel == "" || ledger.IsModel(node.GPUModel(), in.GPUModel))
	}, nil
}

// occupy says what a host has free and who else is on it, were it not for one
// placement, and returns that placement's reservation there, if it has one.
func occupy(h *placement.Host, node *accounts.Host, name string) (own *record.Allocation) {
	var gpus []int64
	var taken resource.Vector
	for work := range node.Work {
		if work.Inside == nil {
			kind, _ := snapshot.SplitWorkloadID(work.Workload)
			held := work.Held.Standard[load.GPU]
			gpus, h.Shared = append(gpus, held), h.Shared || kind != snapshot.User || held > 0 // Somebody is logged in nearly everywhere.
		}
	}
	for _, r := range node.Reservations {
		if r.Job == name {
			own, taken = r.Allocation, resource.Vector{}
			for name := range node.Capacity {
				taken[name] = max(r.Resources[name], r.Work[name])
			}
			continue
		}
		gpus = append(gpus, max(r.Resources[resource.GPU], r.Work[resource.GPU]))
		h.Shared, h.Taken = true, h.Taken || memberOf(r.Allocation, h.Name).Exclusive
	}
	h.Free, h.PartGPUs = node.AvailableWithout(taken), placement.PartGPUs(gpus)
	return own
}
