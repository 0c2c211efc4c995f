package sim

import (
	"context"
	"fmt"
	"slices"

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

func (l *Link) inquire() {
	l.nonce++
	l.publish(subject.Inquiry, receipt.Encode(receipt.Inquiry{Run: l.run, Nonce: l.nonce, About: []uint64{l.run}}))
}

// await reads the answer to the last inquiry, and reports whether the
// aggregator has received all that was sent. It gives up when ctx ends.
func (l *Link) await(ctx context.Context) (bool, error) {
	for ctx.Err() == nil || len(l.receipts) > 0 {
		select {
		case <-ctx.Done():
		case msg := <-l.receipts:
			switch r, err := receipt.Decode(msg.Data); {
			case err != nil:
				return false, err
			case r.Refusal != "":
				return false, fmt.Errorf("%s is refused: %s", l.node, r.Refusal)
			case r.Nonce == l.nonce:
				return !l.resend(r.Runs[l.run]), nil
			}
		}
	}
	return false, nil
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
