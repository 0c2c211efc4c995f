// Package snapshot is what an agent measures on its node, and its encoding.
//
// Every snapshot stands alone: it can be decoded and stored without any other.
// It does not name its node, because the subject it travels on does, and the
// broker checks that subject against the sender's token.
package snapshot

import (
	"slices"
	"time"

	"github.com/fleetload/fleetload/shared/frame"
)

// Limits on a snapshot. Decode refuses one that exceeds them.
const (
	MaxBytes    = 1<<20 - 4<<10 // Leaves room for headers in a default NATS message.
	MaxParts    = 4096
	MaxIDBytes  = 512
	MaxLabels   = 64 // Of the node, or of one part.
	MaxGroups   = 64
	MaxTagBytes = 4 << 10 // See Facts.TagBytes.
	MinInterval = 100 * time.Millisecond
	MaxInterval = 5 * time.Minute
)

// EarliestTime is the year 2000 in Unix milliseconds. A clock that says less was never set.
const EarliestTime = 946_684_800_000

// Header identifies a snapshot among those of its node.
type Header struct {
	Run  uint64 // Random, and new each time the agent starts. Never 0.
	Seq  uint64 // Counts from 1 within the run.
	Time int64  // Unix milliseconds, by the aggregator's clock as far as the agent knows it.
}

// Agent describes the run that took a snapshot.
type Agent struct {
	Interval    time.Duration     `cbor:"1,keyasint"`
	PreviousRun uint64            `cbor:"2,keyasint,omitempty"` // The last run in the same state folder and boot.
	Version     string            `cbor:"3,keyasint,omitempty"`
	Labels      map[string]string `cbor:"4,keyasint,omitempty"`
	Simulated   bool              `cbor:"5,keyasint,omitempty"`
}

// Inventory is the part of a snapshot that seldom changes. It is immutable,
// and consecutive decoded snapshots share it.
type Inventory struct {
	Agent
	Facts []Facts // One for each of the frame's parts.

	encoded []byte // Set by Decode, to recognise the same inventory again.
}

// Snapshot is what one node measured at one moment.
type Snapshot struct {
	Header
	*Inventory
	frame.Frame
}

// New assembles a snapshot, sorting items in place. Of items with one key, the first is kept.
func New(h Header, agent Agent, items []Item) *Snapshot {
	slices.SortStableFunc(items, func(a, b Item) int { return a.Compare(b.Key) })
	items = slices.CompactFunc(items, func(a, b Item) bool { return a.Key == b.Key })

	s := &Snapshot{Header: h, Inventory: &Inventory{Agent: agent, Facts: make([]Facts, len(items))}}
	s.Parts = make([]frame.Part, 0, len(items))
	for i := range items {
		s.Append(items[i].Key, items[i].Readings)
		s.Facts[i] = items[i].Facts
	}
	return s
}

// Item returns the i'th part with its facts and readings.
func (s *Snapshot) Item(i int) Item {
	return Item{Key: s.Parts[i].Key, Facts: s.Facts[i], Readings: s.At(i)}
}

// Items returns the parts of one kind, in order of id.
func (s *Snapshot) Items(kind frame.Kind) []Item {
	var items []Item
	for i := range s.OfKind(kind) {
		items = append(items, s.Item(i))
	}
	return items
}

// Collector returns how one collector fared, and whether it reported at all.
func (s *Snapshot) Collector(id string) (Facts, bool) {
	i, ok := s.Index(frame.Key{Kind: Collector, ID: id})
	if !ok {
		return Facts{}, false
	}
	return s.Facts[i], true
}

// ListsAllWorkloads reports whether a workload that the snapshot lacks is known not to be running.
func (s *Snapshot) ListsAllWorkloads() bool {
	collector, reported := s.Collector(WorkloadCollector)
	return reported && collector.State == OK
}
