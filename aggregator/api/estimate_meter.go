package api

import (
	"cmp"

	"github.com/fleetload/fleetload/aggregator/accounts"
	"github.com/fleetload/fleetload/aggregator/estimate"
	"github.com/fleetload/fleetload/aggregator/ledger"
	"github.com/fleetload/fleetload/shared/resource"
)

// runMeter reads what the agents measured. It is safe for concurrent use.
type runMeter struct {
	gauge        accounts.Gauge
	deviceMemory map[string]int64 // Of one GPU, on each agent's node that has any.
}

func (s *Service) runMeter() runMeter {
	m := runMeter{s.Accounts.Gauge(), map[string]int64{}}
	for _, n := range s.Fleet.Nodes(s.Now(), nil) {
		if gpus := n.Capacity[resource.GPU] / resource.Milli; gpus > 0 {
			m.deviceMemory[n.Name] = n.Capacity[resource.GPUMemory] / gpus
		}
	}
	return m
}

// measure adds an allocation's use, node by node.
func (m runMeter) measure(a *estimate.Allocation, claim ledger.Entry) error {
	for _, node := range a.Nodes {
		agent := m.gauge.Agent(node, a.Cluster)
		if agent == "" {
			continue
		}
		var levels ledger.Skyline
		if err := m.gauge.UseOn(&levels, agent, claim.Span, claim.Claims); err != nil {
			return err
		}
		a.Used = append(a.Used, useOf(levels))
		if a.Resources[resource.GPU] > 0 && (len(a.Used) == 1 || m.deviceMemory[agent] < a.DeviceMemory) {
			a.DeviceMemory = m.deviceMemory[agent]
		}
	}
	return nil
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
