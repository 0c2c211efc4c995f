package api

import (
	"cmp"
	"context"
	"slices"

	"github.com/fleetload/fleetload/aggregator/accounts"
	"github.com/fleetload/fleetload/aggregator/fleet"
	"github.com/fleetload/fleetload/aggregator/ledger"
	"github.com/fleetload/fleetload/aggregator/parallel"
	"github.com/fleetload/fleetload/shared/snapshot"
)

// GPU is a row of `gpus`. Its processes and holders are those of the latest snapshot.
type GPU struct {
	Node string `json:"node"`
	snapshot.GPUReport
	Holders []Holder `json:"holders"`
}

func (s *Service) gpus(_ context.Context, in Filter) ([]GPU, error) {
	hosts, err := s.hosts(in)
	hosts = slices.DeleteFunc(hosts, func(h *accounts.Host) bool { return h.Agent == nil })
	starts := make([]int, len(hosts)+1)
	for i, h := range hosts {
		starts[i+1] = starts[i]
		for range h.Agent.Latest.OfKind(snapshot.GPU) {
			starts[i+1]++
		}
	}
	rows := make([]GPU, starts[len(hosts)])
	parallel.Each(len(hosts), func(i int) { s.describeGPUs(hosts[i], rows[starts[i]:starts[i+1]]) })
	return rows, err
}

func (s *Service) describeGPUs(h *accounts.Host, rows []GPU) {
	holdings := h.Holdings()
	for i, r := range h.Agent.Latest.GPUReports() {
		rows[i] = s.gpuRow(h, r, holdings[i])
	}
	slices.SortStableFunc(rows, func(a, b GPU) int { return cmp.Compare(index(a.GPUReport), index(b.GPUReport)) })
}

func index(r snapshot.GPUReport) int64 {
	if r.Index == nil {
		return -1
	}
	return *r.Index
}

// gpuRow describes one of a host's GPUs. Of a silent host's, only what cannot have changed is known.
func (s *Service) gpuRow(h *accounts.Host, r snapshot.GPUReport, holding ledger.Holding) GPU {
	if h.Silent() {
		r = snapshot.GPUReport{UUID: r.UUID, Model: r.Model, Index: r.Index, State: string(fleet.Silent), MemoryTotalBytes: r.MemoryTotalBytes}
	}
	row := GPU{h.Name, r, make([]Holder, len(holding.Holders))}
	for i, holder := range holding.Holders {
		row.Holders[i] = s.holder(&holder.Holder, holder.Inferred)
	}
	return row
}
