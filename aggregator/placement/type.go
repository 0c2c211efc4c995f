package placement

import (
	"cmp"
	"slices"
)

// placeType takes every open host, and retires at most one member.
func (p *planner) placeType() {
	var hosts []*Host
	for i := range p.hosts {
		if h := &p.hosts[i]; p.available(h) {
			hosts = append(hosts, h)
		}
	}
	slices.SortFunc(hosts, func(a, b *Host) int { return cmp.Compare(a.Name, b.Name) })
	for _, h := range hosts {
		p.add(h, 0)
	}

	serving := len(hosts)
	var leavers []leaver
	for _, m := range p.members {
		l := p.judge(m, true)
		if l.reason == "" {
			p.keep(m, 0, "")
		} else {
			leavers = append(leavers, l)
		}
		if l.reason == "" || l.usable {
			serving++
		}
	}
	// The turn goes to a member that is draining already, then to one that is of no use, then to the newest.
	slices.SortFunc(leavers, func(a, b leaver) int {
		return cmp.Or(falseFirst(b.Retired, a.Retired), falseFirst(a.usable, b.usable), byIndex(b.Member, a.Member))
	})
	for i, l := range leavers {
		if i == 0 && (!l.usable || serving > p.AtLeast) {
			p.retire(l.Member, l.reason)
		} else {
			p.leave(l.Member, l.reason)
		}
	}
	p.fallShort(p.AtLeast-serving, 0)
}
