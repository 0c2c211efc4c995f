package ledger

import (
	"slices"
	"sort"
	"strconv"
	"strings"
	"time"

	"github.com/fleetload/fleetload/aggregator/load"
	"github.com/fleetload/fleetload/shared/frame"
	"github.com/fleetload/fleetload/shared/resource"
	"github.com/fleetload/fleetload/shared/snapshot"
)

// Device is one GPU over an hour.
type Device struct {
	UUID, Model  string
	Index, Minor int64   // Or Unknown.
	Phases       []Phase // Oldest first.
}

// Activity is what a GPU was doing. Its values are stored.
type Activity uint8

// The activities.
const (
	Unmeasured Activity = iota
	Idle
	Busy
	Lost
)

// Phase is a time, within a quarter of an hour, in which neither a GPU's activity nor its users changed.
type Phase struct {
	Span
	Activity Activity
	Busy     int64 // Millionths × milliseconds.
	Energy   int64 // Microjoules.
	Users    []User
}

// User is a workload with a process on a GPU, or one that was assigned it.
type User struct {
	Workload string // Empty for processes in no known workload.
	Held     int64  // Thousandths of the device.
	Busy     int64  // Millionths × milliseconds.
}

// Snapshots follow one another to within this, though their times come from two clocks.
const jitter = 2000

// seam is the gap that a phase may bridge. It is too short for a snapshot, which could come late and differ.
const seam = int64(snapshot.MinInterval / time.Millisecond / 2)

func (h *Hour) observeGPUs(s, before *snapshot.Snapshot, seen Span) {
	var buffer [4]User
	// Shares are sorted by an id that starts with the GPU's, so each device's are together and in the devices' order.
	next, _ := s.Index(frame.Key{Kind: snapshot.GPUShare})
	for i, r := range s.OfKind(snapshot.GPU) {
		like := Device{UUID: s.Parts[i].ID, Model: s.Facts[i].Model, Index: known(r, snapshot.GPUIndex), Minor: known(r, snapshot.GPUMinor)}
		busy, measured := r.Get(snapshot.GPUBusy)
		p := Phase{Span: seen, Busy: min(busy, snapshot.Whole) * seen.Len(), Energy: min(milliwatts(s, before, i), maxLevel) * seen.Len(), Users: buffer[:0]}
		switch {
		case s.Facts[i].State == snapshot.Lost:
			p.Activity = Lost
		case busy >= load.BusyThreshold:
			p.Activity = Busy
		case measured:
			p.Activity = Idle
		}
		for ; next < len(s.Parts) && s.Parts[next].Kind == snapshot.GPUShare; next++ {
			uuid, workload := snapshot.SplitGPUID(s.Parts[next].ID)
			if uuid > like.UUID {
				break
			} else if uuid == like.UUID {
				held, _ := s.At(next).Get(snapshot.ShareHeld)
				busy, _ := s.At(next).Get(snapshot.ShareBusy)
				p.Users = append(p.Users, User{workload, min(held, snapshot.Whole) / perMilli, min(busy, snapshot.Whole) * seen.Len()})
			}
		}
		h.device(&like).add(p)
	}
}

// milliwatts returns a GPU's mean power by its energy counter, or else its power at the moment of the snapshot.
func milliwatts(s, before *snapshot.Snapshot, i int) int64 {
	if before != nil && s.Time > before.Time {
		was, is := known(before.Find(s.Parts[i].Key), snapshot.GPUEnergyMillijoules), known(s.At(i), snapshot.GPUEnergyMillijoules)
		if was != Unknown && is >= was {
			return min(is-was, maxLevel) * 1000 / (s.Time - before.Time)
		}
	}
	power, _ := s.At(i).Get(snapshot.GPUPowerMilliwatts)
	return power
}

func known(r frame.Readings, c frame.Column) int64 {
	if v, ok := r.Get(c); ok {
		return v
	}
	return Unknown
}

// device returns the hour's own device that is like another, adding it with no phases if it is new.
func (h *Hour) device(like *Device) *Device {
	i := sort.Search(len(h.GPUs), func(i int) bool { return h.GPUs[i].UUID >= like.UUID })
	if i == len(h.GPUs) || h.GPUs[i].UUID != like.UUID {
		h.GPUs = slices.Insert(h.GPUs, i, Device{UUID: like.UUID, Index: Unknown, Minor: Unknown})
	}
	own := &h.GPUs[i]
	own.Model, own.Index, own.Minor = max(own.Model, like.Model), max(own.Index, like.Index), max(own.Minor, like.Minor)
	return own
}

// add puts a phase in its place, joined to those beside it if they are alike. It keeps nothing of p.Users.
func (d *Device) add(p Phase) {
	i := len(d.Phases)
	for i > 0 && d.Phases[i-1].From > p.From {
		i--
	}
	if i == 0 || !d.Phases[i-1].absorb(&p) {
		own := Phase{p.Span, p.Activity, p.Busy, p.Energy, append([]User(nil), p.Users...)}
		d.Phases, i = slices.Insert(d.Phases, i, own), i+1
	}
	if i < len(d.Phases) && d.Phases[i-1].absorb(&d.Phases[i]) {
		d.Phases = slices.Delete(d.Phases, i, i+1)
	}
}

func (p *Phase) absorb(next *Phase) bool {
	if next.From > p.To+seam || next.From/QuarterMillis != p.From/QuarterMillis || next.Activity != p.Activity ||
		!slices.EqualFunc(p.Users, next.Users, func(a, b User) bool { return a.Workload == b.Workload && a.Held == b.Held }) {
		return false
	}
	p.To, p.Busy, p.Energy = max(p.To, next.To), p.Busy+next.Busy, resource.Sum(p.Energy, next.Energy)
	for i := range p.Users {
		p.Users[i].Busy += next.Users[i].Busy
	}
	return true
}

// Named reports whether a record means this device: by its UUID, its index or its device file.
func (d *Device) Named(name string) bool {
	number := d.Index
	if minor, isFile := strings.CutPrefix(name, "/dev/nvidia"); isFile {
		name, number = minor, d.Minor
	}
	return strings.EqualFold(name, d.UUID) || number != Unknown && name == strconv.FormatInt(number, 10)
}
