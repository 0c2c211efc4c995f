package api

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/fleetload/fleetload/aggregator/accounts"
	"github.com/fleetload/fleetload/aggregator/ledger"
	"github.com/fleetload/fleetload/aggregator/placement"
	"github.com/fleetload/fleetload/shared/record"
	"github.com/fleetload/fleetload/shared/resource"
)

func TestWorkThatNoSchedulerClaimsBesideAReservation(t *testing.T) {
	// A node of 100 bytes has 30 reserved for web, and one workload.
	see := func(asker, workload, name string, bytes int64) (free int64, shared bool) {
		reserved := &record.Allocation{
			Job: "web", State: record.Reserved, Nodes: []string{"n1"},
			Resources: resource.Vector{resource.Memory: 30}, Labels: map[string]string{accounts.PlacementLabel: "web"},
		}
		w := &ledger.Workload{Instance: ledger.Instance{Workload: workload}, Name: name, Last: ledger.Sighting{MemoryBytes: bytes}}
		node := &accounts.Host{
			Record: &record.Node{}, Capacity: resource.Vector{resource.Memory: 100},
			Runs: []*accounts.OpenRun{{Run: ledger.Run{Allocation: reserved}}}, Unclaimed: []*ledger.Workload{w},
		}
		node.Tally.Reserved.Add(new(ledger.AmountsOf(reserved.Resources)), 1)
		node.Tally.PostWorkload(w)
		var h placement.Host
		occupy(&h, node, asker)
		return h.Free[resource.Memory], h.Shared
	}
	for _, c := range []struct {
		asker, workload, name string
		bytes, free           int64
		shared                bool
	}{
		{"web", "docker/a1", "web", 20, 100, false},
		{"db", "docker/a1", "web", 20, 70, true},
		{"db", "docker/a1", "web", 40, 60, true},
		{"web", "docker/a1", "web-cache", 20, 80, true},
		{"db", "docker/a1", "web-cache", 20, 50, true},
		{"web", "user/1000", "", 20, 80, false},
	} {
		free, shared := see(c.asker, c.workload, c.name, c.bytes)
		assert.Equal(t, []any{c.free, c.shared}, []any{free, shared}, c)
	}
}
