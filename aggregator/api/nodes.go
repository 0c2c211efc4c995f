package api

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/fleetload/fleetload/aggregator/accounts"
	"github.com/fleetload/fleetload/aggregator/fleet"
	"github.com/fleetload/fleetload/aggregator/load"
	"github.com/fleetload/fleetload/aggregator/parallel"
	"github.com/fleetload/fleetload/shared/frame"
	"github.com/fleetload/fleetload/shared/record"
	"github.com/fleetload/fleetload/shared/resource"
	"github.com/fleetload/fleetload/shared/snapshot"
)

// NodesInput chooses nodes, and a period for their peaks.
type NodesInput struct {
	Filter
	Period
}

// The statuses of a node beyond those of its agent.
const (
	NoAgent        fleet.Status = "no-agent" // Only records know it.
	Decommissioned fleet.Status = "decommissioned"
)

// Node is a row of `nodes`. While a node is silent, only records can say what is held there.
type Node struct {
	Name       string           `json:"name"`
	Cluster    string           `json:"cluster,omitempty"`
	Status     fleet.Status     `json:"status"`
	State      record.NodeState `json:"scheduler_state,omitempty"`
	Reason     string           `json:"scheduler_reason,omitempty"`
	Partitions []string         `json:"partitions,omitempty"`
	LastSeen   time.Time        `json:"last_seen,omitzero"`
	Load       load.Load        `json:"load"`
	Peak       *load.Load       `json:"peak,omitempty"` // Only if a period was given.
	GPUs       int              `json:"gpus"`
	GPUsBusy   *int             `json:"gpus_busy"`

	Capacity      resource.Vector `json:"capacity"`
	Allocated     resource.Vector `json:"allocated"`
	Available     resource.Vector `json:"available"`
	Reserved      resource.Vector `json:"reserved,omitempty"`
	Opportunistic resource.Vector `json:"opportunistic,omitempty"`
	Containers    Containers      `json:"containers"`
	JobsRunning   int             `json:"jobs_running"`
	// The scheduler's own figures, with the agent's for the directories that it checks.
	Figures map[string]float64 `json:"figures,omitempty"`

	Labels    map[string]string `json:"labels,omitempty"`
	Missing   uint64            `json:"missing_snapshots"`
	Problems  []string          `json:"problems,omitempty"`
	Simulated bool              `json:"simulated,omitempty"`
}

func (s *Service) nodes(ctx context.Context, in NodesInput) ([]Node, error) {
	found, err := s.hosts(in.Filter)
	if err != nil {
		return nil, err
	}
	rows, names := make([]Node, len(found)), make([]string, len(found))
	parallel.Each(len(found), func(i int) { rows[i], names[i] = nodeRow(found[i]), found[i].Name })
	if !in.Period.given() {
		return rows, nil
	}
	_, peaks, err := s.peaks(ctx, names, in.Period)
	for i := range peaks {
		rows[i].Peak = &peaks[i]
	}
	return rows, err
}

func nodeRow(h *accounts.Host) Node {
	row := Node{
		Name: h.Name, Cluster: h.Cluster, Status: NoAgent, GPUs: int(h.Capacity[resource.GPU] / resource.Milli),
		Capacity: h.Capacity, Allocated: h.Allocated(), Available: h.Available(), Reserved: h.Tally.Reserved.NonZero(),
		Opportunistic: h.Tally.Opportunistic.NonZero(), Containers: containersOf(&h.Tally), JobsRunning: h.JobsRunning(), Labels: h.Labels(),
	}
	if r := h.Record; r != nil {
		row.State, row.Reason, row.Partitions, row.Figures = r.State, r.Reason, r.Partitions, r.Figures
	}
	if h.Agent != nil {
		row.addAgent(h.Agent)
	}
	if h.Decommissioned {
		row.Status, row.Problems = Decommissioned, nil
	}
	return row
}

func (row *Node) addAgent(n *fleet.Node) {
	row.Status, row.LastSeen, row.Load = n.Status, utc(n.Latest.Time), n.Sample.Load()
	row.Missing, row.Problems, row.Simulated = n.Missing, problems(n), n.Latest.Simulated
	seen, busy, measured := 0, 0, 0
	for _, gpu := range n.Latest.OfKind(snapshot.GPU) {
		seen++
		if share, ok := gpu.Get(snapshot.GPUBusy); ok {
			if measured++; share >= load.BusyThreshold {
				busy++
			}
		}
	}
	if row.GPUs = cmp.Or(seen, row.GPUs); n.Status == fleet.Silent {
		return
	}
	if measured > 0 || row.GPUs == 0 {
		row.GPUsBusy = &busy
	}
	if own := directoryFigures(n.Latest); own != nil {
		for name, figure := range row.Figures {
			if _, checked := own[name]; !checked {
				own[name] = figure
			}
		}
		row.Figures = own
	}
}

// directoryFigures counts the bad directories of each use, and says how full the good ones are together.
func directoryFigures(s *snapshot.Snapshot) (figures map[string]float64) {
	var used, space map[string]float64
	for i, r := range s.OfKind(snapshot.Directory) {
		if figures == nil {
			figures, used, space = map[string]float64{}, map[string]float64{}, map[string]float64{}
		}
		use, _ := snapshot.SplitDirectoryID(s.Parts[i].ID)
		if figures["bad_"+use+"_dirs"] += 0; s.Facts[i].State != snapshot.OK {
			figures["bad_"+use+"_dirs"]++
			continue
		}
		taken, _ := r.Get(snapshot.FilesystemUsedBytes)
		free, _ := r.Get(snapshot.FilesystemFreeBytes)
		if used[use], space[use] = used[use]+float64(taken), space[use]+float64(taken)+float64(free); space[use] > 0 {
			figures["good_"+use+"_dirs_utilization"] = used[use] / space[use]
		}
	}
	return figures
}

var kindNames = map[frame.Kind]string{
	snapshot.Filesystem: "filesystem", snapshot.GPU: "GPU", snapshot.MIGInstance: "MIG instance", snapshot.Collector: "reading",
	snapshot.Directory: "directory", snapshot.Service: "service",
}

// problems says what on a node needs attention.
func problems(n *fleet.Node) (list []string) {
	switch n.Status {
	case fleet.Silent:
		return []string{"silent since " + utc(n.Latest.Time).Format(time.RFC3339)}
	case fleet.Clash:
		list = append(list, "name clash: a second running agent claims this name and is not recorded; give it its own with --name")
	case fleet.Up:
	}
	for i := range n.Latest.Facts {
		facts, part := &n.Latest.Facts[i], &n.Latest.Parts[i]
		if facts.State != snapshot.OK && facts.State != snapshot.NoDriver {
			list = append(list, fmt.Sprintf("%s %s is %s: %s", cmp.Or(kindNames[part.Kind], "part"), part.ID, facts.State, cmp.Or(facts.Detail, "no detail")))
		}
	}
	stamp := n.Latest.Find(frame.Key{Kind: snapshot.Stamp})
	if count, _ := stamp.Get(snapshot.StampSpoolDropped); count > 0 {
		list = append(list, fmt.Sprintf("the spool could not keep %d snapshots", count))
	}
	if count, _ := stamp.Get(snapshot.StampSpoolDamaged); count > 0 {
		list = append(list, fmt.Sprintf("the spool was damaged in %d places", count))
	}
	return list
}
