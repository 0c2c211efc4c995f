package sizing

import (
	"time"

	"github.com/fleetload/fleetload/aggregator/load"
)

// State is a pool as it is now.
type State struct {
	Layout
	Events   Events
	Measured *Measurement
	Failover Failover
	Changing bool // Nodes are on their way out.
}

// model is what follows from a pool's state.
type model struct {
	*Pool
	State
	scaling          time.Duration
	traffic          traffic
	requestShare     float64
	growth, failover float64 // The headrooms.

	peak       load.Load
	redundancy Vector // How much one failure raises each node's load.
	ideal      Vector // The load that one failure raises to the target.
	pressure   Vector // Peak over ideal.
	mayShrink  bool
	adjustment Vector // By how much capacity should change.
}

func newModel(p *Pool, s State) (m *model, err error) {
	m = &model{Pool: p, State: s, scaling: s.Events.scalingDuration(p.Policy), peak: s.Measured.peak.Load()}
	m.traffic = trafficOf(s.Measured.series(), s.Measured.trafficFrom)
	m.requestShare = m.traffic.requestShare(p.RequestCost)
	m.growth = m.traffic.growthHeadroom(m.scaling, p.Policy)
	m.failover = m.traffic.failoverHeadroom(s.Failover, m.scaling, p.Policy)
	m.redundancy = m.loadWith(s.Nodes, s.Groups)
	m.mayShrink = s.Measured.measured == s.Nodes && s.Events.quiet(p.Policy, s.Measured.Now) && s.Measured.longestHistory() >= p.LeastHistory

	if m.ideal, err = m.target().over(m.redundancy); err != nil {
		return nil, err
	}
	m.allowForPeer()
	if m.pressure, err = vectorOf(m.peak).over(m.ideal); err != nil {
		return nil, err
	}
	m.adjust()
	return m, nil
}

// loadWith returns each node's load in another layout after one failure, relative to its load now.
func (m *model) loadWith(nodes, groups int) Vector {
	switch {
	case nodes == 1:
	case groups == 1:
		nodes--
	default:
		nodes, groups = nodes-(nodes+groups-1)/groups, groups-1
	}
	if m.Kind != Sharded {
		compute := float64(m.Layout.Nodes) / float64(nodes)
		return Vector{compute, 1, 1, compute, 1}
	}
	shard := float64(m.groupSize()) / float64(max(nodes/groups, 1))
	request := (m.FixedCompute + (1-m.FixedCompute)*shard) * float64(m.Layout.Groups) / float64(groups)
	compute := m.requestShare*request + (1-m.requestShare)*shard
	memory := m.FixedMemory + (1-m.FixedMemory)*shard
	return Vector{compute, memory, shard, compute, memory}
}

var computeDimensions = [...]load.Dimension{load.CPU, load.GPU}

// target leaves room for more requests, and none for more writes.
func (m *model) target() Vector {
	target := m.Target
	for _, d := range computeDimensions {
		target[d] = target[d]*m.requestShare/(m.growth*m.failover) + m.WriteTarget*(1-m.requestShare)
	}
	return target
}

// fanOut is how many nodes work on one request.
func (m *model) fanOut() float64 {
	if m.Kind == Sharded {
		return float64(m.groupSize())
	}
	return 1
}

// perRequest returns the core-seconds and GPU-seconds that one request takes, over all the nodes.
func (m *model) perRequest() Vector {
	if m.traffic.requests == 0 {
		return Vector{}
	}
	return Vector{}.plus(m.requestShare*float64(m.Layout.Nodes)/m.traffic.requests, vectorOf(m.peak).times(m.Flavor.Size))
}

// allowForPeer lowers the ideal load of a pool whose own traffic is too slight
// to show what its busiest peer's would do to it.
func (m *model) allowForPeer() {
	peer := m.Failover.Busiest
	if peer == nil || peer.Requests == 0 {
		return
	}
	requests := peer.Requests
	if m.scaling < m.FailoverDeadline {
		requests = m.traffic.requests
	}
	perGroup := requests * peer.GrowthHeadroom * m.failover / float64(m.Layout.Groups)
	trust := min(1, m.traffic.requests/min(m.ConfidentRate, peer.Requests))
	cost, target := Vector{load.CPU: peer.CPUPerRequest, load.GPU: peer.GPUPerRequest}, m.target()
	for _, d := range computeDimensions {
		if has := m.Flavor.Size[d] * float64(m.groupSize()); has > 0 {
			needs := cost[d]*perGroup + (1-m.requestShare)*target[d]*m.fanOut()
			m.ideal[d] *= trust + (1-trust)/max(1, needs/has)
		}
	}
}

// earlierPressure is what the peaks under earlier layouts, while they are within
// the window, would put on this one. Without it a pool that grew on a Friday
// would be told to shrink on the Sunday.
func (m *model) earlierPressure() (pressure Vector) {
	for i := 1; i < len(m.Events); i++ {
		e, was := &m.Events[i], &m.Events[i-1].Layout
		if e.PeakTime.Add(m.Window).UnixMilli() < m.Measured.Now {
			continue
		}
		earlier := *m
		earlier.Layout = Layout{was.Nodes, was.Groups, Flavor{Size: SizeOf(was.Resources)}}
		needed := vectorOf(e.Peak).times(earlier.loadWith(m.Layout.Nodes, m.Layout.Groups)).times(earlier.Flavor.Size)
		for d, has := range m.Flavor.Size.times(m.ideal).times(m.redundancy) {
			if has > 0 {
				pressure[d] = max(pressure[d], needed[d]/has)
			}
		}
	}
	return pressure
}

func (m *model) adjust() {
	earlier := m.earlierPressure()
	for d := range load.Dimensions {
		a := max(m.pressure[d], min(earlier[d], 1))
		switch {
		case m.lacks(d):
			a = 0
		case m.Measured.pointsPerNode() < 0.5:
			a = 1
		case !m.mayShrink || m.unobserved(d):
			a = max(a, 1)
		}
		if m.claimed(d) {
			a = min(a, 1)
		}
		m.adjustment[d] = a
	}
}

// lacks reports whether the nodes have nothing in a dimension, as those without GPUs do.
func (m *model) lacks(d load.Dimension) bool {
	return d >= load.GPU && m.Flavor.Size[load.GPU] == 0 && m.pressure[d] == 0
}

func (m *model) unobserved(d load.Dimension) bool {
	return !m.lacks(d) && m.Measured.history(d) < max(m.LeastHistory, time.Millisecond)
}
