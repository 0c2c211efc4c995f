package wire_test

import (
	"testing"
	"time"

	"github.com/fleetload/fleetload/aggregator/ledger"
	"github.com/fleetload/fleetload/aggregator/wire"
	"github.com/fleetload/fleetload/aggregator/wire/wiretest"
	"github.com/fleetload/fleetload/shared/record"
	"github.com/fleetload/fleetload/shared/resource"
)

func FuzzFormats(f *testing.F) {
	cores := resource.Vector{resource.CPU: 1000}
	f.Add(wire.Append(nil, &record.Batch{
		Allocations: []record.Allocation{{ID: "1", Resources: cores, Nodes: []string{"n"}, PerNode: map[string]record.Share{"n": {Devices: []string{"0"}}}, Started: time.Unix(1, 0)}},
		Queues:      []record.Queue{{Queue: "root", Limit: cores}},
		Nodes:       []record.Node{{Name: "n", Figures: map[string]float64{"x": 1}}},
		Polls:       []record.Poll{{Scheduler: "slurm"}},
	}, wire.Batch))
	var totals ledger.Totals
	totals.AddOne(0, 1, 1)
	f.Add(wire.Append(nil, &totals, wire.Totals))
	f.Fuzz(func(t *testing.T, data []byte) {
		wiretest.Check(t, data, wire.Batch)
		wiretest.Check(t, data, wire.Totals)
	})
}
