package ledger_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fleetload/fleetload/aggregator/ledger"
	"github.com/fleetload/fleetload/shared/resource"
)

func TestEachModelOfAMixHasItsOwnPrice(t *testing.T) {
	prices := ledger.Prices{{Model: "a100", PerHour: new(3.0)}, {Model: "t4", PerHour: new(0.5)}, {Resource: "cpu", PerHour: new(0.25)}}
	require.NoError(t, prices.Normalize())
	var hour ledger.Totals
	hour.Add(new(ledger.AmountsOf(resource.Vector{resource.GPU: 4 * resource.Milli, resource.CPU: resource.Milli})), ledger.HourMillis)
	var bill ledger.Bill
	prices.Charge(&bill, &hour, "a100=2,other=1,t4=1", 0, time.UTC)
	assert.InDelta(t, 6.75, bill.Cost, 1e-12)
	assert.InDelta(t, resource.Milli*ledger.HourMillis, bill.Unpriced.Custom[resource.GPU].Float(), 0)
	assert.Empty(t, prices.Unmatched([]string{"a100=2,t4=1"}, 0))
}
