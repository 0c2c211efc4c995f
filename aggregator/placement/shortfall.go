package placement

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/fleetload/fleetload/shared/resource"
)

// Cause is what stands in the way of a request.
type Cause string

// The causes. The first that accounts for the whole deficit is given.
const (
	Exclusivity Cause = "exclusivity" // Hosts with room cannot be shared.
	SameHost    Cause = "same-host"   // There is room, but on hosts that have a member.
	Retirement  Cause = "retirement"  // Members that must leave have nowhere to go.
	Capacity    Cause = "capacity"
)

// fallShort records a deficit and its cause, given how many members stay only for want of a replacement.
func (p *planner) fallShort(deficit, retiring int) {
	if deficit <= 0 {
		return
	}
	p.Deficit, p.Cause = deficit, Capacity
	if p.Detail = p.neverFits(); p.Detail != "" {
		return
	}
	c := p.takeCensus()
	switch p.Detail = c.String(); {
	case c.barred >= deficit:
		p.Cause = Exclusivity
	case c.doubled >= int64(deficit):
		p.Cause = SameHost
	case retiring >= deficit:
		p.Cause = Retirement
	}
}

// neverFits says why no selected host would do even if it were empty, or returns "".
func (p *planner) neverFits() string {
	selected, largest, device := 0, resource.Vector{}, int64(0)
	for i := range p.hosts {
		h := &p.hosts[i]
		if h.State == Unwanted {
			continue
		}
		if h.State == Unreported || p.shape.fits(&Host{Capacity: h.Capacity, Free: h.Capacity}) {
			return ""
		}
		selected, device = selected+1, max(device, deviceMemory(h.Capacity))
		for _, n := range p.shape.needs {
			largest[n.name] = max(largest[n.name], h.Capacity[n.name])
		}
	}
	if len(p.hosts) == 0 {
		return "no agent or scheduler has reported a node"
	} else if selected == 0 {
		return "the request selects none of the fleet's " + nodes(len(p.hosts))
	}
	var all []string
	for _, n := range p.shape.needs {
		if all = append(all, n.String()); n.amount > largest[n.name] {
			return fmt.Sprintf("a member needs %s, and no node has more than %s", n, need{n.name, largest[n.name]})
		}
	}
	if p.shape.deviceMemory > device {
		return fmt.Sprintf("a member needs %s on each GPU, and no GPU has more than %s",
			need{resource.GPUMemory, p.shape.deviceMemory}, need{resource.GPUMemory, device})
	}
	return fmt.Sprintf("a member needs %s, and no one node has all of that", strings.Join(all, ", "))
}

func (n need) String() string {
	if n.name.InBytes() {
		return fmt.Sprintf("%.6g GiB %s", float64(n.amount)/(1<<30), n.name)
	}
	return n.name.Format(n.amount) + " " + string(n.name)
}

// census counts the selected hosts by why they take no further member.
type census struct {
	want     resource.Vector
	hosts    map[string]int
	lacking  map[resource.Name]int
	mostFree resource.Vector // Among the hosts that lack it.
	barred   int             // Hosts with room that exclusivity rules out.
	doubled  int64           // Members that would fit if a host could have several.
}

var stateNames = map[State]string{
	Closed: "drained, or with unknown free capacity", Flagged: "flagged to retire", Down: "down",
	Unreported: "of unknown size, which an agent or a node record would give",
}

func (p *planner) takeCensus() census {
	c := census{want: p.Resources, hosts: map[string]int{}, lacking: map[resource.Name]int{}, mostFree: resource.Vector{}}
	used := map[string]bool{}
	for _, step := range p.Steps {
		used[step.Host] = true
	}
	for i := range p.hosts {
		h := &p.hosts[i]
		switch room, limit := p.shape.room(h); {
		case h.State == Unwanted:
		case h.State != Open:
			c.hosts[stateNames[h.State]]++
		case room == 0:
			c.lacking[limit]++
			c.mostFree[limit] = max(c.mostFree[limit], p.shape.usable(h, limit))
		case p.barred(h):
			c.hosts["ruled out by exclusivity"]++
			c.barred++
		case used[h.Name]:
			c.hosts["with a member, and a node takes only one"]++
			if p.Type == "" {
				c.doubled = resource.Sum(c.doubled, max(room-1, 0))
			}
		default:
			c.hosts["held as spares"]++
		}
	}
	return c
}

// usable returns how much of a resource one member could have on a host.
func (s *shape) usable(h *Host, name resource.Name) int64 {
	switch free := h.Free[name]; name {
	case resource.GPU:
		return min(free, slices.Max(append([]int64{h.wholeGPUs()}, h.PartGPUs...)))
	case resource.GPUMemory:
		return min(free, deviceMemory(h.Capacity)*max(s.gpus/resource.Milli, 1))
	default:
		return free
	}
}

func (c *census) String() string {
	var parts []string
	for _, name := range slices.Sorted(maps.Keys(c.lacking)) {
		parts = append(parts, fmt.Sprintf("%s with at most %s free, where a member needs %s",
			nodes(c.lacking[name]), need{name, c.mostFree[name]}, need{name, c.want[name]}))
	}
	for _, why := range slices.Sorted(maps.Keys(c.hosts)) {
		parts = append(parts, nodes(c.hosts[why])+" "+why)
	}
	return strings.Join(parts, "; ")
}

func nodes(count int) string {
	if count == 1 {
		return "1 node"
	}
	return fmt.Sprint(count, " nodes")
}
