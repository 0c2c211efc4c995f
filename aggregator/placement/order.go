package placement

import (
	"cmp"
	"math"
	"slices"

	"github.com/fleetload/fleetload/shared/resource"
)

// available reports whether a host can take a new member.
func (p *planner) available(h *Host) bool {
	return h.State == Open && !p.barred(h) && p.shape.fits(h) && p.homes[h.Name] == nil
}

// candidate is an available host, with what a new member would do to it.
type candidate struct {
	*Host
	round    int     // How many members its domain would have before it. Spares come after all others.
	stranded int64   // The rise in stranded GPU.
	gpuGap   int64   // The GPU left beside it. A small gap keeps whole devices and hosts for those who need them.
	cramped  bool    // It would take over half the host, and so could not double in place.
	skew     float64 // The rise in the variance of the held fractions of CPU, memory and disk.
}

func compareCandidates(a, b *candidate) int {
	return cmp.Or(
		cmp.Compare(a.stranded, b.stranded), cmp.Compare(a.gpuGap, b.gpuGap),
		falseFirst(a.cramped, b.cramped), cmp.Compare(a.skew, b.skew), cmp.Compare(a.Name, b.Name),
	)
}

// choose returns the best hosts for up to count new members, of which some replace members that are down.
func (p *planner) choose(count, replacements int) []*Host {
	if count <= 0 {
		return nil
	}
	candidates := make([]*candidate, 0, len(p.hosts))
	for i := range p.hosts {
		if h := &p.hosts[i]; p.available(h) {
			candidates = append(candidates, p.weigh(h))
		}
	}
	slices.SortFunc(candidates, compareCandidates)

	inDomain, spares := map[string]int{}, p.spares()
	for _, step := range p.Steps {
		inDomain[p.homes[step.Host].Domain]++
	}
	for _, c := range candidates {
		if spares[c.Name] {
			c.round = math.MaxInt
		} else if c.Domain != "" {
			c.round = inDomain[c.Domain]
			inDomain[c.Domain]++
		}
	}
	slices.SortStableFunc(candidates, func(a, b *candidate) int { return cmp.Compare(a.round, b.round) })

	var chosen []*Host
	for _, c := range candidates[:min(count, len(candidates))] {
		if spares[c.Name] {
			if replacements--; replacements < 0 {
				break
			}
		}
		chosen = append(chosen, c.Host)
	}
	return chosen
}

// spares returns the open hosts with the most free memory, then disk, then CPU.
func (p *planner) spares() map[string]bool {
	if p.Spares == 0 {
		return nil
	}
	var open []*Host
	for i := range p.hosts {
		if h := &p.hosts[i]; h.State == Open && !h.Taken && p.homes[h.Name] == nil {
			open = append(open, h)
		}
	}
	slices.SortFunc(open, func(a, b *Host) int {
		for _, name := range [...]resource.Name{resource.Memory, resource.Disk, resource.CPU} {
			if order := cmp.Compare(b.Free[name], a.Free[name]); order != 0 {
				return order
			}
		}
		return cmp.Compare(b.Name, a.Name)
	})
	spares := map[string]bool{}
	for _, h := range open[:min(p.Spares, len(open))] {
		spares[h.Name] = true
	}
	return spares
}

func (p *planner) weigh(h *Host) *candidate {
	c := &candidate{Host: h}
	var before, after leftover
	for _, name := range [...]resource.Name{resource.CPU, resource.Memory, resource.Disk} {
		if capacity := h.Capacity[name]; capacity > 0 {
			free, want := h.Free[name], p.Resources[name]
			before.add(name, float64(free)/float64(capacity))
			after.add(name, float64(free-want)/float64(capacity))
			c.cramped = c.cramped || want > capacity/2
		}
	}
	c.skew = after.variance() - before.variance()

	gpus, free := h.Capacity[resource.GPU], h.Free[resource.GPU]
	left := free - p.shape.gpus
	if p.Exclusive {
		c.stranded = left // Nobody else can have them.
	} else {
		c.stranded = after.strands(left, gpus) - before.strands(free, gpus)
	}
	c.gpuGap = left
	if i := tightest(h.PartGPUs, p.shape.gpus); i >= 0 && p.shape.gpus > 0 {
		c.gpuGap = h.PartGPUs[i] - p.shape.gpus - resource.Milli // Below zero, so ahead of any whole device.
	}
	return c
}

// leftover sums up the free fractions of a host's CPU, memory and disk.
type leftover struct {
	count, sum, squares float64
	spent               float64 // The larger of the held fractions of CPU and memory.
}

func (l *leftover) add(name resource.Name, free float64) {
	l.count, l.sum, l.squares = l.count+1, l.sum+free, l.squares+free*free
	if name != resource.Disk {
		l.spent = max(l.spent, 1-free)
	}
}

func (l *leftover) variance() float64 {
	count := max(l.count, 1)
	return l.squares/count - l.sum*l.sum/(count*count)
}

// strands returns how much free GPU has lost its even share of the host's CPU or memory.
func (l *leftover) strands(free, capacity int64) int64 {
	return max(free-int64(math.Round(max(1-l.spent, 0)*float64(capacity))), 0)
}
