package accounts_test

import (
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fleetload/fleetload/aggregator/accounts"
	"github.com/fleetload/fleetload/aggregator/estimate"
	"github.com/fleetload/fleetload/aggregator/ledger"
	"github.com/fleetload/fleetload/shared/record"
)

func TestATrailLeavesOutOnlyTheRunThatItsSearchCuts(t *testing.T) {
	f := newFixture(t, openStore(t))
	run := func(id, start int) record.Allocation {
		a := life(record.Completed, 1, -1, start, start+120, -1)
		a.ID, a.Job, a.Pipeline = strconv.Itoa(id), "nightly", "p"
		return a
	}
	runsSince := func(from int) int {
		search := accounts.Search{Span: between(from, 9000), Now: f.now, Chosen: func(*ledger.Account) bool { return true }}
		trails, err := f.Trails(t.Context(), search, func(estimate.Key) bool { return true })
		require.NoError(t, err)
		runs, _, err := trails[estimate.Key{Name: "p"}].Newest(t.Context(), 100, nil)
		require.NoError(t, err)
		return len(runs)
	}
	f.importAs(1, record.Batch{Allocations: []record.Allocation{run(1, 950)}})
	f.apply(accounts.Change{Undo: 1})
	f.send(run(1, 1010), run(2, 1135), run(3, 3000), run(4, 4000))
	assert.Equal(t, 4, runsSince(1000), "what was undone cuts nothing")
	assert.Equal(t, 2, runsSince(1060), "the second allocation is part of the first one's run")
}
