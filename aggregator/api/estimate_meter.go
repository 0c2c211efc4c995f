package api

import (
	"cmp"
	"context"

	"github.com/fleetload/fleetload/aggregator/estimate"
	"github.com/fleetload/fleetload/aggregator/ledger"
	"github.com/fleetload/fleetload/shared/resource"
)

// meter reads what the agents measured of each allocation, node by node.
func (f *foundPipelines) meter(ctx context.Context) estimate.Meter {
	gauge, deviceMemory := f.Accounts.Gauge(), f.deviceMemory()
	return func(a *estimate.Allocation) error {
		claim := f.sources[a].Claim()
		for _, node := range a.Nodes {
			agent := gauge.Agent(node, a.Cluster)
			if agent == "" {
				continue
			}
			var levels ledger.Skyline
			if err := gauge.UseOn(&levels, agent, claim.Span, claim.Claims); err != nil {
				return err
			}
			a.Used = append(a.Used, useOf(levels))
			if a.Resources[resource.GPU] > 0 && (len(a.Used) == 1 || deviceMemory[agent] < a.DeviceMemory) {
				a.DeviceMemory = deviceMemory[agent]
			}
		}
		return ctx.Err()
	}
}

// deviceMemory returns, for each agent's node that has GPUs, the memory of one of them.
func (f *foundPipelines) deviceMemory() map[string]int64 {
	byNode := map[string]int64{}
	for _, n := range f.Fleet.Nodes(f.now, nil) {
		if gpus := n.Capacity[resource.GPU] / resource.Milli; gpus > 0 {
			byNode[n.Name] = n.Capacity[resource.GPUMemory] / gpus
		}
	}
	return byNode
}

func useOf(levels ledger.Skyline) []estimate.Use {
	series := make([]estimate.Use, len(levels))
	for i, l := range levels {
		amounts := l.Mean.Vector()
		// Where the kernel did not tell page cache from the rest, the working set stands in.
		for name, peak := range map[resource.Name]int64{resource.Memory: cmp.Or(l.PeakNeed, l.PeakMemory), resource.GPUMemory: l.PeakGPUMemory} {
			if _, known := amounts[name]; known {
				amounts[name] = peak
			}
		}
		series[i] = estimate.Use{From: utc(l.From), Observed: utc(l.To).Sub(utc(l.From)), Amounts: amounts}
	}
	return series
}
