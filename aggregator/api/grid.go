package api

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/fleetload/fleetload/aggregator/accounts"
	"github.com/fleetload/fleetload/aggregator/auth"
	"github.com/fleetload/fleetload/aggregator/ledger"
)

// The operations for dashboards, whose answers fit a screen however large the fleet is.
var (
	GetGrid        = Operation[GridInput, Grid]{Name: "grid", Role: auth.Reader, Run: (*Service).gridOfNodes}
	GetGridHistory = Operation[GridHistoryInput, GridHistory]{Name: "grid/history", Role: auth.Reader, Run: (*Service).gridHistory}
)

// GPUState is what a GPU is doing now.
type GPUState string

// The states. Those that `status` counts mean the same here.
const (
	GPUBusy        GPUState = "busy"
	GPUHeldIdle    GPUState = "held-idle"
	GPUFree        GPUState = "free"
	GPUUnavailable GPUState = "unavailable" // Lost, or idle on a node that takes no work.
	GPUUnknown     GPUState = "unknown"     // Not measured, or on a silent node.
)

var gpuStates = []GPUState{GPUBusy, GPUHeldIdle, GPUFree, GPUUnavailable, GPUUnknown}

func gpuState(h *accounts.Host, gpu ledger.Holding) GPUState {
	switch {
	case h.Silent() || gpu.Activity == ledger.Unmeasured:
		return GPUUnknown
	case gpu.Activity == ledger.Busy:
		return GPUBusy
	case gpu.Activity == ledger.Idle && len(gpu.Holders) > 0:
		return GPUHeldIdle
	case gpu.Activity == ledger.Idle && h.Usable():
		return GPUFree
	default:
		return GPUUnavailable
	}
}

// GridInput asks for some of the chosen nodes, in order of name.
type GridInput struct {
	Filter
	Search string   `json:"search,omitempty"` // Part of a node's name, or of the job, user or queue of a GPU's holder.
	State  GPUState `json:"state,omitempty"`  // That one of a node's GPUs must have.
	Offset int      `json:"offset,omitempty"`
	Limit  int      `json:"limit,omitempty"` // By default, and at most, 100.
}

const maxGridNodes = 100

// Grid is a page of nodes with their GPUs.
type Grid struct {
	Total int       `json:"total"` // On all pages.
	Rows  []GridRow `json:"rows"`
}

// GridRow is a node with its GPUs, in order of index.
type GridRow struct {
	Node Node       `json:"node"`
	GPUs []GridCell `json:"gpus"`
}

// GridCell is a row of `gpus`, with what the GPU is doing.
type GridCell struct {
	GPU
	Activity GPUState `json:"activity"`
}

func (s *Service) gridOfNodes(ctx context.Context, in GridInput) (Grid, error) {
	switch {
	case in.State != "" && !slices.Contains(gpuStates, in.State):
		return Grid{}, invalid("state: %.40q is not one of %v", in.State, gpuStates)
	case in.Offset < 0 || in.Limit < 0 || in.Limit > maxGridNodes:
		return Grid{}, invalid("the offset is %d and the limit %d: give an offset of 0 or more, and a limit from 1 to %d", in.Offset, in.Limit, maxGridNodes)
	}
	hosts, err := s.hosts(in.Filter)
	if err != nil {
		return Grid{}, err
	}
	in.Search = strings.ToLower(strings.TrimSpace(in.Search))
	hosts = slices.DeleteFunc(hosts, func(h *accounts.Host) bool { return !in.matches(h) })

	out := Grid{Total: len(hosts), Rows: []GridRow{}}
	hosts = hosts[min(in.Offset, len(hosts)):]
	for _, h := range hosts[:min(cmp.Or(in.Limit, maxGridNodes), len(hosts))] {
		out.Rows = append(out.Rows, GridRow{nodeRow(h), s.cells(h)})
	}
	return out, ctx.Err()
}

func (in *GridInput) matches(h *accounts.Host) bool {
	found := func(name string) bool { return strings.Contains(strings.ToLower(name), in.Search) }
	named := found(h.Name)
	if named && in.State == "" {
		return true
	}
	return h.Agent != nil && slices.ContainsFunc(h.Holdings(), func(gpu ledger.Holding) bool {
		return (in.State == "" || in.State == gpuState(h, gpu)) &&
			(named || slices.ContainsFunc(gpu.Holders, func(by ledger.Holds) bool { return found(by.Job) || found(by.User) || found(by.Queue) }))
	})
}

func (s *Service) cells(h *accounts.Host) []GridCell {
	cells := []GridCell{}
	if h.Agent == nil {
		return cells
	}
	holdings := h.Holdings()
	for i, r := range h.Agent.Latest.GPUReports() {
		cells = append(cells, GridCell{s.gpuRow(h, r, holdings[i]), gpuState(h, holdings[i])})
	}
	slices.SortStableFunc(cells, func(a, b GridCell) int { return cmp.Compare(index(a.GPUReport), index(b.GPUReport)) })
	return cells
}
