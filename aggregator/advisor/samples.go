package advisor

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/fleetload/fleetload/aggregator/load"
	"github.com/fleetload/fleetload/aggregator/sizing"
)

// sampled is what a file says of one node.
type sampled struct {
	samples []sample
	group   string
}

// sample is one row, kept small because a week of a large pool has millions. What is unknown is -1.
type sample struct {
	time, generation   int64
	millionths         [load.Dimensions]int32
	requests, writes   float32
	hasRates, unsteady bool
}

// PoolForSamples returns the pool that a file of samples stands for: the one named, or the only one.
func (s *Settings) PoolForSamples(name string) (*Pool, error) {
	pools, err := s.Pools()
	if err != nil {
		return nil, err
	}
	i := slices.IndexFunc(pools, func(p Pool) bool { return strings.EqualFold(p.Name, name) || name == "" && len(pools) == 1 })
	switch {
	case len(pools) == 0:
		return nil, errors.New("there are no pools: add one under pools, with the flavor that the nodes have")
	case i < 0:
		names := make([]string, len(pools))
		for i := range pools {
			names[i] = pools[i].Name
		}
		return nil, fmt.Errorf("name the pool that the samples are of: the pools are %s", strings.Join(names, ", "))
	case pools[i].Kind == sizing.Batch:
		return nil, fmt.Errorf("pool %q is batch, and is sized by its scheduler's jobs: ask an aggregator, without --samples", pools[i].Name)
	case len(pools[i].Flavors) == 0:
		return nil, fmt.Errorf("pool %q has no flavors: list first the one that its nodes have", pools[i].Name)
	default:
		return &pools[i], nil
	}
}

// FromSamples advises on a file of samples. Its last time is now, and the
// nodes that it has then are the pool and have the pool's first flavor.
func FromSamples(p *Pool, file io.Reader) (sizing.Advice, error) {
	byName, now, err := readSamples(file)
	if err != nil {
		return sizing.Advice{}, err
	}
	var nodes, left []*sampled
	var changes []load.Point // When each node joined, or left.
	groups := map[string]bool{}
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		n := byName[name]
		slices.SortFunc(n.samples, func(a, b sample) int { return cmp.Compare(a.time, b.time) })
		if n.hasLeft(now) {
			left, changes = append(left, n), append(changes, load.Point{Time: n.samples[len(n.samples)-1].minute()})
		} else {
			nodes, changes, groups[n.group] = append(nodes, n), append(changes, minutesOf(n.samples[:1])[0]), true
		}
	}

	s := sizing.State{Layout: p.layout(len(nodes), len(groups), p.Flavors[0]), Failover: sizing.Alone}
	s.Events = sizing.Events{sizing.Found(s.Plan(), changes)}
	s.Measured = p.Watch(s.Events, now).Measure()
	for _, n := range nodes {
		s.Measured.Add(minutesOf(n.samples))
	}
	for _, n := range left {
		s.Measured.AddTraffic(minutesOf(n.samples))
	}
	advice, err := sizing.Advise(&p.Pool, s)
	if len(left) > 0 {
		advice.Assumptions = append(advice.Assumptions, fmt.Sprintf("Nodes whose rows stop before the file does, %d of them, are taken to have left the pool.", len(left)))
	}
	return advice, err
}

// hasLeft reports whether the node's rows stop over an hour before a time, and over twice their usual gap.
func (n *sampled) hasLeft(now int64) bool {
	last := n.samples[len(n.samples)-1].time
	usual := (last - n.samples[0].time) / int64(max(len(n.samples)-1, 1))
	return now-last > max(longestGap, 2*usual)
}

const (
	minute = int64(time.Minute / time.Millisecond)
	// A row speaks for the time since the node's row before, up to this.
	longestGap = 60 * minute
)

func (s *sample) minute() int64 { return time.UnixMilli(s.time).Truncate(time.Minute).UnixMilli() }

// minutesOf turns samples that are in order into one-minute means.
func minutesOf(samples []sample) (points []load.Point) {
	for len(samples) > 0 {
		start, n := samples[0].minute(), 1
		for n < len(samples) && samples[n].time < start+minute {
			n++
		}
		points, samples = append(points, meanOf(samples[:n], start)), samples[n:]
	}
	for i := 1; i < len(points); i++ {
		before, p := &points[i-1], &points[i]
		p.Observed = min(p.Time-before.Time, longestGap)
		p.Started = p.HasGeneration && before.HasGeneration && p.Generation != before.Generation
		points[0].Observed = points[1].Observed
	}
	return points
}

func meanOf(samples []sample, start int64) load.Point {
	p := load.Point{Time: start, Observed: minute}
	var mean load.Mean
	var rated float64
	for _, s := range samples {
		var l load.Load
		for d := range load.Dimensions {
			if s.millionths[d] >= 0 {
				l.Set(d, load.Ratio(int64(s.millionths[d])))
			}
		}
		if mean.Add(l); s.hasRates {
			p.Requests, p.Writes, rated = p.Requests+float64(s.requests), p.Writes+float64(s.writes), rated+1
		}
		p.Generation, p.HasGeneration = max(p.Generation, s.generation), p.HasGeneration || s.generation >= 0
		p.Unsteady = p.Unsteady || s.unsteady
	}
	if p.Load, p.HasRates = mean.Load(), rated > 0; p.HasRates {
		p.Requests, p.Writes = p.Requests/rated, p.Writes/rated
	}
	return p
}
