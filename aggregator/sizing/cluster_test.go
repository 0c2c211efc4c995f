package sizing

import (
	"cmp"
	"math"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/fleetload/fleetload/aggregator/load"
)

// caseCluster is a pool as the cases describe one.
type caseCluster struct {
	Kind            Kind
	Nodes, Groups   int
	Resources       caseResources
	Real            *caseResources
	Production      *bool
	Events          caseEvents
	ScalingDuration time.Duration
	UpAt            map[int]int64
	ReadShare       [2]float64
	BCP             *struct{ ReadRate, GrowthHeadroom, CPUPerRead float64 }
	Limits          *struct {
		Nodes, Groups, GroupSize [2]int
		Min, Max                 caseResources
	}
	Hosts   []caseResources
	Flavors []caseResources `json:"flavours"`
	Traffic caseTraffic
	Samples []struct {
		caseRun
		Load              Vector
		Nodes             []int
		Generation        int64
		InService, Stable *bool
	}
	Targets [][2]int
}

// policy puts back the defaults in which we differ from Vespa.
func (c *caseCluster) policy() Policy {
	p := DefaultPolicy(c.Kind).Short()
	p.Target[load.GPUMemory], p.ConfidentRate, p.FailoverHeadroom, p.DiskPerMemory = p.Target[load.Memory], 100, 0, 2
	p.ScalingTime = max(c.ScalingDuration*time.Second, p.ScalingTime)
	if c.Kind == Sharded {
		memory := new(c.layout().Flavor).usable()[load.Memory]
		p.DiskPerMemory, p.FixedCompute, p.FixedMemory = 3, 0.1, (0.7+0.05*(memory-0.7))/memory
	}
	if c.Production != nil && !*c.Production {
		p.ConfidentRate = math.Inf(1)
	}
	return p
}

func (c *caseCluster) layout() Layout {
	r := c.Resources
	r.Real = c.Real
	return Layout{c.Nodes, cmp.Or(c.Groups, 1), *r.flavor()}
}

func (c *caseCluster) pool() (*Pool, State) {
	p := &Pool{Kind: c.Kind, Policy: c.policy(), Limits: Limits{Groups: Range{1, 1}}}
	if l := c.Limits; l != nil {
		p.Limits = Limits{
			Nodes: Range{l.Nodes[0], l.Nodes[1]}, Groups: Range{l.Groups[0], l.Groups[1]}, GroupSize: Range{l.GroupSize[0], l.GroupSize[1]},
			Least: l.Min.size(), Most: l.Max.size(),
		}
	}
	for _, r := range c.Flavors {
		p.Flavors = append(p.Flavors, *r.flavor())
	}
	for _, r := range c.Hosts {
		r.VCPU /= 2 // Vespa gives one node at most half a host's cores.
		p.Flavors = append(p.Flavors, Flavor{Size: r.size(), Shared: true})
	}

	s := State{Layout: c.layout(), Events: c.Events.events(), Failover: Failover{Share: c.ReadShare[0], WorstShare: c.ReadShare[1]}}
	if c.BCP != nil {
		s.Failover.Busiest = &Traffic{Requests: c.BCP.ReadRate, GrowthHeadroom: c.BCP.GrowthHeadroom, CPUPerRequest: c.BCP.CPUPerRead}
	}
	s.Measured = p.Watch(s.Events, caseNow).Measure()
	for node := range c.Nodes {
		s.Measured.Add(c.points(node))
	}
	for _, point := range c.Traffic.series() {
		s.Measured.traffic[point.time] = point.rates
	}
	return p, s
}

func (c *caseCluster) points(node int) (points []load.Point) {
	if at, ok := c.UpAt[node]; ok {
		points = append(points, load.Point{Time: caseTime(at), Service: load.Service{Started: true}})
	}
	for _, run := range c.Samples {
		p := load.Point{Observed: minute, Load: loadOf(run.Load), Service: load.Service{Generation: run.Generation, HasGeneration: true}}
		p.Unsteady = run.InService != nil && !*run.InService || run.Stable != nil && !*run.Stable
		for _, p.Time = range run.times() {
			if run.Nodes == nil || slices.Contains(run.Nodes, node) {
				points = append(points, p)
			}
		}
	}
	slices.SortStableFunc(points, func(a, b load.Point) int { return cmp.Compare(a.Time, b.Time) })
	return points
}

func (c *caseCluster) model(t *testing.T) *model {
	m, err := newModel(c.pool())
	require.NoError(t, err)
	return m
}

func loadOf(v Vector) (l load.Load) {
	for d := range load.Dimensions {
		if !math.IsNaN(v[d]) {
			l.Set(d, v[d])
		}
	}
	return l
}
