package ingest

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/fleetload/fleetload/shared/subject"
)

const (
	streamName   = "SNAPSHOTS"
	consumerName = "aggregator"
	pullSubject  = "$JS.API.CONSUMER.MSG.NEXT." + streamName + "." + consumerName
	// The statuses that end a pull request.
	noMessages, noMoreMessages = "404", "408"
	// The stream is emptied at each flush, so it reaches this only under a rush.
	streamBytes = 512 << 20
	fetchCount  = 2000
	callTimeout = 30 * time.Second
)

// stream is the write-ahead log. Its first message is the first not known to be
// stored, so no position is kept that could get ahead of it after a power cut.
type stream struct {
	js       jetstream.JetStream
	stream   jetstream.Stream
	inbox    *nats.Subscription
	messages chan *nats.Msg
	read     uint64 // The last sequence number delivered.
}

// attach makes the stream if need be, and reads it from its start. It returns
// the last sequence number in it.
func (s *stream) attach(ctx context.Context) (last uint64, err error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	s.detach()
	s.read = 0
	s.stream, err = s.js.CreateOrUpdateStream(ctx, jetstream.StreamConfig{
		Name:     streamName,
		Subjects: []string{subject.Snapshot.Any(), subject.Inquiry.Any()},
		Storage:  jetstream.FileStorage,
		MaxBytes: streamBytes,
		Discard:  jetstream.DiscardNew,
		// Agents keep each snapshot until a receipt says it is stored, so the stream
		// need not sync or acknowledge. With no replies, no sender can steer one.
		PersistMode: jetstream.AsyncPersistMode,
		NoAck:       true,
	})
	if err != nil {
		return 0, fmt.Errorf("set up the snapshot stream: %w", err)
	}
	if err := s.stream.DeleteConsumer(ctx, consumerName); err != nil && !errors.Is(err, jetstream.ErrConsumerNotFound) {
		return 0, fmt.Errorf("reset the snapshot consumer: %w", err)
	}
	_, err = s.stream.CreateConsumer(ctx, jetstream.ConsumerConfig{
		Durable: consumerName, AckPolicy: jetstream.AckNonePolicy, MemoryStorage: true,
	})
	if err == nil {
		s.messages = make(chan *nats.Msg, fetchCount+1)
		s.inbox, err = s.js.Conn().ChanSubscribe(s.js.Conn().NewInbox(), s.messages)
	}
	if err != nil {
		return 0, fmt.Errorf("set up the snapshot consumer: %w", err)
	}
	return s.stream.CachedInfo().State.LastSeq, nil
}

// fetch passes f the messages that are waiting, up to a limit, and reports
// whether there may be more.
//
// It makes the pull request itself. The client library takes any empty message
// with a Status header for the broker's, so a sender could stop it for good.
func (s *stream) fetch(f func(subject string, data []byte, arrived time.Time)) (more bool, err error) {
	if err := s.js.Conn().PublishRequest(pullSubject, s.inbox.Subject, fmt.Appendf(nil, `{"batch":%d,"no_wait":true}`, fetchCount)); err != nil {
		return false, err
	}
	timeout := time.NewTimer(callTimeout)
	defer timeout.Stop()
	for range fetchCount {
		var msg *nats.Msg
		select {
		case msg = <-s.messages:
		case <-timeout.C:
			return false, nats.ErrTimeout
		}
		if msg.Reply == "" { // Only the broker's own messages lack one.
			if status := msg.Header.Get("Status"); status != noMessages && status != noMoreMessages {
				return false, fmt.Errorf("the consumer answered %s %s", status, msg.Header.Get("Description"))
			}
			return false, nil
		}
		meta, err := msg.Metadata()
		if err != nil {
			return false, err
		}
		f(msg.Subject, msg.Data, meta.Timestamp)
		s.read = meta.Sequence.Stream
		timeout.Reset(callTimeout) // f may have had to flush.
	}
	return true, nil
}

// detach stops reading, and drops whatever was on its way.
func (s *stream) detach() {
	if s.inbox != nil {
		_ = s.inbox.Unsubscribe() // Fails only on a closed connection.
	}
	s.inbox, s.messages = nil, nil
}

func (s *stream) attached() bool { return s.inbox != nil }

// trim removes the messages that have been read.
func (s *stream) trim(ctx context.Context) error {
	if s.read == 0 {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	return s.stream.Purge(ctx, jetstream.WithPurgeSequence(s.read+1))
}

// discard deletes the stream, which is the only way to clear a write error from it.
func (s *stream) discard(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	s.detach()
	if err := s.js.DeleteStream(ctx, streamName); err != nil && !errors.Is(err, jetstream.ErrStreamNotFound) {
		return err
	}
	return nil
}
