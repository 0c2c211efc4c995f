package ledger_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/fleetload/fleetload/aggregator/ledger"
	"github.com/fleetload/fleetload/shared/frame"
	"github.com/fleetload/fleetload/shared/snapshot"
)

func TestOnlyANodeWithWorkloadsOrGPUsHasHours(t *testing.T) {
	stamp := snapshot.Item{Key: frame.Key{Kind: snapshot.Stamp}}
	stamp.Set(snapshot.StampSpanMillis, 10_000)
	for kind, want := range map[frame.Kind]bool{snapshot.Filesystem: false, snapshot.GPU: true, snapshot.Workload: true} {
		s := snapshot.New(snapshot.Header{Time: ledger.DayMillis + 60_000}, snapshot.Agent{Interval: 10 * time.Second}, []snapshot.Item{stamp, {Key: frame.Key{Kind: kind, ID: "a"}}})
		got := false
		ledger.Observe(s, nil, nil, func(int64) *ledger.Hour {
			got = true
			return &ledger.Hour{}
		})
		assert.Equal(t, want, got, kind)
	}
}
