package ledger_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fleetload/fleetload/aggregator/ledger"
	"github.com/fleetload/fleetload/shared/record"
	"github.com/fleetload/fleetload/shared/resource"
)

func TestTheStatedTimeSuspendedPrevails(t *testing.T) {
	at := func(state record.State, second int64, suspendedFor string) *record.Allocation {
		a := record.Allocation{
			ID: "1", State: state, Started: time.Unix(0, 0), Updated: time.Unix(second, 0),
			Resources: resource.Vector{resource.CPU: 1, resource.GPU: 1}, Labels: map[string]string{record.SuspendedLabel: suspendedFor},
		}
		if state == record.Suspended {
			a = a.Suspend()
		}
		require.NoError(t, a.Normalize())
		return &a
	}
	polled := func(total string) []*record.Allocation {
		return []*record.Allocation{at(record.Running, 0, ""), at(record.Suspended, 10, ""), at(record.Running, 40, ""), at(record.Completed, 50, total)}
	}
	// Each is the seconds of CPU, of GPU, and of GPU while suspended, up to second 100.
	for name, c := range map[string]struct {
		records []*record.Allocation
		want    string
	}{
		"no poll saw it":     {[]*record.Allocation{at(record.Completed, 50, "20")}, "30 50 20"},
		"it still runs":      {[]*record.Allocation{at(record.Running, 50, "20")}, "80 100 20"},
		"more than it lasts": {[]*record.Allocation{at(record.Completed, 50, "70")}, "0 50 50"},
		"no total":           {polled(""), "20 50 30"},
		"polls saw it all":   {polled("30"), "20 50 30"},
		"polls missed some":  {polled("45"), "5 50 45"},
		"polls saw too much": {polled("25"), "25 50 25"},
	} {
		runs := ledger.Fold(c.records)
		require.Len(t, runs, 1, name)
		var u ledger.Usage
		for _, e := range runs[0].Entries(func(a ledger.Account) *ledger.Account { return &a }) {
			u.Post(&e, ledger.Span{To: 100_000}, ledger.Open, 1)
		}
		held := u.Allocated.Vector()
		assert.Equal(t, c.want, fmt.Sprint(held[resource.CPU]/1000, held[resource.GPU]/1000, u.Suspended.Vector()[resource.GPU]/1000), name)
		assert.EqualValues(t, 1, u.Started, name)
	}
}
