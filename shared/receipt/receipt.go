// Package receipt is how an agent learns what has become of its snapshots.
//
// Publishing a snapshot is not acknowledged. Instead the agent sends an
// Inquiry down the same stream, so the Receipt that answers it accounts for
// every snapshot sent before it. The agent sends again what was not received,
// and forgets only what is stored.
package receipt

import (
	"fmt"

	"github.com/fxamacker/cbor/v2"
)

// MaxRuns is the most runs that one inquiry may ask about. It is more than an
// agent in a crash loop starts between two flushes.
const MaxRuns = 256

// Inquiry asks for a Receipt.
type Inquiry struct {
	Run         uint64   `cbor:"1,keyasint"` // The run that asks, and so claims the node's name; 0 claims nothing.
	Nonce       uint64   `cbor:"2,keyasint"`
	About       []uint64 `cbor:"3,keyasint"`           // Runs whose snapshots the agent still holds.
	PreviousRun uint64   `cbor:"4,keyasint,omitempty"` // The last run in the same state folder and boot.
	Clock       int64    `cbor:"5,keyasint,omitempty"` // The node's own wall clock, in Unix milliseconds.
}

// Prompt is the nonce of a receipt that answers nothing, and tells the agent to inquire now.
const Prompt = 0

// Receipt answers an Inquiry.
type Receipt struct {
	Nonce uint64 `cbor:"1,keyasint"`
	// When the inquiry arrived and when it was answered, in Unix milliseconds.
	// From these the agent learns the aggregator's clock.
	Arrived  int64 `cbor:"2,keyasint"`
	Answered int64 `cbor:"3,keyasint"`
	// Refusal says why the agent should hold its snapshots back for now.
	Refusal string              `cbor:"4,keyasint,omitempty"`
	Runs    map[uint64]Progress `cbor:"5,keyasint,omitempty"`
}

// Progress says which sequence numbers of a run the aggregator has.
type Progress struct {
	Received Ranges `cbor:"1,keyasint,omitempty"` // Includes those stored. A crash can lose the rest.
	Stored   Ranges `cbor:"2,keyasint,omitempty"` // Synced to disk.
}

// Encode returns the message for an Inquiry or a Receipt.
func Encode[T Inquiry | Receipt](v T) []byte {
	msg, err := cbor.Marshal(v)
	if err != nil {
		panic(fmt.Sprintf("BUG: %T cannot be encoded: %v", v, err))
	}
	return msg
}

// DecodeInquiry reads and checks an inquiry.
func DecodeInquiry(msg []byte) (Inquiry, error) {
	var q Inquiry
	if err := cbor.Unmarshal(msg, &q); err != nil {
		return Inquiry{}, fmt.Errorf("not an inquiry: %w", err)
	}
	if len(q.About) > MaxRuns {
		return Inquiry{}, fmt.Errorf("the inquiry names %d runs, and the limit is %d", len(q.About), MaxRuns)
	}
	return q, nil
}

// Decode reads a receipt.
func Decode(msg []byte) (Receipt, error) {
	var r Receipt
	if err := cbor.Unmarshal(msg, &r); err != nil {
		return Receipt{}, fmt.Errorf("not a receipt: %w", err)
	}
	if r.Runs == nil {
		r.Runs = map[uint64]Progress{}
	}
	return r, nil
}
