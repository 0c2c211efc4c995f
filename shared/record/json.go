package record

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"
)

// MaxJSONBytes is the most JSON that one record may take.
const MaxJSONBytes = 4 << 20

// MarshalJSON writes an array of the records. Polls come last, since they vouch for the rest.
func (b Batch) MarshalJSON() ([]byte, error) {
	type kind struct {
		Kind string `json:"kind"`
	}
	records := make([]any, 0, b.Len())
	for i := range b.Queues {
		records = append(records, struct {
			kind
			*Queue
		}{kind{"queue"}, &b.Queues[i]})
	}
	for i := range b.Nodes {
		records = append(records, struct {
			kind
			*Node
		}{kind{"node"}, &b.Nodes[i]})
	}
	for i := range b.Allocations {
		records = append(records, &b.Allocations[i])
	}
	for i := range b.Polls {
		records = append(records, struct {
			kind
			*Poll
		}{kind{"poll"}, &b.Polls[i]})
	}
	return json.Marshal(records)
}

// UnmarshalJSON reads and normalises one record or an array of them.
func (b *Batch) UnmarshalJSON(data []byte) error {
	*b = Batch{}
	if !bytes.HasPrefix(bytes.TrimSpace(data), []byte("[")) {
		return b.AddJSON(data)
	}
	if !json.Valid(data) {
		return json.Unmarshal(data, new(any)) // It says why before it builds anything.
	}
	// One at a time, since a list of them all can take many times their size.
	decoder := json.NewDecoder(bytes.NewReader(data))
	_, _ = decoder.Token() // The bracket.
	var one json.RawMessage
	for n := 1; decoder.More(); n++ {
		err := decoder.Decode(&one)
		if err == nil {
			err = b.AddJSON(one)
		}
		if err != nil {
			return fmt.Errorf("record %d: %w", n, err)
		}
	}
	return nil
}

// AddJSON reads one record, normalises it and adds it to the batch. Keys that it does not know are ignored.
func (b *Batch) AddJSON(data []byte) error {
	if len(data) > MaxJSONBytes {
		return fmt.Errorf("the record is longer than the limit of %d MiB", MaxJSONBytes>>20)
	}
	var one struct {
		Kind string `json:"kind"`
		Allocation
		ID   identifier `json:"id"`
		Job  identifier `json:"job"`
		User identifier `json:"user"`
	}
	err := json.Unmarshal(data, &one)
	one.Allocation.ID, one.Allocation.Job, one.Allocation.User = string(one.ID), string(one.Job), string(one.User)
	switch strings.ToLower(strings.TrimSpace(one.Kind)) {
	case "", "allocation":
		if err = cmp.Or(explain(err), one.Normalize()); err == nil {
			b.Allocations = append(b.Allocations, one.Allocation)
		}
		return err
	case "queue":
		return add(&b.Queues, data)
	case "node":
		return add(&b.Nodes, data)
	case "poll":
		return add(&b.Polls, data)
	default:
		return fmt.Errorf("kind %.40q is not allocation, queue, node or poll", one.Kind)
	}
}

// identifier is a string, or a number as it is written.
type identifier string

func (id *identifier) UnmarshalJSON(data []byte) error {
	if c := data[0]; c == '-' || '0' <= c && c <= '9' {
		*id = identifier(data)
		return nil
	}
	return json.Unmarshal(data, (*string)(id))
}

func add[T any, P normalizer[T]](records *[]T, data []byte) error {
	var one T
	err := cmp.Or(explain(json.Unmarshal(data, &one)), P(&one).Normalize())
	if err == nil {
		*records = append(*records, one)
	}
	return err
}

// explain rewords the errors that speak of Go's types and layouts.
func explain(err error) error {
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return fmt.Errorf("%s cannot be a JSON %s", cmp.Or(strings.TrimPrefix(wrong.Field, "Allocation."), "a record"), wrong.Value)
	}
	if wrong, ok := errors.AsType[*time.ParseError](err); ok {
		return fmt.Errorf("%.40q is not a time: write it as 2026-03-01T10:00:00Z", wrong.Value)
	}
	return err
}
