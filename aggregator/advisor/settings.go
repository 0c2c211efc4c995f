package advisor

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/fleetload/fleetload/aggregator/load"
	"github.com/fleetload/fleetload/aggregator/sizing"
	"github.com/fleetload/fleetload/shared/program"
	"github.com/fleetload/fleetload/shared/resource"
	"github.com/fleetload/fleetload/shared/subject"
)

// Settings are the flavors and pools of a settings file.
type Settings struct {
	flavors []flavorSettings
	pools   []poolSettings
}

// Sections returns the sections that fill in the settings.
func (s *Settings) Sections() program.Sections {
	return program.Sections{"flavors": &s.flavors, "pools": &s.pools}
}

type poolSettings struct {
	Name      string            `yaml:"name"`
	Select    map[string]string `yaml:"select"`
	Kind      string            `yaml:"kind"`
	Failover  string            `yaml:"failover"`
	Disabled  bool              `yaml:"disabled"`
	Nodes     sizing.Range      `yaml:"nodes"`
	Groups    sizing.Range      `yaml:"groups"`
	GroupSize sizing.Range      `yaml:"group_size"`
	Flavors   []string          `yaml:"flavors"`
	Resources struct {
		Min resource.Vector `yaml:"min"`
		Max resource.Vector `yaml:"max"`
	} `yaml:"resources"`
	Policy policySettings `yaml:",inline"`
}

// Pool is a pool and the nodes that it takes.
type Pool struct {
	sizing.Pool
	labels   map[string]string // That a node must all have.
	failover string            // The group of pools that take over each other's traffic.
}

// maxNodes bounds a pool's limits, and so the search for its layout.
const maxNodes = 100_000

// Pools checks the settings, and returns their pools in order.
func (s *Settings) Pools() ([]Pool, error) {
	catalog, err := s.catalog()
	if err != nil {
		return nil, err
	}
	var pools []Pool
	for i, settings := range s.pools {
		p, err := settings.pool(catalog)
		if err == nil && slices.ContainsFunc(pools, func(other Pool) bool { return other.Name == p.Name }) {
			err = errors.New("two pools have this name: rename one")
		}
		if err != nil {
			return nil, fmt.Errorf("pool %s: %w", nameOrNumber(settings.Name, i), err)
		}
		pools = append(pools, p)
	}
	return pools, nil
}

func nameOrNumber(name string, i int) string {
	if name == "" {
		return fmt.Sprint("number ", i+1)
	}
	return fmt.Sprintf("%.64q", name)
}

func (s poolSettings) pool(catalog []sizing.Flavor) (p Pool, err error) {
	p = Pool{labels: s.Select, failover: s.Failover}
	p.Kind, p.Disabled = sizing.Kind(cmp.Or(strings.ToLower(s.Kind), string(sizing.Stateless))), s.Disabled
	if p.Name, err = subject.NodeName(s.Name); err != nil {
		return p, errors.New("give it a name of letters, digits, dots, dashes and underscores")
	}
	if p.Kind != sizing.Stateless && p.Kind != sizing.Sharded && p.Kind != sizing.Batch {
		return p, fmt.Errorf("%.40q is not a kind: choose stateless, sharded or batch", s.Kind)
	}
	if p.Policy, err = s.Policy.policy(p.Kind); err != nil {
		return p, err
	}
	if p.Limits, err = s.limits(p.Kind); err != nil {
		return p, err
	}
	for _, name := range s.Flavors {
		f, err := choose(catalog, name)
		if err != nil {
			return p, err
		}
		p.Flavors = append(p.Flavors, f)
	}
	for _, f := range p.Flavors {
		if first := p.Flavors[0]; (f.Price == 0) != (first.Price == 0) {
			return p, fmt.Errorf("only one of its flavors %q and %q has a price: give both one, so that they can be compared", first.Name, f.Name)
		}
		if !f.Shared && !f.RemoteDisk && !p.AllowSize(f.Size) {
			return p, fmt.Errorf("flavor %q has %s, which is outside its resources: widen them, or drop the flavor", f.Name, amountsOf(f.Size))
		}
	}
	p.Catalog = catalog
	return p, nil
}

func (s poolSettings) limits(kind sizing.Kind) (sizing.Limits, error) {
	l := sizing.Limits{
		Nodes: s.Nodes, Groups: s.Groups, GroupSize: s.GroupSize,
		Least: sizing.SizeOf(s.Resources.Min), Most: sizing.SizeOf(s.Resources.Max),
	}
	for i, r := range []sizing.Range{l.Nodes, l.Groups, l.GroupSize} {
		switch name := []string{"nodes", "groups", "group_size"}[i]; {
		case min(r.Min, r.Max) < 0 || max(r.Min, r.Max) > maxNodes:
			return l, fmt.Errorf("%s has min %d and max %d: each must be from 1 to %d", name, r.Min, r.Max, maxNodes)
		case r.Max != 0 && r.Min > r.Max:
			return l, fmt.Errorf("%s has min %d above max %d: lower min or raise max", name, r.Min, r.Max)
		}
	}
	for d := range load.Dimensions {
		if name := d.Resource(); l.Most[d] < 0 || l.Most[d] > 0 && l.Least[d] > l.Most[d] {
			return l, fmt.Errorf("resources has a min %s of %s above its max of %s: lower min or raise max",
				name, name.Format(s.Resources.Min[name]), name.Format(s.Resources.Max[name]))
		}
	}
	if kind != sizing.Sharded && l.Groups == (sizing.Range{}) && l.GroupSize == (sizing.Range{}) {
		l.Groups = sizing.Range{Min: 1, Max: 1}
	}
	if !l.Possible() {
		return l, fmt.Errorf("no number of nodes (%s) makes equal groups (%s) of an allowed group_size (%s): widen one of them", l.Nodes, l.Groups, l.GroupSize)
	}
	return l, nil
}
