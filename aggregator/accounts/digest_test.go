package accounts_test

import (
	"fmt"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/fleetload/fleetload/aggregator/accounts"
	"github.com/fleetload/fleetload/aggregator/ledger"
	"github.com/fleetload/fleetload/aggregator/load"
	"github.com/fleetload/fleetload/shared/record"
	"github.com/fleetload/fleetload/shared/resource"
)

func (f *fixture) report(edges []int64) map[string]ledger.Usage {
	groups, err := accounts.Sum(f.t.Context(), f.Accounts, accounts.Query[string]{
		Edges: edges, Now: f.now, NeedsModels: true, NeedsPending: true, Group: func(a *ledger.Account) (string, bool) { return a.User + "/" + a.GPUModel, true },
	})
	require.NoError(f.t, err)
	report := map[string]ledger.Usage{}
	for key, steps := range groups {
		for step, u := range steps {
			if u != nil {
				report[fmt.Sprint(key, " ", step)] = *u
			}
		}
	}
	return report
}

func TestDigestsChangeNoReport(t *testing.T) {
	s := openStore(t)
	rapid.Check(t, func(t *rapid.T) {
		f := newFixture(t, s)
		f.now = minute(100_000)
		// Eras are 11,520 minutes long, and one begins at minute 10,080.
		moment := rapid.Custom(func(t *rapid.T) int {
			return 10_080 + 11_520*rapid.IntRange(0, 2).Draw(t, "era") + rapid.SampledFrom([]int{-361, -1, 0, 1, 360, 5000}).Draw(t, "offset")
		})
		change := func() {
			var batch record.Batch
			for range rapid.IntRange(0, 40).Draw(t, "count") {
				start := moment.Draw(t, "start")
				a := life(record.Completed, 1, start, start+1, start+rapid.SampledFrom([]int{1, 2, 360, 361}).Draw(t, "length"), -1)
				a.ID, a.Nodes = strconv.Itoa(rapid.IntRange(0, 60).Draw(t, "id")), []string{rapid.SampledFrom([]string{"n1", "n2"}).Draw(t, "node")}
				a.Resources["licence"], a.MeanUse = resource.Milli, resource.Vector{resource.GPU: 300}
				batch.Allocations = append(batch.Allocations, a)
			}
			if model := rapid.SampledFrom([]string{"", "a100", "h100"}).Draw(t, "model"); model != "" {
				batch.Nodes = []record.Node{{Name: "n1", GPUModel: model}}
			}
			f.apply(accounts.Change{Records: batch})
		}
		change()
		f.settle()
		if rapid.Bool().Draw(t, "changed since") {
			change()
		}
		edges := []int64{minute(0).UnixMilli(), minute(moment.Draw(t, "middle")).UnixMilli(), f.now.UnixMilli()}
		got := f.report(edges)
		f.restart() // It forgets them.
		require.Equal(t, f.report(edges), got)
	})
}

func TestADigestYieldsToAnAgentsBacklog(t *testing.T) {
	f := newFixture(t, openStore(t))
	f.now = minute(100_000)
	for id := range 4 {
		a := job7()
		a.ID, a.MeanUse = fmt.Sprint("job", id), resource.Vector{resource.CPU: resource.Milli}
		f.send(a)
	}
	f.settle()
	always := ledger.Span{To: f.now.UnixMilli()}
	require.InDelta(t, 240, minutesOf(f.usage(always)["ada"].Used, load.CPU), 0)
	f.watch("n1")
	require.Zero(t, minutesOf(f.usage(always)["ada"].Used, load.CPU))
}
