package workload

// tally is a counter made of several cgroups' counters, some added and some
// subtracted. It accumulates their growth, so that it neither jumps nor falls
// when one of them comes or goes.
type tally struct {
	terms []term
	sum   int64
	count int64 // The highest sum. The terms are not read at one instant, so sum can dip.
	known bool  // Whether the last update could read any added cgroup.
}

type term struct {
	cgroup *cgroup
	sign   int64
	last   int64
}

// follow sets the cgroups to count from now on.
func (t *tally) follow(added, subtracted []*cgroup) {
	last := make(map[*cgroup]int64, len(t.terms))
	for _, term := range t.terms {
		last[term.cgroup] = term.last
	}
	t.terms = t.terms[:0]
	for _, g := range added {
		t.terms = append(t.terms, term{g, +1, last[g]})
	}
	for _, g := range subtracted {
		t.terms = append(t.terms, term{g, -1, last[g]})
	}
}

// update adds the growth since the last update.
func (t *tally) update(f *files, counter gauge) {
	t.known = false
	for i := range t.terms {
		term := &t.terms[i]
		n, ok := counter(f, term.cgroup)
		if !ok {
			continue
		}
		if n < term.last { // v1 lets anyone with write access reset a counter.
			term.last = 0
		}
		t.sum += term.sign * (n - term.last)
		term.last = n
		t.known = t.known || term.sign > 0
	}
	t.count = max(t.count, t.sum)
}
