package gpu

import (
	"maps"

	"github.com/fleetload/fleetload/shared/frame"
	"github.com/fleetload/fleetload/shared/snapshot"
)

// The agent and its child are one binary, so their protocol needs no version.
// Both directions carry a stream of JSON values. The agent sends the number of
// a round, counting from 1, and closes the stream to ask the child to exit.
// The child sends one driverReport, then a deviceReport per GPU and round.

// message is what the child sends. Exactly one field is set.
type message struct {
	Driver *driverReport `json:",omitempty"`
	Device *deviceReport `json:",omitempty"`
}

// driverReport says how NVML started. With no devices it is the last message.
type driverReport struct {
	Health  health
	Version string
	Devices int
}

// deviceReport is one GPU's answer. The report of round 0 comes unasked, so
// that a GPU which hangs in its first reading can still be named.
type deviceReport struct {
	Round  int
	Index  int
	UUID   string // Empty if the GPU could not be identified.
	Health health
	Parts  []part // The GPU, its MIG instances and its processes; none unless healthy.
}

// health is a state with its explanation. The zero value is healthy.
type health struct {
	State  snapshot.State
	Detail string
}

func (h health) ok() bool { return h.State == snapshot.OK }

// part is a snapshot.Item in a form that can be sent.
type part struct {
	Key    frame.Key
	Facts  snapshot.Facts
	Values values
}

func newPart(kind frame.Kind, id string, facts snapshot.Facts) part {
	return part{Key: frame.Key{Kind: kind, ID: id}, Facts: facts, Values: values{}}
}

func (p part) clone() part {
	p.Values = maps.Clone(p.Values)
	return p
}

func (p part) item() snapshot.Item {
	item := snapshot.Item{Key: p.Key, Facts: p.Facts}
	for column, value := range p.Values {
		item.Set(column, value)
	}
	return item
}

// values are a part's known readings.
type values map[frame.Column]int64

// implausible is beyond any real reading, and low enough for sums not to
// overflow. NVML's "not available" is -1 in an unsigned field, far above it.
const implausible = 1 << 53

// set records a reading from the driver, unless it is a sentinel or junk.
func (v values) set(column frame.Column, value uint64) {
	if value < implausible {
		v[column] = int64(value)
	}
}
