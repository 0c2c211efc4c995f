package placement

import (
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/fleetload/fleetload/shared/resource"
)

// world is hosts and the placements that have been applied to them.
type world struct {
	hosts   []Host
	members map[string][]Member
}

func drawVector(t *rapid.T, cpu, memory int64, gpus ...int64) resource.Vector {
	return resource.Vector{
		resource.CPU:    rapid.Int64Range(1, cpu).Draw(t, "cpu") * resource.Milli,
		resource.Memory: rapid.Int64Range(0, memory).Draw(t, "memory") << 30,
		resource.GPU:    rapid.SampledFrom(gpus).Draw(t, "gpu"),
	}
}

func drawRequest(t *rapid.T) Request {
	r := Request{BestEffort: rapid.Bool().Draw(t, "best effort"), Drain: rapid.Bool().Draw(t, "drain"), NoResize: rapid.Bool().Draw(t, "no resize")}
	if rapid.IntRange(0, 9).Draw(t, "kind") == 9 {
		r.Type, r.AtLeast = "any", rapid.IntRange(0, 3).Draw(t, "at least")
		return r
	}
	r.Groups, r.Spares = rapid.IntRange(1, 3).Draw(t, "groups"), rapid.IntRange(0, 1).Draw(t, "spares")
	r.Count, r.Exclusive = r.Groups*rapid.IntRange(0, 3).Draw(t, "group size"), rapid.IntRange(0, 4).Draw(t, "exclusive") == 4
	r.Resources = drawVector(t, 4, 2, 0, 0, 300, 600, 1000, 2000)
	return r
}

// without returns the hosts as one placement sees them.
func (w *world) without(name string) []Host {
	hosts := slices.Clone(w.hosts)
	for i := range hosts {
		h, gpus := &hosts[i], []int64{}
		h.Free = h.Capacity
		for owner, members := range w.members {
			for _, m := range members {
				if owner != name && m.Host == h.Name {
					h.Free, h.Shared, h.Taken = h.Free.Less(m.Resources), true, h.Taken || m.Exclusive
					gpus = append(gpus, m.Resources[resource.GPU])
				}
			}
		}
		h.PartGPUs = PartGPUs(gpus)
	}
	return hosts
}

func (w *world) apply(name string, r Request, plan Plan) {
	if plan.Refused {
		return
	}
	w.members[name] = nil
	for _, step := range plan.Steps {
		if step.Action != Retire || r.Drain {
			w.members[name] = append(w.members[name], step.Member)
		}
	}
}

func TestAnyHistoryOfPlacements(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		w := world{members: map[string][]Member{}}
		for i := range rapid.IntRange(1, 10).Draw(t, "hosts") {
			capacity := drawVector(t, 8, 8, 4000, 2000, 1000, 0)
			capacity.Add(vector("cpu=3,memory=1Gi"))
			w.hosts = append(w.hosts, Host{Name: fmt.Sprint("h", i), Capacity: capacity, Domain: fmt.Sprint(i % 3)})
		}
		t.Repeat(map[string]func(*rapid.T){
			"change a host": func(t *rapid.T) {
				state := rapid.SampledFrom([]State{Open, Open, Open, Closed, Flagged, Unwanted, Down}).Draw(t, "state")
				w.hosts[rapid.IntRange(0, len(w.hosts)-1).Draw(t, "host")].State = state
			},
			"place": func(t *rapid.T) {
				name, r := rapid.SampledFrom([]string{"a", "b", "c"}).Draw(t, "name"), drawRequest(t)
				hosts, before := w.without(name), w.members[name]
				plan := place(t, r, hosts, before)
				checkPlan(t, r, before, plan)
				shuffled := place(t, r, rapid.Permutation(hosts).Draw(t, "hosts"), rapid.Permutation(before).Draw(t, "members"))
				require.Equal(t, plan, shuffled)

				if w.apply(name, r, plan); r.Type == "" && plan.Deficit == 0 {
					again := place(t, r, hosts, w.members[name])
					require.Equal(t, hostsOf(plan, Add, Keep, Resize), hostsOf(again, Keep))
					require.Empty(t, hostsOf(again, Add, Resize))
				}
			},
			"": w.checkHosts,
		})
	})
}

func (w *world) checkHosts(t *rapid.T) {
	for _, h := range w.without("") {
		require.True(t, covers(h.Free, h.Capacity.Less(h.Capacity)), "%s is overbooked: %v", h.Name, h.Free)
	}
	for name, members := range w.members {
		for _, h := range w.without(name) {
			if i := slices.IndexFunc(members, func(m Member) bool { return m.Host == h.Name }); i >= 0 {
				require.False(t, members[i].Exclusive && h.Shared, "%s shares %s", name, h.Name)
			}
		}
	}
}

func checkPlan(t *rapid.T, r Request, before []Member, plan Plan) {
	hosts, indexes, groups := map[string]bool{}, map[int]bool{}, map[int]int{}
	for _, step := range plan.Steps {
		if hosts[step.Host], indexes[step.Index] = true, true; step.Action != Retire {
			groups[step.Group]++
		}
	}
	require.Len(t, hosts, len(plan.Steps), "one member on a host")
	require.Len(t, indexes, len(plan.Steps), "one member with an index")
	require.Len(t, hostsOf(plan, Keep, Resize, Retire), len(before), "a step for each member")
	require.Equal(t, plan.Deficit > 0, plan.Cause != "" && plan.Detail != "")

	served := slices.DeleteFunc(slices.Clone(before), func(m Member) bool { return m.Retired })
	serves := len(hostsOf(plan, Add, Keep, Resize))
	switch {
	case plan.Refused:
		require.Len(t, plan.Steps, len(before))
		for _, step := range plan.Steps {
			require.Contains(t, before, step.Member)
		}
	case r.Type != "":
		require.LessOrEqual(t, len(served)-len(hostsOf(plan, Keep, Resize)), 1, "one retires at a time")
	case plan.Deficit > 0:
		require.GreaterOrEqual(t, serves, min(len(served), r.Count), "none retires without a replacement")
		require.LessOrEqual(t, serves, r.Count)
	default:
		require.Equal(t, r.Count, serves)
		for group := range r.Groups {
			require.Equal(t, r.Count/r.Groups, groups[group])
		}
	}
}
