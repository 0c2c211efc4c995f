package sampler

import (
	"bytes"
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"

	"github.com/fleetload/fleetload/agent/spool"
)

const (
	// maxWaiting is how many snapshots may wait in memory for a disk that has stalled.
	maxWaiting = 128
	// lateness is how far past its time a snapshot may be on a crowded machine.
	lateness = 30 * time.Second
)

// store is all that a writer needs of a spool. Either call may hang.
type store interface {
	Append(spool.Entry) error
	Losses() spool.Losses
}

// sample is a snapshot's message, and when it was taken.
type sample struct {
	message []byte
	at      time.Time
}

// Sample takes a snapshot now and at each interval until ctx ends. It spools
// each, and then passes it to offer. It calls started after taking the first.
// Neither function may block.
func (s *Sampler) Sample(ctx context.Context, to *spool.Spool, offer func(spool.Entry), started func()) {
	s.follow(to.Inherited())
	ticker := time.NewTicker(s.Agent.Interval)
	defer ticker.Stop()
	quiet := s.Log.Sample(&zerolog.BurstSampler{Burst: 1, Period: 10 * time.Minute})
	w := startWriter(to, offer, quiet)
	defer w.finish()

	for started = sync.OnceFunc(started); ; {
		// A snapshot that has begun is finished, or stopping would look like a fault.
		reading, cancel := context.WithTimeout(context.WithoutCancel(ctx), min(s.Agent.Interval/2, 2*time.Second))
		taken, provisional := s.Take(reading, w.losses())
		cancel()

		msg, err := taken.Encode()
		s.latest.Store(&sample{bytes.Clone(msg), time.Now()}) // The courier restamps its own in place.
		if err != nil {
			quiet.Error().Err(err).Msg("a snapshot was lost")
		} else {
			w.write(spool.Entry{Header: taken.Header, Message: msg, Provisional: provisional})
		}
		started()
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
	}
}

// Latest returns the message of the newest snapshot, once Sample has started.
func (s *Sampler) Latest() []byte { return s.latest.Load().message }

// KeepingUp reports whether snapshots are being taken on time, once Sample has started.
func (s *Sampler) KeepingUp() bool {
	return time.Since(s.latest.Load().at) < s.Agent.Interval+lateness
}

// writer spools snapshots in a goroutine of its own, so that a write which
// hangs holds up no reading.
type writer struct {
	waiting chan spool.Entry
	done    chan struct{}
	log     zerolog.Logger

	spoolLosses atomic.Pointer[spool.Losses] // As of the last write.
	overflowed  int64
}

func startWriter(to store, offer func(spool.Entry), log zerolog.Logger) *writer {
	w := &writer{waiting: make(chan spool.Entry, maxWaiting), done: make(chan struct{}), log: log}
	w.spoolLosses.Store(new(to.Losses()))
	go func() {
		defer close(w.done)
		for e := range w.waiting {
			if err := to.Append(e); err != nil {
				log.Error().Err(err).Msg("snapshots are still sent, but would not outlast an outage")
			}
			w.spoolLosses.Store(new(to.Losses()))
			offer(e)
		}
	}()
	return w
}

func (w *writer) write(e spool.Entry) {
	select {
	case w.waiting <- e:
	default:
		w.overflowed++
		w.log.Error().Msg("the spool's disk does not answer, and snapshots are being lost; choose another with --state-dir")
	}
}

func (w *writer) losses() spool.Losses {
	losses := *w.spoolLosses.Load()
	losses.Dropped += w.overflowed
	return losses
}

// finish returns once everything is written.
func (w *writer) finish() {
	close(w.waiting)
	<-w.done
}
