package cluster

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/fleetload/fleetload/aggregator/stream"
)

// Each side times the lease by its own monotonic clock, so no two clocks need agree.
const (
	renewalPeriod = time.Second
	holdTime      = 8 * time.Second  // From when the holder sent its claim.
	lapseTime     = 10 * time.Second // From when another first read it.
)

// claim is the one message in the lease's stream.
type claim struct {
	Holder   string `json:"holder"` // A process. Empty if there is no message.
	Site     string `json:"site"`
	Address  string `json:"address"`
	Released bool   `json:"released,omitempty"`
	seq      uint64
}

// lease is the right to be active.
type lease struct {
	js     jetstream.JetStream
	config jetstream.StreamConfig
	own    claim

	mu    sync.Mutex
	last  claim     // As last read.
	since time.Time // When that was first read.
	until time.Time // Of this process's hold.
}

func (l *lease) read(ctx context.Context) (c claim, err error) {
	ctx, cancel := context.WithTimeout(ctx, stream.Patience)
	defer cancel()
	s, err := stream.Open(ctx, l.js, l.config)
	if err != nil {
		return c, fmt.Errorf("read the lease: %w", err)
	}
	switch msg, err := s.GetLastMsgForSubject(ctx, leaseSubject); {
	case errors.Is(err, jetstream.ErrMsgNotFound):
		c.seq = s.CachedInfo().State.LastSeq
	case err != nil:
		return c, fmt.Errorf("read the lease: %w", err)
	default:
		if c.seq = msg.Sequence; json.Unmarshal(msg.Data, &c) != nil {
			return c, fmt.Errorf("something else has written to %s; if no aggregator is active, purge the stream %s", leaseSubject, l.config.Name)
		}
	}

	l.mu.Lock()
	defer l.mu.Unlock()
	// A stream that is deleted under its holder does not end the hold.
	if c != l.last && (c.Holder != "" || l.last.Holder == "") {
		l.last, l.since = c, time.Now()
	}
	if c.Holder != "" && !l.isOwn(c) {
		l.until = time.Time{}
	}
	return c, nil
}

func (l *lease) isOwn(c claim) bool { return c.Holder == l.own.Holder && !c.Released }

// write replaces the claim that was read, unless another has done so first.
func (l *lease) write(ctx context.Context, read claim, release bool) error {
	ctx, cancel := context.WithTimeout(ctx, stream.Patience)
	defer cancel()
	c, sent := l.own, time.Now()
	c.Released = release
	data, err := json.Marshal(c)
	if err == nil {
		_, err = l.js.Publish(ctx, leaseSubject, data, jetstream.WithExpectLastSequence(read.seq))
	}
	if err != nil {
		return fmt.Errorf("write the lease: %w", err)
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.last, l.since = c, sent; !release {
		l.until = sent.Add(holdTime)
	}
	return nil
}

func (l *lease) drop() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.until = time.Time{}
}

func (l *lease) held() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return time.Now().Before(l.until)
}

// other returns the address of another process whose claim stands, or "".
func (l *lease) other() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.last.Holder == l.own.Holder || l.last.Released || time.Since(l.since) >= lapseTime {
		return ""
	}
	return l.last.Address
}
