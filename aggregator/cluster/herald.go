package cluster

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/fleetload/fleetload/aggregator/stream"
)

// An event waits this long for its aggregator to become active.
const eventLife = 10 * time.Minute

// Event is news that every aggregator may notice, each at its own moment.
type Event struct {
	Subject string
	Data    []byte
	About   string                 // What it concerns.
	Repeats func(last []byte) bool // Whether it adds nothing to the last event about that.
}

// Herald publishes each event once, whichever aggregators noticed it. A standby's
// wait, so that it can make up for those which the active one did not live to publish.
type Herald struct {
	member  *Member
	mu      sync.Mutex
	waiting map[string]notice // By the subject of the last like it.
}

type notice struct {
	Event
	key     string
	noticed time.Time
}

// NewHerald returns a Herald that waits for Run.
func NewHerald(m *Member) *Herald { return &Herald{member: m, waiting: map[string]notice{}} }

// Announce queues an event, in place of any earlier one about the same thing.
func (h *Herald) Announce(e Event) {
	key := fmt.Sprintf("%s%x", announcedPrefix, sha256.Sum256([]byte(e.Subject+" "+e.About)))
	h.mu.Lock()
	defer h.mu.Unlock()
	h.waiting[key] = notice{e, key, time.Now()}
}

// Run publishes events while the member is active, until ctx ends.
func (h *Herald) Run(ctx context.Context) {
	h.member.repeat(ctx, "cannot publish events; will try again", nil, func(ctx context.Context) error {
		for _, n := range h.due() {
			if !h.member.Active() {
				break
			}
			if err := h.publish(ctx, n); err != nil {
				return err
			}
		}
		return nil
	})
}

// due returns the events that are not too old, oldest first.
func (h *Herald) due() (notices []notice) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for key, n := range h.waiting {
		if time.Since(n.noticed) > eventLife {
			delete(h.waiting, key)
		} else {
			notices = append(notices, n)
		}
	}
	slices.SortFunc(notices, func(a, b notice) int { return a.noticed.Compare(b.noticed) })
	return notices
}

// publish records an event before it sends it, so a crash between the two loses it and cannot repeat it.
func (h *Herald) publish(ctx context.Context, n notice) error {
	ctx, cancel := context.WithTimeout(ctx, stream.Patience)
	defer cancel()
	announced, err := stream.Open(ctx, h.member.js, h.member.announcedStream())
	if err != nil {
		return err
	}
	last, err := announced.GetLastMsgForSubject(ctx, n.key)
	if errors.Is(err, jetstream.ErrMsgNotFound) || err == nil && !n.Repeats(last.Data) {
		if _, err = h.member.js.Publish(ctx, n.key, n.Data); err == nil {
			err = h.member.Conn.Publish(n.Subject, n.Data)
		}
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	if err == nil && h.waiting[n.key].noticed.Equal(n.noticed) {
		delete(h.waiting, n.key)
	}
	return err
}
