package cluster

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/fxamacker/cbor/v2"

	"github.com/fleetload/fleetload/aggregator/accounts"
	"github.com/fleetload/fleetload/aggregator/auth"
	"github.com/fleetload/fleetload/aggregator/store"
	"github.com/fleetload/fleetload/aggregator/wire"
)

// kind says how to read an entry's body. A body in a new format needs a new kind.
type kind uint8

const (
	takeover     kind = 1 // It has no body.
	ledgerChange kind = 2
	tokenEdit    kind = 3
)

// entry is one step of the journal. Applying the last one again changes nothing.
type entry struct {
	id, after uint64 // Its own, and that of the one before it.
	kind      kind
	body      string
}

func formatEntry(c *wire.Codec, e *entry) {
	wire.Uint(c, &e.id)
	wire.Uint(c, &e.after)
	wire.Uint(c, &e.kind)
	wire.String(c, &e.body)
}

// An entry may be larger than a message, so it travels in pieces. Each starts with a byte of these flags.
const (
	firstPiece = 1 << iota
	lastPiece
)

func (e entry) pieces(size int) (pieces [][]byte) {
	for data := range slices.Chunk(wire.Append(nil, &e, formatEntry), size-1) {
		pieces = append(pieces, append([]byte{0}, data...))
	}
	pieces[0][0] |= firstPiece
	pieces[len(pieces)-1][0] |= lastPiece
	return pieces
}

// assemble adds a message to the pieces before it, and returns the entry if that is now whole.
// It passes over one whose writer was cut off, and anything else that is no entry.
func assemble(sofar, msg []byte) (partial []byte, whole *entry) {
	if len(msg) == 0 || msg[0]&firstPiece == 0 && sofar == nil {
		return nil, nil
	}
	if msg[0]&firstPiece != 0 {
		sofar = []byte{}
	}
	if sofar = append(sofar, msg[1:]...); msg[0]&lastPiece == 0 {
		return sofar, nil
	}
	if whole = new(entry); wire.Decode(string(sofar), whole, formatEntry) != nil {
		return nil, nil
	}
	return nil, whole
}

// outcome is what an entry did. Every aggregator refuses the same ones.
type outcome struct {
	result  accounts.Result
	refusal error
}

// apply fails only if the entry must be tried again.
func (m *Member) apply(ctx context.Context, e *entry) (out outcome, err error) {
	var change accounts.Change
	var edit auth.Edit
	switch {
	case e.kind == takeover:
		return out, nil
	case e.kind == tokenEdit && cbor.Unmarshal([]byte(e.body), &edit) == nil:
		return out, m.Tokens.Apply(edit)
	case e.kind == ledgerChange && wire.Decode(e.body, &change, accounts.FormatChange) == nil:
		out.result, err = m.Accounts.Apply(ctx, &change)
		if errors.Is(err, accounts.ErrLimit) || errors.Is(err, store.ErrTooLarge) { // Trying again would stop the journal for good.
			return outcome{refusal: err}, nil
		}
		return out, err
	default:
		return out, m.fail(fmt.Errorf("the journal has an entry of kind %d that this version cannot read: upgrade this aggregator", e.kind))
	}
}

// Apply implements accounts.Journal.
func (m *Member) Apply(ctx context.Context, change *accounts.Change) (accounts.Result, error) {
	if err := m.store().Room(); err != nil {
		return accounts.Result{}, err
	}
	return m.journal.append(ctx, ledgerChange, wire.Append(nil, change, accounts.FormatChange))
}

// EditTokens makes an edit on every aggregator, and returns once it is in force here.
func (m *Member) EditTokens(edit auth.Edit) error {
	body, err := cbor.Marshal(edit)
	if err == nil {
		_, err = m.journal.append(context.Background(), tokenEdit, body)
	}
	return err
}
