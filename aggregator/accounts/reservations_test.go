package accounts_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/fleetload/fleetload/aggregator/accounts"
	"github.com/fleetload/fleetload/aggregator/ledger"
	"github.com/fleetload/fleetload/shared/record"
	"github.com/fleetload/fleetload/shared/resource"
)

func TestAPlacementsWorkRunsInsideItsReservation(t *testing.T) {
	s := openStore(t)
	for _, c := range []struct {
		name                      string
		held, reserved, available int64
	}{{"Web", 20, 10, 70}, {"web", 40, 0, 60}, {"web-cache", 20, 30, 50}} {
		f, bytes := newFixture(t, s), func(n int64) resource.Vector { return resource.Vector{resource.Memory: n} }
		f.apply(accounts.Change{Records: record.Batch{
			Nodes:  []record.Node{{Name: "n1", Capacity: bytes(100)}},
			Queues: []record.Queue{{Queue: "root.serving", Limit: bytes(90)}},
			Allocations: []record.Allocation{
				{
					ID: "member", Job: "web", Queue: "serving", State: record.Reserved, Nodes: []string{"n1"}, Resources: bytes(30),
					Submitted: minute(0), Labels: map[string]string{accounts.PlacementLabel: "web"},
				},
				{ID: "1", Name: c.name, Queue: "serving", State: record.Running, Nodes: []string{"n1"}, Resources: bytes(c.held), Started: minute(1)},
			},
		}})
		queues := f.queues(ledger.Scope{})
		assert.Equal(t, bytes(c.available), f.Hosts(f.now, "n1")[0].Available(), c)
		assert.Equal(t, c.reserved, queues["root"].Reserved.Of(resource.Memory), c)
		assert.Equal(t, bytes(c.available), queues["root"].Available, c)
		assert.Equal(t, bytes(c.available-10), queues["root.serving"].Available, c)
	}
}
