package ledger

import (
	"slices"

	"github.com/fleetload/fleetload/aggregator/load"
	"github.com/fleetload/fleetload/shared/resource"
)

// joinGPUs credits each GPU's time to whoever held it.
func (j *Joiner) joinGPUs() {
	if len(j.hour.GPUs) == 0 {
		return
	}
	edges := j.edges()
	for e := 1; e < len(edges); e++ {
		steady := Span{edges[e-1], edges[e]}
		for d, grips := range j.hour.grips(j.site.Claims, steady) {
			device, rest := &j.hour.GPUs[d], steady
			for p := range device.Phases {
				phase := &device.Phases[p]
				if part := phase.Cut(rest); part.Len() > 0 {
					j.creditPhase(device, phase, part, grips)
					rest.From = part.To // Phases can overlap by a moment.
				}
			}
		}
	}
}

func (j *Joiner) creditPhase(device *Device, phase *Phase, steady Span, grips []Grip) {
	for p := range j.Pieces {
		if part := steady.Cut(j.Pieces[p].Span); part.Len() > 0 {
			(&slice{j, &j.Pieces[p], device, phase, part}).credit(grips)
		}
	}
}

// edges returns the period's ends, and each time between them at which records change.
func (j *Joiner) edges() []int64 {
	edges := []int64{j.period.From, j.period.To, j.site.Until}
	for _, c := range j.site.Claims {
		if c.Place.Resources.Standard[load.GPU] > 0 {
			edges = append(edges, c.From, c.To, c.Confirmed)
		}
	}
	for _, out := range j.site.Out {
		edges = append(edges, out.From, out.To)
	}
	edges = slices.DeleteFunc(edges, func(t int64) bool { return t < j.period.From || t > j.period.To })
	slices.Sort(edges)
	return slices.Compact(edges)
}

// slice is a part of one GPU's phase in which no record changes, within one piece.
type slice struct {
	*Joiner
	piece  *Piece
	device *Device
	phase  *Phase
	Span
}

func (s *slice) credit(grips []Grip) {
	var held int64
	for _, g := range grips {
		held += g.Held
		busy, alone := s.busyBy(g)
		if alone && g.Held == resource.Milli {
			busy = s.phase.Busy
		}
		// When a suspension began may be a guess, so what its own processes were seen to do still counts.
		if g.Is(Suspended) && (busy == 0 || !g.seen) {
			continue
		}
		u := s.piece.of(g.credited)
		s.use(u, busy)
		s.hold(u, g.Held, true)
		if s.wasted(g.Held) && !g.Is(Suspended) {
			s.addIdle(&Holder{*g.credited, g.ID, g.Job}, g.Held, g.Inferred)
		}
	}
	for _, user := range s.phase.Users {
		switch w := s.workloads[user.Workload]; {
		case w == nil:
		case len(w.claims) == 0:
			held += user.Held
			u := s.piece.of(&w.Account)
			u.Allocated.AddOne(load.GPU, user.Held, s.Len())
			s.use(u, user.Busy)
			s.hold(u, user.Held, len(grips) == 0)
			if len(grips) == 0 && s.wasted(user.Held) {
				s.addIdle(&w.Holder, user.Held, false)
			}
		case !slices.ContainsFunc(grips, func(g Grip) bool { return g.Claims(user.Workload) }):
			s.use(s.piece.of(w.nearest(s.Span).credited), user.Busy) // Of a GPU that it was not granted.
		}
	}
	if s.From < s.site.Until {
		s.reconcile(min(held, resource.Milli))
	}
}

// busyBy returns how busy a claim's own processes kept the GPU, and whether no other holder's were on it.
func (s *slice) busyBy(g Grip) (busy int64, alone bool) {
	alone = true
	for _, user := range s.phase.Users {
		if g.Claims(user.Workload) {
			busy += user.Busy
		} else if user.Workload != "" && g.seen {
			alone = false
		}
	}
	return busy, alone
}

func (s *slice) measured() bool { return s.phase.Activity == Idle || s.phase.Activity == Busy }

func (s *slice) use(u *Usage, busy int64) {
	if s.measured() {
		u.Used.AddOne(load.GPU, share(busy, s.Len(), s.phase.Len())/perMilli, 1)
	}
}

// hold counts a holder's part of the GPU. Only the one who answers for it gets its energy.
func (s *slice) hold(u *Usage, held int64, answers bool) {
	if s.measured() {
		u.Observed.AddOne(load.GPU, held, s.Len())
	}
	if answers && held > 0 {
		u.Energy += share(s.phase.Energy/1000, held*s.Len(), resource.Milli*s.phase.Len())
	}
}

// wasted reports whether a part of the GPU belongs in an idle stretch that is wanted.
func (s *slice) wasted(held int64) bool {
	return s.shortestIdle != NoIdle && held > 0 && s.phase.Activity == Idle && s.From < s.site.Until
}

func (s *slice) addIdle(holder *Holder, held int64, inferred bool) {
	s.Idle = append(s.Idle, Stretch{*holder, s.site.Node, s.device.UUID, s.device.Index, held, s.Span, inferred})
}

// reconcile puts the slice's time under exactly one heading of the fleet's, unless it was not measured.
func (s *slice) reconcile(held int64) {
	var t GPUTime
	whole, out := resource.Milli*s.Len(), slices.ContainsFunc(s.site.Out, s.Overlaps)
	switch s.phase.Activity {
	case Unmeasured:
		return
	case Lost:
		t.Unavailable = whole
	case Busy:
		if t.Busy = whole; held == 0 {
			t.Unallocated = whole
		}
	case Idle:
		t.HeldIdle = held * s.Len()
		if t.Free = whole - t.HeldIdle; out {
			t.Free, t.Unavailable = 0, t.Free
		}
	}
	if out {
		t.WhileOut = whole
	}
	s.piece.GPUs.Merge(t)
}
