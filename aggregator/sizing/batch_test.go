package sizing

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/fleetload/fleetload/aggregator/load"
)

var h100 = Flavor{Name: "h100", Size: Vector{load.CPU: 64, load.Memory: 512, load.GPU: 8}}

func job(cores, gib, gpus float64) Vector {
	return Vector{load.CPU: cores, load.Memory: gib, load.GPU: gpus}
}

func adviseBatch(most int, s Schedule) Advice {
	p := &Pool{Kind: Batch, Limits: Limits{Nodes: Range{Max: most}}}
	return AdviseBatch(p, State{Layout: Layout{len(s.Hosts), 1, h100}, Measured: p.Watch(nil, caseNow).Measure()}, s)
}

func TestBatchPool(t *testing.T) {
	s := Schedule{
		Hosts:   []Host{{h100.Size, job(64, 128, 4)}, {h100.Size, job(48, 96, 3)}},
		Running: slices.Repeat([]Vector{job(16, 32, 1)}, 7),
		Waiting: append(slices.Repeat([]Vector{job(16, 32, 1)}, 6), job(128, 256, 16)),
	}
	// One small job fits now, five take two nodes, and the large one takes two more.
	require.Equal(t, "CPU runs out first, with 8 GPUs stranded for lack of CPU: 4 more nodes would clear 7 waiting jobs, "+
		"so go from 2 nodes to 6, which costs 200% more.", adviseBatch(0, s).Summary)
	require.Equal(t, 3, adviseBatch(3, s).Target.Nodes)
	require.Equal(t, Insufficient, adviseBatch(2, s).Status)
	s.Waiting = s.Waiting[:1]
	require.Equal(t, Ideal, adviseBatch(0, s).Status)
}

func TestNodesToClearMatchesPackingOneByOne(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		parts, want := map[Vector]int{}, 0
		var free []Vector
		for _, gpus := range []float64{8, 4, 2, 1} { // Sizes that divide each other pack alike in any order of nodes.
			shape := job(2*gpus, gpus, gpus)
			parts[shape] = rapid.IntRange(0, 30).Draw(t, "jobs")
			for range parts[shape] {
				i := slices.IndexFunc(free, func(f Vector) bool { return fits(f, shape) > 0 })
				if i < 0 {
					i, free, want = len(free), append(free, h100.Size), want+1
				}
				free[i] = free[i].plus(-1, shape)
			}
		}
		require.Equal(t, want, nodesToClear(nil, parts, h100.Size))
	})
}

func TestHardware(t *testing.T) {
	measured := Hardware{Vector{64, 503.4, 7000, 8, 637}, "NVIDIA H100 80GB HBM3"}
	require.Equal(t, "site-gpu-long-64c-512g-8x-h100-80gb-hbm3", measured.PoolName("site GPU long"))
	require.Equal(t, "2c-24g", Hardware{Size: Vector{2, 23.4}}.PoolName(""))

	a100 := h100
	a100.Name, a100.GPUModel = "a100", "A100"
	f, found := measured.Flavor([]Flavor{g4, a100, h100})
	require.True(t, found)
	require.Equal(t, h100, f)
	_, found = measured.Flavor([]Flavor{g4, a100})
	require.False(t, found)
}
