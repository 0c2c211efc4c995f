package solver

import (
	"context"
	"encoding/json"
	"math"
	"os"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

func TestKnownOptima(t *testing.T) {
	data, err := os.ReadFile("testdata/cases.json")
	require.NoError(t, err)
	var cases []struct {
		Prices
		Name string
		Runs [][]int64
		Cost float64
	}
	require.NoError(t, json.Unmarshal(data, &cases))
	require.Len(t, cases, 13)
	for _, c := range cases {
		t.Run(c.Name, func(t *testing.T) {
			s, err := Solve(t.Context(), c.Runs, c.Prices)
			require.NoError(t, err)
			assert.InDelta(t, c.Cost, s.Cost, 1e-9*c.Cost)
			if c.Name == "hadoop-sample" {
				assert.Equal(t, []int64{1, 1, 1738, 2535, 2484, 2478, 2468}, s.Plan)
			}
		})
	}
}

// score is the objective, written from the program's constraints.
func score(plan []int64, runs [][]int64, p Prices) (total float64) {
	for _, run := range runs {
		var work, backlog float64
		for _, c := range run {
			work += float64(c)
		}
		for k, x := range plan {
			c := 0.0
			if k < len(run) {
				c = float64(run[k])
			}
			total += p.Alpha*math.Max(0, float64(x)-c) + p.Beta*math.Max(0, c-float64(x))/work
			backlog = math.Max(0, backlog+c-float64(x))
		}
		total += (1 - p.Alpha) * backlog
	}
	return total / float64(len(runs))
}

func drawProblem(t *rapid.T, runs, slots int, containers int64) ([][]int64, Prices) {
	price := rapid.OneOf(rapid.SampledFrom([]float64{0, 0.1, 0.25, 0.5, 1}), rapid.Map(rapid.IntRange(0, 1000), func(n int) float64 { return float64(n) / 1000 }))
	run := rapid.SliceOfN(rapid.Int64Range(0, containers), 1, slots).Filter(func(run []int64) bool { return slices.Max(run) > 0 })
	return rapid.SliceOfN(run, 1, runs).Draw(t, "runs"), Prices{price.Draw(t, "alpha"), price.Draw(t, "beta")}
}

func TestAgreesWithTryingEveryPlan(t *testing.T) {
	const containers = 4
	rapid.Check(t, func(t *rapid.T) {
		runs, prices := drawProblem(t, 6, 4, containers)
		s, err := Solve(t.Context(), runs, prices)
		require.NoError(t, err)

		best, plan := math.Inf(1), make([]int64, len(s.Plan))
		var try func(k int)
		try = func(k int) {
			if k == len(plan) {
				best = min(best, score(plan, runs, prices))
				return
			}
			for plan[k] = 0; plan[k] <= 2*containers; plan[k]++ {
				try(k + 1)
			}
		}
		try(0)
		require.InDelta(t, best, s.Cost, 1e-12)
		require.InDelta(t, best, score(s.Plan, runs, prices), 1e-12)
	})
}

// The cost is L-natural convex in the plan's sums, so a plan is optimal if moving
// any set of those sums by one does not help. That reaches larger problems.
func TestNoNeighborIsCheaper(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		runs, prices := drawProblem(t, 25, 9, rapid.SampledFrom([]int64{2, 30, 5000}).Draw(t, "containers"))
		s, err := Solve(t.Context(), runs, prices)
		require.NoError(t, err)
		require.GreaterOrEqual(t, slices.Min(s.Plan), int64(0))
		for set := range int64(1) << len(s.Plan) {
			for _, step := range []int64{-1, 1} {
				plan := slices.Clone(s.Plan)
				for k := range plan {
					plan[k] += step * (set>>k&1 - set>>(k+1)&1)
				}
				if slices.Min(plan) >= 0 && score(plan, runs, prices) < s.Cost-1e-9 {
					t.Fatalf("%v is cheaper than %v", plan, s.Plan)
				}
			}
		}
	})
}

func TestEmptyRunsAreSetAside(t *testing.T) {
	s, err := Solve(t.Context(), [][]int64{{0, 0}, {0, 3, 1}, {}}, DefaultPrices)
	require.NoError(t, err)
	assert.Equal(t, Solution{Plan: []int64{0, 3, 1}, Empty: []int{0, 2}}, s)
}

func TestRefusals(t *testing.T) {
	refused := func(runs [][]int64, p Prices, message string) {
		t.Helper()
		_, err := Solve(t.Context(), runs, p)
		assert.ErrorContains(t, err, message)
	}
	one := [][]int64{{1}}
	refused(one, Prices{Alpha: 1.5}, "from 0 to 1")
	refused(one, Prices{Beta: -1}, "from 0 to 1")
	refused(one, Prices{Alpha: math.NaN()}, "from 0 to 1")
	refused(nil, DefaultPrices, "no run needs")
	refused([][]int64{{0}}, DefaultPrices, "no run needs")
	refused([][]int64{{1}, {1, -2}}, DefaultPrices, "run 2 needs -2 containers in slot 2")
	refused([][]int64{{MaxContainers + 1}}, DefaultPrices, "must be from 0 to")
	refused([][]int64{make([]int64, MaxSlots+1)}, DefaultPrices, "past the limit")
	refused(make([][]int64, MaxRuns+1), DefaultPrices, "past the limit")
	refused(append(make([][]int64, MaxCells/MaxSlots), make([]int64, MaxSlots)), DefaultPrices, "past the limit")
}

func TestCancel(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	_, err := Solve(ctx, [][]int64{{1, 2}, {2, 1}}, DefaultPrices)
	assert.ErrorIs(t, err, context.Canceled)
}
