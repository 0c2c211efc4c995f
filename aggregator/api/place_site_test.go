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

func TestWhatEachPlacementSeesOfANode(t *testing.T) {
	// A node of 100 bytes has 30 reserved for web, and one workload of 20.
	see := func(asker, workload, name string) (free int64, shared bool) {
		reserved := &accounts.OpenRun{Run: ledger.Run{Allocation: &record.Allocation{Job: "web", Resources: resource.Vector{resource.Memory: 30}}}}
		w := &ledger.Workload{Instance: ledger.Instance{Workload: workload}, Name: name, Last: ledger.Sighting{MemoryBytes: 20}}
		node := &accounts.Host{Record: &record.Node{}, Capacity: resource.Vector{resource.Memory: 100}, Unclaimed: []*ledger.Workload{w}}
		node.Reservations = []accounts.Reservation{{OpenRun: reserved, Work: resource.Vector{}}}
		if name == "web" {
			node.Reservations[0].Work = w.Held().Vector()
		}
		node.Tally.Reserved.Add(new(ledger.AmountsOf(reserved.Resources.Less(node.Reservations[0].Work))), 1)
		node.Tally.PostWorkload(w)
		var h placement.Host
		occupy(&h, node, asker)
		return h.Free[resource.Memory], h.Shared
	}
	for _, c := range []struct {
		asker, workload, name string
		free                  int64
		shared                bool
	}{
		{"web", "docker/a1", "web", 100, false},
		{"db", "docker/a1", "web", 70, true},
		{"web", "docker/a1", "web-cache", 80, true},
		{"db", "docker/a1", "web-cache", 50, true},
		{"web", "user/1000", "", 80, false},
	} {
		free, shared := see(c.asker, c.workload, c.name)
		assert.Equal(t, []any{c.free, c.shared}, []any{free, shared}, c)
	}
}
