// Package stream reads JetStream streams in order, in batches and without acknowledgements.
//
// A Tail passes on every message after its position exactly once. Where the
// stream no longer has them all, it says so and does not move.
package stream

import (
	"fmt"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

const (
	pullCount = 2000
	// Half of what a server lets wait for a connection before it closes it.
	pullBytes = 32 << 20
)

// Message is one message of a stream.
type Message struct {
	Subject string
	Data    []byte
	Seq     uint64
	Arrived time.Time // By the server's clock.
}

// Puller reads from a consumer. It is for one goroutine.
//
// It makes the pull requests itself. The client library takes any empty message
// with a Status header for the server's, so a sender could stop it for good.
type Puller struct {
	conn     *nats.Conn
	subject  string
	patience time.Duration
	inbox    *nats.Subscription
	messages chan *nats.Msg
}

// NewPuller returns a Puller that waits so long for each message.
func NewPuller(conn *nats.Conn, consumer jetstream.Consumer, patience time.Duration) (*Puller, error) {
	info := consumer.CachedInfo()
	p := &Puller{
		conn: conn, subject: "$JS.API.CONSUMER.MSG.NEXT." + info.Stream + "." + info.Name,
		patience: patience, messages: make(chan *nats.Msg, pullCount+1),
	}
	var err error
	p.inbox, err = conn.ChanSubscribe(conn.NewInbox(), p.messages)
	return p, err
}

// Pull passes f the messages that are waiting, up to a limit, and reports
// whether there may be more. After an error the Puller can only be closed.
func (p *Puller) Pull(f func(Message) error) (more bool, err error) {
	request := fmt.Appendf(nil, `{"batch":%d,"max_bytes":%d,"no_wait":true}`, pullCount, pullBytes)
	if err := p.conn.PublishRequest(p.subject, p.inbox.Subject, request); err != nil {
		return false, err
	}
	timeout := time.NewTimer(p.patience)
	defer timeout.Stop()
	// A status ends the batch, unless it comes to the very last byte.
	for left := pullBytes; left > 0; {
		var msg *nats.Msg
		select {
		case msg = <-p.messages:
		case <-timeout.C:
			return false, nats.ErrTimeout
		}
		if msg.Reply == "" { // Only the server's own messages lack one.
			return batchEnd(msg.Header.Get("Status"), msg.Header.Get("Description"))
		}
		meta, err := msg.Metadata()
		if err == nil {
			err = f(Message{msg.Subject, msg.Data, meta.Sequence.Stream, meta.Timestamp})
		}
		if err != nil {
			return false, err
		}
		left -= msg.Size()
		timeout.Reset(p.patience) // f may have taken long.
	}
	return true, nil
}

func batchEnd(status, description string) (more bool, err error) {
	switch {
	case status == "404" || status == "408":
		return false, nil
	case status == "409" && (description == "Batch Completed" || strings.HasSuffix(description, "Exceeds MaxBytes")):
		return true, nil
	default:
		return false, fmt.Errorf("the consumer answered %s %s", status, description)
	}
}

// Close drops whatever was on its way. A nil Puller is closed.
func (p *Puller) Close() {
	if p != nil {
		_ = p.inbox.Unsubscribe() // Fails only on a closed connection.
	}
}
