package ingest

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/rs/zerolog"

	"github.com/fleetload/fleetload/aggregator/stream"
	"github.com/fleetload/fleetload/shared/subject"
)

const (
	consumerName = "aggregator"
	// The stream is emptied at each flush, so it reaches this only under a rush.
	streamBytes = 512 << 20
	callTimeout = 30 * time.Second
)

// StreamConfig returns what every snapshot stream has in common.
func StreamConfig() jetstream.StreamConfig {
	return jetstream.StreamConfig{
		Name:     "SNAPSHOTS",
		Subjects: []string{subject.Snapshot.Any(), subject.Inquiry.Any()},
		Storage:  jetstream.FileStorage,
		// Agents keep each snapshot until a receipt says it is stored, so the stream
		// need not acknowledge. With no replies, no sender can steer one.
		NoAck: true,
	}
}

// ownStream is the write-ahead log in the embedded broker. Its first message is the first
// not known to be stored, so no position is kept that could get ahead of it after a power cut.
type ownStream struct {
	js     jetstream.JetStream
	health func() error
	log    zerolog.Logger

	stream jetstream.Stream
	puller *stream.Puller
	read   uint64 // The last sequence number delivered.
}

// replay passes f what the stream holds.
func (s *ownStream) replay(ctx context.Context, f func(stream.Message)) error {
	err := s.attach(ctx)
	for more := true; err == nil && more && s.read < s.stream.CachedInfo().State.LastSeq; {
		more, err = s.fetch(f, false)
	}
	return err
}

// attach makes the stream if need be, and reads it from its start.
func (s *ownStream) attach(ctx context.Context) (err error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	s.detach()
	s.read = 0
	config := StreamConfig()
	config.MaxBytes, config.Discard, config.PersistMode = streamBytes, jetstream.DiscardNew, jetstream.AsyncPersistMode
	if s.stream, err = s.js.CreateOrUpdateStream(ctx, config); err != nil {
		return fmt.Errorf("set up the snapshot stream: %w", err)
	}
	if err := s.stream.DeleteConsumer(ctx, consumerName); err != nil && !errors.Is(err, jetstream.ErrConsumerNotFound) {
		return fmt.Errorf("reset the snapshot consumer: %w", err)
	}
	consumer, err := s.stream.CreateConsumer(ctx, jetstream.ConsumerConfig{
		Durable: consumerName, AckPolicy: jetstream.AckNonePolicy, MemoryStorage: true,
	})
	if err == nil {
		s.puller, err = stream.NewPuller(s.js.Conn(), consumer, callTimeout)
	}
	if err != nil {
		return fmt.Errorf("set up the snapshot consumer: %w", err)
	}
	return nil
}

func (s *ownStream) detach() {
	s.puller.Close()
	s.puller = nil
}

func (s *ownStream) mend(ctx context.Context, hindered bool) (mended bool, err error) {
	if broken := s.health(); broken != nil && !hindered {
		if err := s.discard(ctx, broken); err != nil {
			return false, err
		}
	}
	if s.puller != nil {
		return false, nil
	}
	err = s.attach(ctx)
	return err == nil, err
}

// fetch reads on while paused, so that agents are told why.
func (s *ownStream) fetch(f func(stream.Message), _ bool) (more bool, err error) {
	if s.puller == nil {
		return false, nil
	}
	more, err = s.puller.Pull(func(m stream.Message) error {
		f(m)
		s.read = m.Seq
		return nil
	})
	if err != nil {
		s.detach()
	}
	return more, err
}

// stored removes the messages that have been read.
func (s *ownStream) stored(ctx context.Context) error {
	if s.read == 0 {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	return s.stream.Purge(ctx, jetstream.WithPurgeSequence(s.read+1))
}

// discard deletes the stream, which is the only way to clear a write error from it.
func (s *ownStream) discard(ctx context.Context, cause error) error {
	s.log.Warn().Err(cause).Msg("replacing the snapshot stream; agents will send again what was in it")
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	s.detach()
	if err := s.js.DeleteStream(ctx, StreamConfig().Name); err != nil && !errors.Is(err, jetstream.ErrStreamNotFound) {
		return err
	}
	return nil
}

// skew is never a problem, since the embedded broker has this machine's clock.
func (*ownStream) skew(time.Time) error { return nil }
