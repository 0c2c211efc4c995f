package snapshot

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"math"

	"github.com/fxamacker/cbor/v2"

	"github.com/fleetload/fleetload/shared/frame"
)

// A message is:
//
//	version    1 byte
//	run        8 bytes, big-endian, as are the next two
//	seq        8 bytes
//	time       8 bytes
//	inventory  a uvarint length, then CBOR
//	values     a uvarint for each column of each part
//
// Keeping the text apart from the numbers lets the aggregator skip it with one
// comparison while it is unchanged.
const (
	version     = 1
	timeOffset  = 1 + 8 + 8
	headerBytes = timeOffset + 8
)

// ErrNewerFormat marks a message that a later release could read.
var ErrNewerFormat = errors.New("snapshot is in a newer format: upgrade the aggregator")

type wireInventory struct {
	Agent Agent      `cbor:"1,keyasint"`
	Parts []wirePart `cbor:"2,keyasint"`
}

type wirePart struct {
	_       struct{} `cbor:",toarray"`
	Kind    frame.Kind
	ID      string
	Columns frame.ColumnSet
	Facts   Facts
}

// The options are constant and valid, so neither call can fail.
var (
	encMode, _ = cbor.CoreDetEncOptions().EncMode()
	decMode, _ = cbor.DecOptions{
		MaxArrayElements: MaxParts,
		MaxMapPairs:      MaxLabels,
		UTF8:             cbor.UTF8DecodeInvalid, // A mount point can be any bytes.
	}.DecMode()
)

// Encode returns the snapshot's message.
func (s *Snapshot) Encode() ([]byte, error) {
	wire := wireInventory{Agent: s.Agent, Parts: make([]wirePart, len(s.Parts))}
	for i, p := range s.Parts {
		wire.Parts[i] = wirePart{Kind: p.Kind, ID: p.ID, Columns: p.Columns, Facts: s.Facts[i]}
	}
	inventory, err := encMode.Marshal(&wire)
	if err != nil {
		return nil, fmt.Errorf("encode inventory: %w", err)
	}

	msg := make([]byte, 0, headerBytes+len(inventory)+6*len(s.Values))
	msg = append(msg, version)
	msg = binary.BigEndian.AppendUint64(msg, s.Run)
	msg = binary.BigEndian.AppendUint64(msg, s.Seq)
	msg = binary.BigEndian.AppendUint64(msg, uint64(s.Time))
	msg = binary.AppendUvarint(msg, uint64(len(inventory)))
	msg = append(msg, inventory...)
	for _, v := range s.Values {
		msg = binary.AppendUvarint(msg, uint64(v))
	}
	return msg, CheckSize(msg)
}

// Restamp changes the time in a message whose header is valid.
func Restamp(msg []byte, unixMilli int64) {
	binary.BigEndian.PutUint64(msg[timeOffset:], uint64(unixMilli))
}

// DecodeHeader reads only the start of a message.
func DecodeHeader(msg []byte) (Header, error) {
	if len(msg) < headerBytes {
		return Header{}, fmt.Errorf("%d bytes are too few for a snapshot", len(msg))
	}
	switch v := msg[0]; {
	case v > version && v < ' ': // Printable bytes are stray text, not a future version.
		return Header{}, ErrNewerFormat
	case v != version:
		return Header{}, fmt.Errorf("not a snapshot: it starts with byte %#02x", v)
	}
	h := Header{
		Run:  binary.BigEndian.Uint64(msg[1:]),
		Seq:  binary.BigEndian.Uint64(msg[9:]),
		Time: int64(binary.BigEndian.Uint64(msg[timeOffset:])),
	}
	if h.Run == 0 || h.Seq == 0 || h.Seq > math.MaxInt64 {
		return Header{}, fmt.Errorf("run %x with sequence number %d is not valid", h.Run, h.Seq)
	}
	return h, nil
}

// Decode reads and checks a message. The result does not alias msg, and shares
// the inventory and parts of like, which may be nil, if they are unchanged.
func Decode(msg []byte, like *Snapshot) (*Snapshot, error) {
	h, err := DecodeHeader(msg)
	if err != nil {
		return nil, err
	}
	if err := CheckSize(msg); err != nil {
		return nil, err
	}
	size, n := binary.Uvarint(msg[headerBytes:])
	if n <= 0 || size == 0 || size > uint64(len(msg)-headerBytes-n) {
		return nil, errors.New("the inventory is cut short")
	}
	inventory, values := msg[headerBytes+n:][:size], msg[headerBytes+n:][size:]

	s := &Snapshot{Header: h}
	if like != nil && bytes.Equal(like.encoded, inventory) {
		s.Inventory, s.Parts = like.Inventory, like.Parts
	} else if s.Inventory, s.Parts, err = decodeInventory(inventory); err != nil {
		return nil, fmt.Errorf("inventory: %w", err)
	}
	last := s.Parts[len(s.Parts)-1]
	if s.Values, err = decodeValues(values, last.Offset+last.Columns.Len()); err != nil {
		return nil, err
	}
	return s, nil
}

// CheckSize returns an error if a message is too large.
func CheckSize(msg []byte) error {
	if len(msg) > MaxBytes {
		return fmt.Errorf("the snapshot has %d bytes, and the limit is %d", len(msg), MaxBytes)
	}
	return nil
}

func decodeInventory(data []byte) (*Inventory, []frame.Part, error) {
	var wire wireInventory
	if err := decMode.Unmarshal(data, &wire); err != nil {
		return nil, nil, err
	}
	if d := wire.Agent.Interval; d < MinInterval || d > MaxInterval {
		return nil, nil, fmt.Errorf("interval %s is not between %s and %s", d, MinInterval, MaxInterval)
	}
	if len(wire.Parts) == 0 {
		return nil, nil, errors.New("it has no parts")
	}

	inventory := &Inventory{Agent: wire.Agent, Facts: make([]Facts, len(wire.Parts)), encoded: bytes.Clone(data)}
	parts := make([]frame.Part, len(wire.Parts))
	offset := 0
	for i, p := range wire.Parts {
		key := frame.Key{Kind: p.Kind, ID: p.ID}
		if len(p.ID) > MaxIDBytes {
			return nil, nil, fmt.Errorf("part %d has an id of %d bytes, and the limit is %d", i, len(p.ID), MaxIDBytes)
		}
		if f := &p.Facts; len(f.Groups) > MaxGroups || f.TagBytes() > MaxTagBytes {
			return nil, nil, fmt.Errorf("part %d has %d groups and %d bytes of name, groups and labels, and the limits are %d and %d",
				i, len(f.Groups), f.TagBytes(), MaxGroups, MaxTagBytes)
		}
		if i > 0 && parts[i-1].Compare(key) >= 0 {
			return nil, nil, fmt.Errorf("part %d is repeated or out of order", i)
		}
		parts[i] = frame.Part{Key: key, Columns: p.Columns, Offset: offset}
		inventory.Facts[i] = p.Facts
		offset += p.Columns.Len()
	}
	return inventory, parts, nil
}

func decodeValues(data []byte, count int) ([]int64, error) {
	if count > len(data) {
		return nil, fmt.Errorf("%d bytes cannot hold %d values", len(data), count)
	}
	values := make([]int64, count)
	for i := range values {
		v, n := binary.Uvarint(data)
		if n <= 0 || v > math.MaxInt64 {
			return nil, fmt.Errorf("value %d of %d is cut short or negative", i+1, count)
		}
		values[i], data = int64(v), data[n:]
	}
	if len(data) > 0 {
		return nil, fmt.Errorf("%d bytes follow the last value", len(data))
	}
	return values, nil
}
