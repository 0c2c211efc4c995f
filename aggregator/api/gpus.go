package api

import (
	"cmp"
	"context"
	"slices"

	"github.com/fleetload/fleetload/aggregator/fleet"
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
	rows := make([]GPU, 0, 8*len(hosts))
	for _, h := range hosts {
		if h.Agent == nil {
			continue
		}
		first, holdings := len(rows), h.Holdings()
		for i, r := range h.Agent.Latest.GPUReports() {
			if h.Silent() {
				r = snapshot.GPUReport{UUID: r.UUID, Model: r.Model, Index: r.Index, State: string(fleet.Silent), MemoryTotalBytes: r.MemoryTotalBytes}
			}
			row := GPU{h.Name, r, make([]Holder, len(holdings[i].Holders))}
			for j, holder := range holdings[i].Holders {
				row.Holders[j] = s.holder(&holder.Holder, holder.Inferred)
			}
			rows = append(rows, row)
		}
		slices.SortStableFunc(rows[first:], func(a, b GPU) int { return cmp.Compare(index(a.GPUReport), index(b.GPUReport)) })
	}
	return rows, err
}

func index(r snapshot.GPUReport) int64 {
	if r.Index == nil {
		return -1
	}
	return *r.Index
}
