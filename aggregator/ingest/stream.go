package ingest

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/fleetload/fleetload/shared/subject"
)

const (
	streamName   = "SNAPSHOTS"
	consumerName = "aggregator"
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
	consumer jetstream.Consumer // Nil until attached.
	read     uint64             // The last sequence number delivered.
}

// attach makes the stream if need be, and reads it from its start. It returns
// the last sequence number in it.
func (s *stream) attach(ctx context.Context) (last uint64, err error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	s.consumer, s.read = nil, 0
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
	s.consumer, err = s.stream.CreateConsumer(ctx, jetstream.ConsumerConfig{
		Durable: consumerName, AckPolicy: jetstream.AckNonePolicy, MemoryStorage: true,
	})
	if err != nil {
		return 0, fmt.Errorf("set up the snapshot consumer: %w", err)
	}
	return s.stream.CachedInfo().State.LastSeq, nil
}

// fetch passes f the messages that are waiting, up to a limit, and reports
// whether there may be more.
func (s *stream) fetch(f func(subject string, data []byte, arrived time.Time)) (more bool, err error) {
	batch, err := s.consumer.FetchNoWait(fetchCount)
	if err != nil {
		return false, err
	}
	for msg := range batch.Messages() {
		meta, err := msg.Metadata()
		if err != nil {
			return false, err
		}
		f(msg.Subject(), msg.Data(), meta.Timestamp)
		s.read, more = meta.Sequence.Stream, meta.NumPending > 0
	}
	return more, batch.Error()
}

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
	s.consumer = nil
	if err := s.js.DeleteStream(ctx, streamName); err != nil && !errors.Is(err, jetstream.ErrStreamNotFound) {
		return err
	}
	return nil
}
