package ledger_test

import (
	"math/big"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/fleetload/fleetload/aggregator/ledger"
	"github.com/fleetload/fleetload/shared/record"
	"github.com/fleetload/fleetload/shared/resource"
)

func TestAShortQueueNameFindsItsOneHome(t *testing.T) {
	homes := ledger.NewHomes([]record.Queue{
		{Cluster: "a", Queue: "root"},
		{Cluster: "a", Queue: "root.science.physics"},
		{Cluster: "a", Queue: "root.x.test"},
		{Cluster: "a", Queue: "root.y.test"},
		{Cluster: "a", Queue: "root.bio"},
		{Cluster: "a", Queue: "root.science.bio"},
	})
	for owner, want := range map[ledger.Owner]string{
		{Cluster: "a", Queue: "root.physics"}: "root.science.physics",
		{Queue: "root.physics"}:               "root.science.physics",
		{Cluster: "b", Queue: "root.physics"}: "root.physics",
		{Cluster: "a", Queue: "root.test"}:    "root.test",
		{Cluster: "a", Queue: "root.bio"}:     "root.bio",
	} {
		assert.Equal(t, want, homes.Of(owner), owner)
	}
}

func TestATeamIsFoundByQueueAndThenByUser(t *testing.T) {
	teams, err := ledger.NewTeams([]ledger.Team{
		{Name: "vision", Queues: []string{"vision", "k8s:cv"}, Users: []string{"ada"}},
		{Name: "tools", Queues: []string{"vision.ci"}},
	})
	require.NoError(t, err)
	for owner, want := range map[ledger.Owner]string{
		{Queue: "root.vision_ci"}:                  "tools",
		{Queue: "root.vision.train"}:               "vision",
		{Queue: "root.vision.ci.x", User: "ada"}:   "tools",
		{Cluster: "k8s", Queue: "root.cv"}:         "vision",
		{Cluster: "slurm", Queue: "root.cv"}:       "",
		{Queue: record.DefaultQueue, User: "ada"}:  "vision",
		{Cluster: "K8s", Queue: "root.CV"}:         "vision",
		{Queue: "root.visionary", User: "someone"}: "",
	} {
		assert.Equal(t, want, teams.Of(owner), owner)
	}
	assert.Equal(t, []string{"The team vision lists k8s:cv, which no allocation names."}, teams.Unmatched([]ledger.Owner{{Queue: "root.vision.ci", User: "Ada"}}))
	_, err = ledger.NewTeams([]ledger.Team{{Name: "a", Users: []string{"ada"}}, {Name: "b", Users: []string{"ada"}}})
	require.ErrorContains(t, err, "ada is also in the team a")
	_, err = ledger.NewTeams([]ledger.Team{{Name: "Vision"}, {Name: "vision"}})
	assert.ErrorContains(t, err, "differ only in letter case")
}

func TestHoursArePricedByModelAndDateAndNeverFree(t *testing.T) {
	prices := ledger.Prices{
		{Resource: "GPU", PerHour: new(1.0)},
		{Model: "NVIDIA A10", PerHour: new(2.0)},
		{Model: "a10", PerHour: new(3.0), From: "2026-03-01"},
		{Resource: "memory", PerHour: new(0.5), From: "2026-03-01"},
	}
	require.NoError(t, prices.Normalize())
	require.ErrorContains(t, ledger.Prices{{Resource: "gres/gpu", PerHour: new(1.0)}}.Normalize(), "write cpu, memory, gpu")
	assert.Empty(t, prices.Unmatched([]string{"NVIDIA A10"}, 0))
	assert.Equal(t, []string{`The price of "a10" fits no GPU. The models are: NVIDIA A100.`}, prices.Unmatched([]string{"NVIDIA A100"}, 0))
	assert.Equal(t, []string{`a10g has no price of its own: that of "a10" does not fit it.`}, prices.Unmatched([]string{"a10", "a10g", "t4"}, 0))
	assert.Equal(t, []string{"a10 has no price of its own until 2026-03-01."}, prices[:1].Unmatched([]string{"a10"}, 0))
	var hour ledger.Totals
	hour.Add(new(ledger.AmountsOf(resource.Vector{resource.GPU: resource.Milli, resource.Memory: 2 << 30})), ledger.HourMillis)
	march := time.Date(2026, 3, 1, 0, 0, 0, 0, time.UTC).UnixMilli()
	for _, c := range []struct {
		model    string
		from     int64
		cost     float64
		unpriced int
	}{{"NVIDIA A10", march - 1, 2, 1}, {"NVIDIA A10", march, 4, 0}, {"NVIDIA A100-SXM4", march, 2, 0}, {"a10_1g.10gb", march, 2, 0}, {"a10,h100", march, 2, 0}} {
		var bill ledger.Bill
		prices.Charge(&bill, &hour, c.model, c.from, time.UTC)
		assert.InDelta(t, c.cost, bill.Cost, 1e-12, c)
		assert.Len(t, bill.Unpriced.Custom, c.unpriced, c)
	}
}

func TestWideArithmeticIsExact(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var sum ledger.Wide
		want := new(big.Int)
		for range 5 {
			amount, times := rapid.Int64Range(0, record.MaxAmount).Draw(t, "amount"), rapid.Int64().Draw(t, "times")
			sum.AddProduct(amount, times)
			want.Add(want, new(big.Int).Mul(big.NewInt(amount), big.NewInt(times)))
		}
		require.Equal(t, want.String(), sum.Big().String())
	})
}
