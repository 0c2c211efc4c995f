package api

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/nats-io/nats.go"

	"github.com/fleetload/fleetload/aggregator/accounts"
	"github.com/fleetload/fleetload/aggregator/refusal"
	"github.com/fleetload/fleetload/shared/record"
	"github.com/fleetload/fleetload/shared/subject"
)

// Intake takes records from NATS. It answers a request as JetStream would, once
// they are on disk, so that either kind of client can tell that they are safe or why not.
type Intake struct {
	Service *Service
	Conn    *nats.Conn
}

type intakeReply struct {
	Stream string       `json:"stream,omitempty"`
	Seq    uint64       `json:"seq,omitempty"`
	Error  *intakeError `json:"error,omitempty"`
}

type intakeError struct {
	Code        int    `json:"code"`
	Description string `json:"description"`
}

// The records of this many messages share one write to disk.
const intakeMessages = 2000

// Subscribe starts queueing records, and returns the function that stores them until its context ends.
func (in Intake) Subscribe() (func(context.Context), error) {
	messages := make(chan *nats.Msg, intakeMessages)
	closed := make(chan struct{})
	sub, err := in.Conn.QueueSubscribe(subject.AllSources, "aggregator", func(m *nats.Msg) {
		select {
		case messages <- m:
		case <-closed:
		}
	})
	if err == nil {
		err = sub.SetPendingLimits(-1, 512<<20) // A sender that waits for no answers can be far ahead.
	}
	return func(ctx context.Context) {
		defer func() { _ = sub.Unsubscribe() }() // Fails only on a closed connection.
		defer close(closed)
		for count := uint64(0); ; {
			select {
			case <-ctx.Done():
				return
			case m := <-messages:
				count = in.store(ctx, m, messages, count)
			}
		}
	}, err
}

// store stores a message and those waiting behind it, and returns how many have been stored so far.
func (in Intake) store(ctx context.Context, first *nats.Msg, waiting <-chan *nats.Msg, count uint64) uint64 {
	var all record.Batch
	var sound []*nats.Msg
	for m := first; ; m = <-waiting {
		var own record.Batch
		if err := own.UnmarshalJSON(m.Data); err != nil {
			in.refuse(m, refusal.Malformed, invalid("%v", err))
		} else {
			all.Append(own)
			sound = append(sound, m)
		}
		if len(waiting) == 0 || all.Len() >= intakeMessages {
			break
		}
	}
	_, err := in.Service.records(ctx, all)
	for _, m := range sound {
		switch {
		case errors.Is(err, accounts.ErrLimit) && len(sound) > 1:
			count = in.store(ctx, m, nil, count) // Only those that pass the limit are refused.
		case errors.Is(err, accounts.ErrLimit):
			in.refuse(m, refusal.Oversized, err)
		case err != nil:
			in.refuse(m, refusal.NoRoom, err)
		default:
			count++
			in.answer(m, intakeReply{Stream: "ALLOCATIONS", Seq: count})
		}
	}
	return count
}

func (in Intake) refuse(m *nats.Msg, cause refusal.Cause, err error) {
	in.Service.Refusals.Add(cause, fmt.Errorf("records on %s: %w", m.Subject, err))
	in.answer(m, intakeReply{Error: &intakeError{asError(err).Status, err.Error()}})
}

func (in Intake) answer(m *nats.Msg, body intakeReply) {
	if mayAnswer(m.Reply) {
		data, _ := json.Marshal(body)
		_ = m.Respond(data) // Unanswered, the sender tries again.
	}
}
