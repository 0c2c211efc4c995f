package estimate

import (
	"strconv"
	"strings"
	"time"

	"github.com/fleetload/fleetload/shared/resource"
)

// Reservation is the body of a request to YARN's reservation/submit, but for
// the "reservation-id" that the resource manager hands out.
type Reservation struct {
	Queue      string                `json:"queue"`
	Definition ReservationDefinition `json:"reservation-definition"`
}

// ReservationDefinition has its times in Unix milliseconds.
type ReservationDefinition struct {
	Name       string            `json:"reservation-name"`
	Arrival    int64             `json:"arrival"`
	Deadline   int64             `json:"deadline"`
	Recurrence string            `json:"recurrence-expression,omitempty"` // The period, in milliseconds.
	Requests   ReservationStages `json:"reservation-requests"`
}

// ReservationStages are a reservation's stages, in order.
type ReservationStages struct {
	Interpreter int     `json:"reservation-request-interpreter"`
	Stages      []Stage `json:"reservation-request"`
}

// YARN's numbers for R_ORDER and R_ORDER_NO_GAP.
const (
	inOrder           = 2
	inOrderWithoutGap = 3
)

// Stage is a number of containers for some milliseconds.
type Stage struct {
	Duration       int64      `json:"duration"`
	Containers     int64      `json:"num-containers"`
	MinConcurrency int64      `json:"min-concurrency"`
	Capability     Capability `json:"capability"`
}

// Capability is the size of a stage's containers.
type Capability struct {
	MemoryMiB int64 `json:"memory"`
	Cores     int64 `json:"vCores"`
}

// reservationNotice is the least time between making a reservation and its start.
const reservationNotice = 5 * time.Minute

// Reservation books a plan for the pipeline's next turn, or for soon if it has
// no period. It is nil if the plan reserves no CPU or memory.
func (p *Pipeline) Reservation(plan *Plan, now time.Time) *Reservation {
	start := now.Add(reservationNotice).Truncate(time.Minute).Add(time.Minute)
	schedule, periodic := p.Schedule()
	if periodic {
		start = schedule.Next(now.Add(reservationNotice)).Truncate(time.Second)
	}
	d := ReservationDefinition{Name: p.Name, Requests: ReservationStages{Interpreter: inOrderWithoutGap}}
	for _, step := range plan.Steps(start) {
		if step.Amounts[resource.CPU] == 0 && step.Amounts[resource.Memory] == 0 {
			continue
		}
		if from := step.From.UnixMilli(); d.Arrival == 0 {
			d.Arrival = from
		} else if from > d.Deadline {
			d.Requests.Interpreter = inOrder
		}
		d.Requests.Stages, d.Deadline = append(d.Requests.Stages, plan.stage(step)), step.To.UnixMilli()
	}
	if len(d.Requests.Stages) == 0 {
		return nil
	}
	// YARN takes only periods that divide its longest, a day by default, and that the reservation fits in.
	if period := schedule.Period.Milliseconds(); periodic && day%schedule.Period == 0 && d.Deadline-d.Arrival < period {
		d.Recurrence = strconv.FormatInt(period, 10)
	}
	return &Reservation{Queue: p.Queue[strings.LastIndex(p.Queue, ".")+1:], Definition: d}
}

// stage shares a step's memory among its containers of CPU.
func (p *Plan) stage(step Step) Stage {
	cores := divideUp(p.Container[resource.CPU], resource.Milli)
	containers := max(divideUp(step.Amounts[resource.CPU], cores*resource.Milli), 1)
	each := p.Container[resource.Memory]
	if memory, planned := step.Amounts[resource.Memory]; planned {
		each = divideUp(memory, containers)
	}
	return Stage{step.To.Sub(step.From).Milliseconds(), containers, 1, Capability{max(divideUp(each, mib), 1), cores}}
}
