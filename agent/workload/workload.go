package workload

import (
	"math"
	"slices"

	"github.com/fleetload/fleetload/shared/frame"
	"github.com/fleetload/fleetload/shared/snapshot"
)

// workload is one run of a container, pod, job or user, followed from one
// collection to the next.
type workload struct {
	identity
	key      frame.Key
	instance int64
	uid      string // Of its owner, if known.

	cgroups []*cgroup // The topmost that it owns, in every hierarchy.
	sources [controllerCount]source

	cpuMicros, throttledPeriods, throttledMicros, oomKills tally

	hasNested bool // Now or earlier.
	presence  presence
}

// source is where a workload's figures for one controller come from.
type source struct {
	cgroups []*cgroup // Usually one.
	nested  []*cgroup // Of other workloads, which those include.
	v1      bool
}

// placement is where one workload is found in the tree.
type placement struct {
	identity
	cgroups []*cgroup
	user    identity // Whose slice it is in, if any.
}

// placements lists the workloads beneath top, in the order of the tree.
func placements(top *cgroup) []*placement {
	var list []*placement
	index := map[identity]*placement{}
	// covered is the workload, if any, whose figures an ancestor already gives.
	var walk func(g *cgroup, covered, user identity)
	walk = func(g *cgroup, covered, user identity) {
		if g.owner != covered && !g.hollow {
			p := index[g.owner]
			if p == nil {
				p = &placement{identity: g.owner}
				index[g.owner], list = p, append(list, p)
			}
			p.cgroups = append(p.cgroups, g)
			if user != (identity{}) && user != g.owner {
				p.user = user
			}
			covered = g.owner
		}
		if g.owner.kind == snapshot.User {
			user = g.owner
		}
		for _, child := range g.children {
			walk(child, covered, user)
		}
	}
	walk(top, identity{}, identity{})
	return list
}

// regroup returns the workloads now beneath top. A previous workload carries
// on if it keeps any of its cgroups; otherwise its id has started afresh.
func regroup(top *cgroup, previous map[identity]*workload) []*workload {
	found := placements(top)
	workloads := make([]*workload, len(found))
	nested := map[identity][]*workload{}
	for i, p := range found {
		w := previous[p.identity]
		if w == nil || !slices.ContainsFunc(p.cgroups, func(g *cgroup) bool { return slices.Contains(w.cgroups, g) }) {
			w = newWorkload(p)
		}
		w.chooseSources(p.cgroups)
		if p.user != (identity{}) {
			nested[p.user] = append(nested[p.user], w)
		}
		workloads[i] = w
	}
	for _, w := range workloads {
		w.exclude(nested[w.identity])
	}
	return workloads
}

func newWorkload(p *placement) *workload {
	return &workload{
		identity: p.identity,
		key:      frame.Key{Kind: snapshot.Workload, ID: p.String()},
		instance: int64(p.cgroups[0].inode & math.MaxInt64),
		uid:      uidFromPlacement(p),
	}
}

// chooseSources reads each controller from v1 if the workload is there, and
// otherwise from v2. It never goes back to v2: when a hybrid host removes the v1
// cgroup first, all the time in its twin would be counted again.
func (w *workload) chooseSources(cgroups []*cgroup) {
	w.cgroups = cgroups
	for c := range controllerCount {
		s := source{v1: w.sources[c].v1 || slices.ContainsFunc(cgroups, func(g *cgroup) bool {
			return g.hierarchy.v1 && g.hierarchy.serves[c]
		})}
		for _, g := range cgroups {
			if g.hierarchy.v1 == s.v1 && g.hierarchy.serves[c] {
				s.cgroups = append(s.cgroups, g)
			}
		}
		w.sources[c] = s
	}
}

// exclude arranges for nested workloads to be subtracted from w's figures.
func (w *workload) exclude(nested []*workload) {
	for _, inner := range nested {
		w.hasNested = true
		for c := range controllerCount {
			w.sources[c].nested = append(w.sources[c].nested, inner.sources[c].cgroups...)
		}
	}
	w.cpuMicros.follow(w.sources[cpuacct].cgroups, w.sources[cpuacct].nested)
	// A cgroup counts only the throttling by its own quota.
	w.throttledPeriods.follow(w.sources[cpu].cgroups, nil)
	w.throttledMicros.follow(w.sources[cpu].cgroups, nil)

	mem := w.sources[memory]
	if !mem.v1 {
		w.oomKills.follow(mem.cgroups, mem.nested)
		return
	}
	// v1 counts a kill in the victim's own cgroup alone, such as a job's task.
	var subtree []*cgroup
	for _, g := range mem.cgroups {
		subtree = appendSubtree(subtree, g)
	}
	w.oomKills.follow(slices.DeleteFunc(subtree, func(g *cgroup) bool { return g.owner != w.identity }), nil)
}
