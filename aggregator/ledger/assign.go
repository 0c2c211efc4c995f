package ledger

import (
	"cmp"
	"slices"

	"github.com/fleetload/fleetload/aggregator/load"
	"github.com/fleetload/fleetload/shared/resource"
	"github.com/fleetload/fleetload/shared/snapshot"
)

// Grip is a claim's hold on one GPU.
type Grip struct {
	*Claim
	Held     int64 // Thousandths of the device.
	Inferred bool  // Nothing says which GPU the claim has, and this one was left.
	seen     bool  // Its workload is on the node, so its processes would have been seen.
}

// grips returns, for each of the hour's GPUs, the claims that held it throughout
// a span. A claim has the devices that its workload is seen on, then those that
// its record names, and then as many of the rest as it was granted.
func (h *Hour) grips(claims []Claim, span Span) [][]Grip {
	a := assignment{grips: make([][]Grip, len(h.GPUs)), taken: make([]int64, len(h.GPUs))}
	for i := range claims {
		c := &claims[i]
		need := c.Place.Resources.Standard[load.GPU]
		if need == 0 || !c.Has(span.From) {
			continue
		}
		if seen := slices.ContainsFunc(h.Lives, func(l Life) bool { return c.Claims(l.Workload) }); seen || span.From < c.Confirmed {
			a.wants = append(a.wants, Grip{Claim: c, Held: need, seen: seen})
		}
	}
	if len(a.wants) == 0 {
		return a.grips
	}

	users := make([][]string, len(h.GPUs))
	for d := range h.GPUs {
		users[d] = h.GPUs[d].users(span)
	}
	a.give(false, func(want *Grip, d int) bool { return slices.ContainsFunc(users[d], want.Claims) })
	a.give(false, func(want *Grip, d int) bool { return slices.ContainsFunc(want.Place.Devices, h.GPUs[d].Named) })
	// Processes that cannot be told from a claim's own get it the benefit of the doubt.
	a.give(true, func(want *Grip, d int) bool { return len(users[d]) > 0 && !want.seen || slices.Contains(users[d], "") })
	a.give(true, func(_ *Grip, d int) bool { return len(users[d]) == 0 })
	a.give(true, func(*Grip, int) bool { return true })
	for _, grips := range a.grips {
		slices.SortFunc(grips, func(x, y Grip) int { return cmp.Compare(x.ID, y.ID) })
	}
	return a.grips
}

// Holding is who has a GPU at one moment, and what it is doing.
type Holding struct {
	Activity Activity
	Holders  []Holds
}

// Holds is one of a GPU's holders.
type Holds struct {
	Holder
	Inferred bool // See Grip.
}

// Holdings returns the holding of each GPU in a snapshot, given the claims on its node and the workloads that none claims.
func Holdings(s *snapshot.Snapshot, claims []Claim, unclaimed []*Workload) []Holding {
	var h Hour
	moment := Span{s.Time, s.Time + 1}
	if h.observeGPUs(s, nil, moment); len(h.GPUs) == 0 {
		return nil
	}
	for i := range s.OfKind(snapshot.Workload) {
		if len(claims) > 0 {
			h.Lives = append(h.Lives, Life{Instance: Instance{Workload: s.Parts[i].ID}})
		}
	}
	holdings := make([]Holding, len(h.GPUs))
	for d, grips := range h.grips(claims, moment) {
		phase := &h.GPUs[d].Phases[0]
		holdings[d].Activity = phase.Activity
		for _, g := range grips {
			holdings[d].Holders = append(holdings[d].Holders, Holds{Holder{*g.Account, g.ID, g.Job}, g.Inferred})
		}
		for _, w := range unclaimed {
			if slices.ContainsFunc(phase.Users, func(u User) bool { return u.Workload == w.Workload }) {
				_, job := snapshot.SplitWorkloadID(w.Workload)
				holdings[d].Holders = append(holdings[d].Holders, Holds{Holder: Holder{Account{Owner: w.Owner()}, w.Workload, job}})
			}
		}
	}
	return holdings
}

// users returns the workloads that were on the device during a span. Work with no known process counts as the empty one.
func (d *Device) users(span Span) (workloads []string) {
	for i := range d.Phases {
		p := &d.Phases[i]
		if !p.Overlaps(span) {
			continue
		}
		users := p.Users
		if len(users) == 0 && p.Activity == Busy {
			users = []User{{}}
		}
		for _, u := range users {
			if !slices.Contains(workloads, u.Workload) {
				workloads = append(workloads, u.Workload)
			}
		}
	}
	return workloads
}

type assignment struct {
	wants []Grip // Held is what each still needs.
	grips [][]Grip
	taken []int64
}

// give hands each claim what it still needs from the devices that suit it.
func (a *assignment) give(inferred bool, suits func(want *Grip, device int) bool) {
	for w := range a.wants {
		want := &a.wants[w]
		var devices []int
		for d := 0; d < len(a.taken) && want.Held > 0; d++ {
			has := slices.ContainsFunc(a.grips[d], func(g Grip) bool { return g.Claim == want.Claim })
			if a.taken[d] < resource.Milli && !has && suits(want, d) {
				devices = append(devices, d)
			}
		}
		for i, d := range devices {
			grip := *want
			if grip.Inferred = inferred; !inferred && want.Held%resource.Milli != 0 {
				grip.Held /= int64(len(devices) - i) // Slices of several devices.
			}
			if grip.Held = min(grip.Held, resource.Milli-a.taken[d]); grip.Held > 0 {
				a.grips[d], a.taken[d], want.Held = append(a.grips[d], grip), a.taken[d]+grip.Held, want.Held-grip.Held
			}
		}
	}
}
