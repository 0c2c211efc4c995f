package ingest

import (
	"errors"
	"fmt"
	"time"

	"github.com/fleetload/fleetload/aggregator/refusal"
	"github.com/fleetload/fleetload/aggregator/stream"
	"github.com/fleetload/fleetload/shared/receipt"
	"github.com/fleetload/fleetload/shared/subject"
)

// An inquiry this old needs no answer: the agent has long since asked again.
const staleInquiry = 5 * time.Minute

func (in *Ingester) handle(m stream.Message) {
	in.bytes += len(m.Subject) + len(m.Data)
	family, handle := subject.Snapshot, in.accept
	if subject.Inquiry.Has(m.Subject) {
		family, handle = subject.Inquiry, in.answer
	}
	node, err := family.Node(m.Subject)
	if err != nil {
		in.Refusals.Add(refusal.Malformed, err)
		return
	}
	handle(node, m.Data, m.Arrived)
}

func (in *Ingester) accept(node string, data []byte, arrived time.Time) {
	if cause := in.Paused(); cause != nil && !in.takesAll {
		in.Refusals.Add(refusal.NoRoom, cause)
	} else if err := in.Fleet.Accept(node, data, arrived); err != nil {
		in.flushErr = err
		in.setPaused(err)
	}
}

func (in *Ingester) answer(node string, data []byte, arrived time.Time) {
	q, err := receipt.DecodeInquiry(data)
	if err != nil {
		in.Refusals.Add(refusal.Malformed, fmt.Errorf("message from %s: %w", node, err))
		return
	}
	r, now := in.Fleet.Answer(node, q, arrived), time.Now()
	waited := now.Sub(arrived)
	if waited.Abs() > staleInquiry {
		return
	}
	r.Answered = now.UnixMilli()
	cause := in.Paused()
	if far := in.clocks.hear(node, time.UnixMilli(q.Clock), now.Add(-waited)); far && cause == nil {
		cause = in.clocks.verdict(now) // The next check would be too late for this node.
	}
	if cause != nil {
		r.Refusal = cause.Error()
	}
	if errors.Is(cause, errClock) {
		r.Arrived, r.Answered = 0, 0
	}
	in.send(node, q.Run, r)
}

func (in *Ingester) send(node string, run uint64, r receipt.Receipt) {
	if !in.speaks() {
		return
	}
	if err := in.Conn.Publish(subject.RunReceipt(node, run), receipt.Encode(r)); err != nil {
		in.Log.Debug().Err(err).Str("node", node).Msg("receipt not sent; the agent will ask again")
	}
}

// Prompt has every agent inquire now, instead of finding out within minutes what has changed.
func (in *Ingester) Prompt() {
	for node, run := range in.Fleet.Holders() {
		in.send(node, run, receipt.Receipt{Nonce: receipt.Prompt})
	}
}
