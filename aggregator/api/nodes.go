package api

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/fleetload/fleetload/aggregator/fleet"
	"github.com/fleetload/fleetload/aggregator/history"
	"github.com/fleetload/fleetload/aggregator/load"
	"github.com/fleetload/fleetload/shared/frame"
	"github.com/fleetload/fleetload/shared/resource"
	"github.com/fleetload/fleetload/shared/snapshot"
)

// NodesInput chooses nodes, and a period for their peaks.
type NodesInput struct {
	Filter
	Period
}

// Node is a row of `nodes`. While a node is silent, all but its capacity is unknown.
type Node struct {
	Name      string            `json:"name"`
	Status    fleet.Status      `json:"status"`
	LastSeen  time.Time         `json:"last_seen"`
	Load      load.Load         `json:"load"`
	Peak      *load.Load        `json:"peak,omitempty"` // Only if a period was given.
	GPUs      int               `json:"gpus"`
	GPUsBusy  *int              `json:"gpus_busy"`
	Capacity  resource.Vector   `json:"capacity"`
	Allocated resource.Vector   `json:"allocated"`
	Available resource.Vector   `json:"available"`
	Labels    map[string]string `json:"labels,omitempty"`
	Missing   uint64            `json:"missing_snapshots"`
	Problems  []string          `json:"problems,omitempty"`
	Simulated bool              `json:"simulated,omitempty"`
}

func (s *Service) nodes(ctx context.Context, in NodesInput) ([]Node, error) {
	found, err := s.find(in.Filter)
	if err != nil {
		return nil, err
	}
	rows, names := make([]Node, len(found)), make([]string, len(found))
	for i := range found {
		rows[i], names[i] = nodeRow(&found[i]), found[i].Name
	}
	if !in.Period.given() {
		return rows, nil
	}
	_, peaks, err := s.peaks(ctx, names, in.Period)
	for i := range peaks {
		rows[i].Peak = &peaks[i]
	}
	return rows, err
}

func nodeRow(n *fleet.Node) Node {
	row := Node{
		Name: n.Name, Status: n.Status, LastSeen: utc(n.Latest.Time),
		Load: n.Step.Sample().Load(), Capacity: load.Capacity(n.Latest),
		Labels: n.Latest.Labels, Missing: n.Missing, Problems: problems(n), Simulated: n.Latest.Simulated,
	}
	busy, measured := 0, 0
	for _, gpu := range n.Latest.OfKind(snapshot.GPU) {
		row.GPUs++
		if share, ok := gpu.Get(snapshot.GPUBusy); ok {
			if measured++; share >= load.BusyThreshold {
				busy++
			}
		}
	}
	if n.Status != fleet.Silent && (measured > 0 || row.GPUs == 0) {
		row.GPUsBusy = &busy
	}
	if n.Allocated != nil {
		row.Allocated = n.Allocated.Over(row.Capacity)
		row.Available = row.Capacity.Less(row.Allocated)
	}
	return row
}

var kindNames = map[frame.Kind]string{
	snapshot.Filesystem: "filesystem", snapshot.GPU: "GPU", snapshot.MIGInstance: "MIG instance", snapshot.Collector: "reading",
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

// Peak is the load model's peak of a set of nodes: for each dimension, the
// mean over the nodes of each one's highest one-minute mean.
type Peak struct {
	From          time.Time `json:"from"`
	To            time.Time `json:"to"`
	Nodes         int       `json:"nodes"`
	NodesMeasured int       `json:"nodes_measured"`
	Peak          load.Load `json:"peak"`
}

func (s *Service) peak(ctx context.Context, in NodesInput) (Peak, error) {
	names, err := s.names(in.Filter)
	if err != nil {
		return Peak{}, err
	}
	span, peaks, err := s.peaks(ctx, names, cmp.Or(in.Period, Period{Since: "24h"}))
	out := Peak{From: utc(span.From), To: utc(span.To), Nodes: len(names)}
	var mean load.Mean
	for _, peak := range peaks {
		if mean.Add(peak); peak != (load.Load{}) {
			out.NodesMeasured++
		}
	}
	out.Peak = mean.Load()
	return out, err
}

func (s *Service) peaks(ctx context.Context, names []string, p Period) (history.Span, []load.Load, error) {
	span, err := p.span(s.Now())
	if err != nil {
		return span, nil, err
	}
	// A peak is of whole minutes, or of whole hours where minutes have expired.
	unit := time.Minute.Milliseconds()
	if p.Since != "" {
		unit = max(unit, s.History.Resolution(span.From))
	}
	span = history.Span{From: span.From - span.From%unit, To: roundUp(span.To, time.Minute.Milliseconds())}
	read := span
	if p.To == "" {
		read.To = roundUp(span.To, time.Hour.Milliseconds()) // Nothing lies ahead, and whole hours are cheapest.
	}
	peaks, err := s.History.Peaks(ctx, names, read)
	return span, peaks, err
}

func roundUp(v, unit int64) int64 { return (v + unit - 1) / unit * unit }
