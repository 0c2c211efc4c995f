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
}

func (s *Service) gpus(_ context.Context, in Filter) ([]GPU, error) {
	nodes, err := s.find(in)
	rows := []GPU{}
	for _, n := range nodes {
		reports := n.Latest.GPUReports()
		slices.SortStableFunc(reports, func(a, b snapshot.GPUReport) int { return cmp.Compare(index(a), index(b)) })
		for _, r := range reports {
			if n.Status == fleet.Silent {
				r = snapshot.GPUReport{UUID: r.UUID, Model: r.Model, Index: r.Index, State: string(fleet.Silent), MemoryTotalBytes: r.MemoryTotalBytes}
			}
			rows = append(rows, GPU{n.Name, r})
		}
	}
	return rows, err
}

func index(r snapshot.GPUReport) int64 {
	if r.Index == nil {
		return -1
	}
	return *r.Index
}
