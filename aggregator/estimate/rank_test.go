package estimate

import (
	"maps"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestRank(t *testing.T) {
	named := func(name string) change { return func(a *Allocation) { a.Name = name } }
	all := slices.Concat(
		nights(4, named("busy"), holding("cpu=512")),
		nights(4, named("idle-gpu"), holding("cpu=2,gpu=1")),
		nights(4, named("wide"), holding("cpu=16")),
		nights(4, named("small"), holding("cpu=4")),
		nights(2, named("young"), holding("cpu=1")),
		nights(1, named("once")),
		nights(4, named("service"), failing("")),
	)
	rank := func(limit int) (names, measured []string) {
		read := map[string]bool{}
		ranked, err := Rank(Find(all, nil), Defaults, limit, func(a *Allocation) error {
			if a.Used, read[a.Name] = nil, true; a.Name == "busy" {
				seen("cpu=500")(a)
			} else {
				seen("cpu=0.5,gpu=0,gpu_memory=0")(a)
			}
			return nil
		})
		require.NoError(t, err)
		for _, r := range ranked {
			names = append(names, r.Name)
		}
		return names, slices.Sorted(maps.Keys(read))
	}
	names, measured := rank(1)
	assert.Equal(t, []string{"ada/idle-gpu"}, names)
	assert.Equal(t, []string{"busy", "idle-gpu"}, measured)
	names, _ = rank(10)
	assert.Equal(t, []string{"ada/idle-gpu", "ada/wide", "ada/small", "ada/busy", "ada/young"}, names)
}
