package accounts

import (
	"strings"

	"github.com/fleetload/fleetload/aggregator/ledger"
	"github.com/fleetload/fleetload/shared/record"
	"github.com/fleetload/fleetload/shared/resource"
)

// Reservation is a member of a placement. The work on its node that bears the
// placement's name runs inside it, so only what that work leaves is still reserved.
type Reservation struct {
	*OpenRun
	Work resource.Vector // What that work holds, which may be more than was reserved.
}

func (o *OpenRun) isReservation() bool {
	return o.State == record.Reserved && len(o.Nodes) == 1 && o.Labels[PlacementLabel] == o.Job
}

// filled returns the part of the reservation that is counted as allocated to its work.
func (r Reservation) filled() *ledger.Amounts {
	filled := resource.Vector{}
	for name, amount := range r.Resources {
		filled[name] = min(amount, r.Work[name])
	}
	return new(ledger.AmountsOf(filled))
}

// Work is something that holds resources on a host.
type Work struct {
	Held     *ledger.Amounts
	Workload string       // Its id, if no record claims it.
	Inside   *Reservation // Nil unless it bears a placement's name.
}

// Work yields all that counts against the host's capacity, except the reservations of placements.
func (h *Host) Work(yield func(Work) bool) {
	for i, run := range h.Runs {
		if run.State != record.Pending && !run.Opportunistic && !run.isReservation() &&
			!yield(Work{Held: &h.Claims[i].Place.Resources, Inside: h.reservationOf(run.Job, run.Name, run.Pipeline)}) {
			return
		}
	}
	for _, w := range h.Unclaimed {
		if !yield(Work{Held: new(w.Held()), Workload: w.Workload, Inside: h.reservationOf(w.Name)}) {
			return
		}
	}
}

func (h *Host) reservationOf(names ...string) *Reservation {
	for _, name := range names {
		for i := range h.Reservations {
			if strings.EqualFold(name, h.Reservations[i].Job) {
				return &h.Reservations[i]
			}
		}
	}
	return nil
}

// fillReservations puts work inside the host's reservations, once its runs and workloads are known.
func (h *Host) fillReservations() {
	for _, run := range h.Runs {
		if run.isReservation() {
			h.Reservations = append(h.Reservations, Reservation{run, resource.Vector{}})
		}
	}
	if len(h.Reservations) == 0 {
		return
	}
	for work := range h.Work {
		if work.Inside != nil {
			work.Inside.Work.Add(work.Held.Vector())
		}
	}
	for _, r := range h.Reservations {
		h.Tally.Reserved.Add(r.filled(), -1)
	}
}
