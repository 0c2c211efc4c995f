package sim

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/fleetload/fleetload/shared/receipt"
	"github.com/fleetload/fleetload/shared/snapshot"
	"github.com/fleetload/fleetload/shared/subject"
	"github.com/fleetload/fleetload/shared/token"
)

// Link is one run's connection. It does what an agent's courier does, but with
// its spool in memory, and at the caller's pace so that time can be simulated.
type Link struct {
	node     string
	run      uint64
	conn     *nats.Conn
	receipts chan *nats.Msg
	nonce    uint64
	unstored []sent
}

type sent struct {
	seq uint64
	msg []byte
}

// Dial connects as a run of a node's agent.
func Dial(t token.Token, node string, run uint64) (*Link, error) {
	l := &Link{node: node, run: run, receipts: make(chan *nats.Msg, 4)}
	var err error
	if l.conn, err = t.Connect(node, nats.RetryOnFailedConnect(false), nats.ErrorHandler(func(*nats.Conn, *nats.Subscription, error) {})); err != nil {
		return nil, fmt.Errorf("connect %s: %w", node, err)
	}
	if _, err := l.conn.ChanSubscribe(subject.RunReceipt(node, run), l.receipts); err != nil {
		l.Close()
		return nil, err
	}
	return l, nil
}

// Close closes the connection.
func (l *Link) Close() { l.conn.Close() }

// Send publishes a snapshot, and keeps it until a receipt says that it is stored.
func (l *Link) Send(s *snapshot.Snapshot) error {
	msg, err := s.Encode()
	if err == nil {
		l.unstored = append(l.unstored, sent{s.Seq, msg})
		l.publish(subject.Snapshot, msg)
	}
	return err
}

func (l *Link) publish(to subject.Prefix, msg []byte) {
	_ = l.conn.Publish(to.For(l.node), msg) // A receipt will show what is missing.
}

// Unstored counts the snapshots that no receipt has yet called stored.
func (l *Link) Unstored() int { return len(l.unstored) }

// ErrRefused marks a receipt that tells the node to hold its snapshots back.
var ErrRefused = errors.New("refused")

// Inquire asks for a receipt, without waiting for it.
func (l *Link) Inquire() {
	l.nonce++
	l.publish(subject.Inquiry, receipt.Encode(receipt.Inquiry{Run: l.run, Nonce: l.nonce, About: []uint64{l.run}}))
}

// Settle follows Inquire. It returns once the aggregator has received all that was sent.
func (l *Link) Settle(ctx context.Context) error {
	for {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(10 * time.Second):
		case msg := <-l.receipts:
			r, err := receipt.Decode(msg.Data)
			switch {
			case err != nil:
				return err
			case r.Nonce != l.nonce:
				continue
			case r.Refusal != "":
				return fmt.Errorf("%s: %w: %s", l.node, ErrRefused, r.Refusal)
			case !l.resend(r.Runs[l.run]):
				return nil
			}
		}
		l.Inquire()
	}
}

// resend forgets what is stored, and reports whether it had to send anything again.
func (l *Link) resend(p receipt.Progress) (missing bool) {
	l.unstored = slices.DeleteFunc(l.unstored, func(s sent) bool { return p.Stored.Has(s.seq) })
	for _, s := range l.unstored {
		if !p.Received.Has(s.seq) {
			l.publish(subject.Snapshot, s.msg)
			missing = true
		}
	}
	return missing
}
