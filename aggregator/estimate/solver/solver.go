// Package solver finds the plan that serves a set of past runs at the least
// cost, as the linear program of Hadoop's resource estimator defines it.
//
// The plan is optimal and in whole containers, and the same problem always gives
// the same plan. docs/estimator.md states the program and derives the flow
// problem that is solved in its place.
package solver

import (
	"context"
	"errors"
	"fmt"
	"slices"
)

// The largest problem that Solve takes.
const (
	MaxRuns       = 2_000
	MaxSlots      = 20_000
	MaxCells      = 2_000_000 // Runs times slots.
	MaxContainers = 100_000_000
)

// Prices weigh the three ways in which a plan can be wrong.
type Prices struct {
	Alpha float64 // Of waste. Work left unfinished costs 1 - Alpha.
	Beta  float64 // Of falling short within a slot.
}

// DefaultPrices are Hadoop's.
var DefaultPrices = Prices{Alpha: 0.1, Beta: 0.1}

// Check refuses a price outside 0 to 1.
func (p Prices) Check() error {
	if !(p.Alpha >= 0 && p.Alpha <= 1 && p.Beta >= 0 && p.Beta <= 1) {
		return fmt.Errorf("alpha is %g and beta is %g: each must be from 0 to 1", p.Alpha, p.Beta)
	}
	return nil
}

// Solution is an optimal plan.
type Solution struct {
	Plan  []int64 // Containers in each slot of the longest run.
	Cost  float64
	Empty []int // The positions of the runs that were set aside because they need nothing.
}

// Solve plans from the containers that each run needed in each slot. Runs may differ in length.
func Solve(ctx context.Context, runs [][]int64, prices Prices) (Solution, error) {
	if err := prices.Check(); err != nil {
		return Solution{}, err
	}
	slots, err := measure(runs)
	if err != nil {
		return Solution{}, err
	}
	var s Solution
	var work [][]int64
	for i, run := range runs {
		if left := workLeft(run, slots); left[0] > 0 {
			work = append(work, left)
		} else {
			s.Empty = append(s.Empty, i)
		}
	}
	if len(work) == 0 {
		return Solution{}, errors.New("no run needs any containers: give at least one that does")
	}
	n := newNetwork(work, prices)
	if err := n.optimize(ctx); err != nil {
		return Solution{}, err
	}
	s.Plan = n.plan()
	s.Cost = cost(s.Plan, work, prices)
	return s, nil
}

// measure returns the length of the longest run, or the limit that the runs break.
func measure(runs [][]int64) (slots int, err error) {
	for i, run := range runs {
		slots = max(slots, len(run))
		if k := slices.IndexFunc(run, func(c int64) bool { return c < 0 || c > MaxContainers }); k >= 0 {
			return 0, fmt.Errorf("run %d needs %d containers in slot %d: the number must be from 0 to %d", i+1, run[k], k+1, MaxContainers)
		}
	}
	return slots, CheckSize(len(runs), slots)
}

// CheckSize refuses a problem that is too large.
func CheckSize(runs, slots int) error {
	if runs > MaxRuns || slots > MaxSlots || runs*slots > MaxCells {
		return fmt.Errorf("%d runs by %d slots is past the limit of %d runs, %d slots and %d in all: use fewer runs or longer slots",
			runs, slots, MaxRuns, MaxSlots, MaxCells)
	}
	return nil
}

// workLeft returns the sum of a run from each slot to the end, and a last zero.
func workLeft(run []int64, slots int) []int64 {
	left := make([]int64, slots+1)
	for k, containers := range slices.Backward(run) {
		left[k] = left[k+1] + containers
	}
	return left
}

// cost is the program's objective.
func cost(plan []int64, work [][]int64, p Prices) float64 {
	var total float64
	for _, left := range work {
		var waste, shortfall, backlog int64
		for k, planned := range plan {
			lack := left[k] - left[k+1] - planned
			waste += max(-lack, 0)
			shortfall += max(lack, 0)
			backlog = max(backlog+lack, 0)
		}
		total += p.Alpha*float64(waste) + (1-p.Alpha)*float64(backlog) + p.Beta*float64(shortfall)/float64(left[0])
	}
	return total / float64(len(work))
}
