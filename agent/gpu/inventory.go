package gpu

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/fleetload/fleetload/shared/frame"
	"github.com/fleetload/fleetload/shared/snapshot"
)

var (
	noAnswer = health{snapshot.Stuck, "the driver has not answered; if this lasts, look for Xid errors in the kernel log, then reset the GPU or reboot"}
	vanished = health{snapshot.Lost, "the driver no longer lists it; if it was removed on purpose, restart the agent"}
)

// round is what came of asking every GPU once.
type round struct {
	answers  []*deviceReport
	timedOut bool   // Some GPUs did not answer.
	failure  health // Why none could be asked.
}

// complete is false while the number of devices is not yet known.
func (r round) complete(devices int) bool { return devices > 0 && len(r.answers) == devices }

func (r round) anyRead() bool {
	return slices.ContainsFunc(r.answers, func(a *deviceReport) bool { return a.Health.ok() })
}

// health names the round's gravest problem, whatever order the GPUs answered in.
func (r round) health() health {
	if !r.failure.ok() {
		return r.failure
	}
	if r.timedOut {
		return noAnswer
	}
	var first *deviceReport
	for _, a := range r.answers {
		if !a.Health.ok() && (first == nil || a.Index < first.Index) {
			first = a
		}
	}
	if first == nil {
		return health{}
	}
	return health{first.Health.State, fmt.Sprintf("GPU %d: %s", first.Index, first.Health.Detail)}
}

// of returns a GPU's fresh parts, or why there are none.
func (r round) of(uuid string) ([]part, health) {
	for _, a := range r.answers {
		if a.UUID == uuid {
			return a.Parts, a.Health
		}
	}
	if r.timedOut {
		return nil, noAnswer
	}
	return nil, cmp.Or(r.failure, vanished)
}

// inventory holds every GPU ever seen and its latest MIG instances, by the GPU's
// UUID. It holds no readings, so it cannot repeat one. It does hold their numbers
// and sizes, or whoever was given one by number would lose it while it is unread.
type inventory map[string][]snapshot.Item

var lasting = frame.Columns(snapshot.GPUIndex, snapshot.GPUMinor, snapshot.GPUFraction)

func (inv inventory) remember(report *deviceReport) {
	if !report.Health.ok() {
		return
	}
	var hardware []snapshot.Item
	for _, p := range report.Parts {
		if p.Key.Kind != snapshot.GPUProcess {
			p = p.clone()
			maps.DeleteFunc(p.Values, func(c frame.Column, _ int64) bool { return !lasting.Has(c) })
			hardware = append(hardware, p.item())
		}
	}
	inv[report.UUID] = hardware
}

// items returns what a round says of every known GPU, sorted by key.
func (inv inventory) items(r round) []snapshot.Item {
	var items []snapshot.Item
	for uuid, hardware := range inv {
		parts, h := r.of(uuid)
		for _, p := range parts {
			items = append(items, p.item())
		}
		if !h.ok() {
			for _, item := range hardware {
				item.State, item.Detail = h.State, h.Detail
				if h == vanished { // Its numbers may now be another's.
					item.Readings = frame.Readings{}
				}
				items = append(items, item)
			}
		}
	}
	slices.SortFunc(items, func(a, b snapshot.Item) int { return a.Compare(b.Key) })
	return slices.CompactFunc(items, func(a, b snapshot.Item) bool { return a.Key == b.Key })
}
