package stream

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

// Patience is how long a cluster may take to answer before it is asked again.
// Any of its servers may have just gone.
const Patience = 3 * time.Second

// Position is the last message that was read. A stream that loses its end
// gives the same numbers out again, and the time tells those messages apart.
type Position struct {
	Seq     uint64 `cbor:"1,keyasint"`
	Arrived int64  `cbor:"2,keyasint"` // Unix nanoseconds.
}

// Tail follows a stream that others read too. It is for one goroutine at a time.
type Tail struct {
	JetStream jetstream.JetStream
	Config    jetstream.StreamConfig // For making the stream, if there is none.
	At        Position
	// Broken is told when the stream does not go on from At. If it returns nil,
	// reading resumes with whatever arrived later than that.
	Broken func(ctx context.Context, how error) error

	stream jetstream.Stream
	puller *Puller
	next   uint64 // After a break, it does not follow from At.
	broken bool   // And no message has been passed on since.
}

// Attached reports whether Fetch can be called.
func (t *Tail) Attached() bool { return t.puller != nil }

// Detach stops reading until Attach.
func (t *Tail) Detach() {
	t.puller.Close()
	t.puller = nil
}

// Attach checks that the stream goes on from the position, and starts reading there.
func (t *Tail) Attach(ctx context.Context) error {
	t.Detach()
	if err := t.attach(ctx); err != nil {
		return fmt.Errorf("read the stream %s: %w", t.Config.Name, err)
	}
	return nil
}

func (t *Tail) attach(ctx context.Context) (err error) {
	ctx, cancel := context.WithTimeout(ctx, Patience)
	defer cancel()
	if t.stream, err = Open(ctx, t.JetStream, t.Config); err != nil {
		return err
	}
	if err := t.locate(ctx); err != nil {
		return err
	}
	consumer, err := t.stream.CreateConsumer(ctx, jetstream.ConsumerConfig{
		DeliverPolicy: jetstream.DeliverByStartSequencePolicy, OptStartSeq: t.next,
		AckPolicy: jetstream.AckNonePolicy, MemoryStorage: true, Replicas: 1, InactiveThreshold: time.Minute,
	})
	if err == nil {
		t.puller, err = NewPuller(t.JetStream.Conn(), consumer, Patience)
	}
	return err
}

// Open returns a stream, and makes it if there is none. One that exists keeps its settings.
func Open(ctx context.Context, js jetstream.JetStream, config jetstream.StreamConfig) (jetstream.Stream, error) {
	s, err := js.Stream(ctx, config.Name)
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		return js.CreateStream(ctx, config)
	}
	return s, err
}

// locate sets the sequence number to read next.
func (t *Tail) locate(ctx context.Context) error {
	if !t.broken {
		t.next = t.At.Seq + 1
	}
	last, err := t.from(ctx, max(t.next-1, 1))
	if err != nil {
		return err
	}
	next, err := t.from(ctx, t.next)
	if err != nil {
		return err
	}
	var how error
	switch {
	case next.Seq < t.next, !t.broken && last.Seq == t.At.Seq && last.Arrived != t.At.Arrived:
		how = fmt.Errorf("the stream %s was replaced, or has lost messages that were read from it", t.Config.Name)
		next, err = t.from(ctx, 1)
	case next.Seq > t.next:
		how = fmt.Errorf("the stream %s has dropped %d messages that were not yet read", t.Config.Name, next.Seq-t.next)
	default:
		return nil
	}
	if err == nil {
		err = t.Broken(ctx, how)
	}
	if err == nil {
		t.next, t.broken = next.Seq, true
	}
	return err
}

// from returns the first message from a sequence number on, or else the number that the next will have.
// The client library would fail on a message whose sender wrote bad headers.
func (t *Tail) from(ctx context.Context, seq uint64) (Position, error) {
	reply, err := t.JetStream.Conn().RequestWithContext(ctx, "$JS.API.STREAM.MSG.GET."+t.Config.Name, fmt.Appendf(nil, `{"seq":%d,"next_by_subj":">"}`, seq))
	var found struct {
		Error   *jetstream.APIError
		Message struct {
			Seq  uint64
			Time time.Time
		}
	}
	if err == nil {
		err = json.Unmarshal(reply.Data, &found)
	}
	switch {
	case err != nil:
		return Position{}, err
	case found.Error == nil:
		return Position{found.Message.Seq, found.Message.Time.UnixNano()}, nil
	case found.Error.ErrorCode == jetstream.JSErrCodeMessageNotFound:
		return Position{Seq: t.stream.CachedInfo().State.LastSeq + 1}, nil
	default:
		return Position{}, found.Error
	}
}

// Fetch passes f some messages, and reports whether there may be more. Any
// error detaches the Tail, and a message for which f failed comes again.
func (t *Tail) Fetch(f func(Message) error) (more bool, err error) {
	more, err = t.puller.Pull(func(m Message) error {
		if m.Seq != t.next {
			return fmt.Errorf("message %d came instead of %d", m.Seq, t.next)
		}
		if !t.broken || m.Arrived.UnixNano() > t.At.Arrived {
			if err := f(m); err != nil {
				return err
			}
			t.At, t.broken = Position{m.Seq, m.Arrived.UnixNano()}, false
		}
		t.next++
		return nil
	})
	if err != nil {
		t.Detach()
		return false, fmt.Errorf("read the stream %s: %w", t.Config.Name, err)
	}
	return more, nil
}

// Read returns the number of the last message that is behind the Tail.
func (t *Tail) Read() uint64 { return t.next - 1 }

// Last asks the stream's leader for the number of its last message.
func (t *Tail) Last(ctx context.Context) (uint64, error) {
	ctx, cancel := context.WithTimeout(ctx, Patience)
	defer cancel()
	info, err := t.stream.Info(ctx)
	if err == nil && info.Cluster != nil && info.Cluster.RaftGroup != "" && info.Cluster.Leader == "" {
		err = errors.New("it has no leader")
	}
	if err == nil && info.State.LastSeq < t.Read() {
		err = errors.New("it has lost messages")
	}
	if err != nil {
		t.Detach()
		return 0, fmt.Errorf("look at the stream %s: %w", t.Config.Name, err)
	}
	return info.State.LastSeq, nil
}
