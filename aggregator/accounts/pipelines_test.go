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
	"github.com/fleetload/fleetload/shared/resource"
)

func TestPipelinesFollowTheRecords(t *testing.T) {
	f := newFixture(t, openStore(t))
	run := func(n int, name string, state record.State) record.Allocation {
		return record.Allocation{
			ID: strconv.Itoa(n), Name: name + "-" + strconv.Itoa(n), User: "ada", State: state,
			Resources: resource.Vector{resource.CPU: 1000}, Started: minute(1000 * n), Ended: minute(1000*n + 60), Updated: minute(1000*n + 60),
		}
	}
	f.send(run(1, "train", record.Completed), run(2, "train", record.Completed), run(3, "train", record.Completed), run(4, "train", record.Failed))
	f.send(run(5, "train", record.Completed))
	renamed := run(5, "test", record.Completed)
	renamed.Updated = minute(9000)
	f.send(renamed)
	f.importAs(1, record.Batch{Allocations: []record.Allocation{run(6, "train", record.Completed), run(7, "gone", record.Completed)}})
	f.apply(accounts.Change{Undo: 1})
	f.restart()

	search := accounts.Search{Span: ledger.Always, Now: f.now, Chosen: func(*ledger.Account) bool { return true }}
	all, err := f.Pipelines(t.Context(), search)
	require.NoError(t, err)
	keys := estimate.Largest(all, estimate.Defaults, 10)
	require.Equal(t, []estimate.Key{{Name: "ada/train"}}, keys)

	newest := func(completed int) (ids []string, older int) {
		trails, err := f.Trails(t.Context(), search, func(estimate.Key) bool { return true })
		require.NoError(t, err)
		require.Len(t, trails, 2)
		runs, older, err := trails[keys[0]].Newest(t.Context(), completed, nil)
		require.NoError(t, err)
		for _, r := range runs {
			ids = append(ids, r.ID)
		}
		return ids, older
	}
	ids, older := newest(2)
	assert.ElementsMatch(t, []string{"2", "3", "4"}, ids)
	assert.Equal(t, 1, older)

	search.Span = between(2030, 9000)
	ids, older = newest(2)
	assert.ElementsMatch(t, []string{"3", "4"}, ids, "a job that began earlier is left out")
	assert.Zero(t, older)

	assert.Zero(t, f.StartOfNewest(6))
	assert.InDelta(t, minute(4000).UnixMilli(), f.StartOfNewest(2), 6*ledger.HourMillis)
}
