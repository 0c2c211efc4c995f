// Package placement decides which hosts the members of a service should be on.
//
// A plan never adds or enlarges a member beyond what its host has free, puts at
// most one member on a host, and never retires a member that a count still
// needs unless another takes its place. It does not depend on the order of the
// hosts or members, and asking again for a count that was met changes nothing.
package placement

import (
	"cmp"
	"slices"

	"github.com/fleetload/fleetload/shared/resource"
)

// Member is a placement's share of one host.
type Member struct {
	Host      string          `json:"node"`
	Index     int             `json:"index"` // It keeps this for as long as it is a member.
	Group     int             `json:"group"`
	Resources resource.Vector `json:"resources"`
	Exclusive bool            `json:"exclusive"`
	Retired   bool            `json:"-"` // It is draining, and no longer counts.
}

// Action is what becomes of a member.
type Action string

// The actions.
const (
	Add    Action = "add"
	Keep   Action = "keep"
	Resize Action = "resize"
	Retire Action = "retire"
)

// Step is a member as a plan leaves it.
type Step struct {
	Member
	Action Action `json:"action"`
	Reason string `json:"reason,omitempty"` // Why it is retired, or should be and cannot be yet.
}

// Plan is the answer to a request.
type Plan struct {
	Steps   []Step // One for each present and new member, by index.
	Deficit int    // How many members are lacking.
	Cause   Cause  // Empty without a deficit.
	Detail  string // The cause in words, with the numbers that conflict.
	Refused bool   // The request was all or nothing, so the steps change nothing.
}

// Place plans a request, given the placement's present members.
func Place(r Request, hosts []Host, members []Member) (Plan, error) {
	if err := r.Check(); err != nil {
		return Plan{}, err
	}
	p := newPlanner(r, hosts, members)
	if r.Type != "" {
		p.placeType()
	} else {
		p.placeCount()
	}
	if p.Refused = p.Deficit > 0 && !r.BestEffort; p.Refused {
		p.Steps = nil
		for _, m := range p.members {
			p.leave(m, "")
		}
	}
	slices.SortFunc(p.Steps, func(a, b Step) int { return byIndex(a.Member, b.Member) })
	return p.Plan, nil
}

func byIndex(a, b Member) int {
	return cmp.Or(cmp.Compare(a.Index, b.Index), cmp.Compare(a.Host, b.Host))
}

// planner is a plan in the making.
type planner struct {
	Request
	Plan
	shape     shape
	hosts     []Host
	members   []Member         // Those in service first, and then by index.
	homes     map[string]*Host // The members' hosts.
	indexes   map[int]bool     // Those in use.
	nextIndex int
}

func newPlanner(r Request, hosts []Host, members []Member) *planner {
	p := &planner{Request: r, shape: newShape(r.Resources), hosts: hosts, homes: map[string]*Host{}, indexes: map[int]bool{}}
	p.members = slices.SortedFunc(slices.Values(members), func(a, b Member) int {
		return cmp.Or(falseFirst(a.Retired, b.Retired), byIndex(a, b))
	})
	for _, m := range members {
		p.homes[m.Host], p.indexes[m.Index] = &Host{Name: m.Host, State: Down}, true // Unless it is among the hosts.
	}
	for i := range hosts {
		if p.homes[hosts[i].Name] != nil {
			p.homes[hosts[i].Name] = &hosts[i]
		}
	}
	return p
}

// add makes a new member, with the lowest unused index.
func (p *planner) add(h *Host, group int) {
	for p.indexes[p.nextIndex] {
		p.nextIndex++
	}
	p.indexes[p.nextIndex] = true
	m := Member{Host: h.Name, Index: p.nextIndex, Group: group, Resources: p.Resources, Exclusive: p.Exclusive}
	p.Steps = append(p.Steps, Step{Member: m, Action: Add})
}

// keep puts a member in service, at the size that was asked for.
func (p *planner) keep(m Member, group int, reason string) {
	action := Keep
	if !p.matches(m) {
		action = Resize
	}
	m.Group, m.Resources, m.Exclusive, m.Retired = group, p.Resources, p.Exclusive, false
	p.Steps = append(p.Steps, Step{m, action, reason})
}

func (p *planner) retire(m Member, reason string) {
	m.Retired = true
	p.Steps = append(p.Steps, Step{m, Retire, reason})
}

// leave lets a member stay exactly as it is.
func (p *planner) leave(m Member, reason string) {
	action := Keep
	if m.Retired {
		action = Retire
	}
	p.Steps = append(p.Steps, Step{m, action, reason})
}

// matches reports whether a member has the size that was asked for. A larger one does not.
func (p *planner) matches(m Member) bool {
	return covers(m.Resources, p.Resources) && covers(p.Resources, m.Resources)
}

// covers reports whether a has at least as much of everything as b.
func covers(a, b resource.Vector) bool {
	for name, amount := range b {
		if a[name] < amount {
			return false
		}
	}
	return true
}

func falseFirst(a, b bool) int {
	switch {
	case a == b:
		return 0
	case b:
		return -1
	default:
		return 1
	}
}
