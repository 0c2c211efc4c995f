package bench

import (
	"fmt"
	"iter"
	"maps"
	"path/filepath"
	"slices"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/fleetload/fleetload/aggregator/load"
	"github.com/fleetload/fleetload/aggregator/sizing"
)

// demands returns every public series of CPU use or requests that lasts some
// days, and the sums of the Bitbrains machines and of SURF's jobs.
func (r seriesReader) demands() (demands [][]float64) {
	add := func(series ...map[int64]float64) {
		if demand := demandOf(series); len(demand) > 2*stepsPerDay && slices.Max(demand) > 0 {
			demands = append(demands, demand)
		}
	}
	for _, pattern := range []string{"*cpu_utilization*", "*request_count*"} {
		files, err := filepath.Glob(filepath.Join(r.dir, "series", "nab", pattern))
		require.NoError(r, err)
		for _, file := range files {
			values := map[int64]float64{}
			for _, row := range r.rows("series/nab/"+filepath.Base(file), ',') {
				values[r.time(row[0])] = r.number(row[1])
			}
			add(values)
		}
	}
	machines := r.bitbrains().inOrder()
	for _, machine := range machines {
		add(machine)
	}
	add(machines...)
	add(r.surf().inOrder()...)
	return demands
}

func (t traces) inOrder() (series []map[int64]float64) {
	byPart := map[string]map[int64]float64{}
	for key, values := range t {
		byPart[key.part] = values
	}
	for _, part := range slices.Sorted(maps.Keys(byPart)) {
		series = append(series, byPart[part])
	}
	return series
}

// demandOf adds up the series' means in each step. Steps that none has are left out.
func demandOf(series []map[int64]float64) (demand []float64) {
	total := map[int64]float64{}
	for _, values := range series {
		steps := map[int64][2]float64{}
		for _, at := range slices.Sorted(maps.Keys(values)) {
			step := at / replayStep.Milliseconds()
			steps[step] = [2]float64{steps[step][0] + values[at], steps[step][1] + 1}
		}
		for step, sumAndCount := range steps {
			total[step] += sumAndCount[0] / sumAndCount[1]
		}
	}
	highest := slices.Max(slices.Collect(maps.Values(total)))
	for _, step := range slices.Sorted(maps.Keys(total)) {
		demand = append(demand, total[step]/highest*replayNodes)
	}
	return demand
}

// alternatives yields the neighbors of a policy, against which it was chosen.
func alternatives(p sizing.Policy) iter.Seq2[string, sizing.Policy] {
	return func(yield func(string, sizing.Policy) bool) {
		if p.Window == 0 {
			p.ScalingTime = 15 * time.Minute
			yield("scaling_time 15m", p)
			return
		}
		for _, target := range []float64{0.75, 0.85, 0.9} {
			other := p
			if other.Target[load.CPU] = target; !yield(fmt.Sprint("target ", target), other) {
				return
			}
		}
		p.ShrinkHeadroom = 0
		yield("shrink_headroom 0", p)
	}
}
