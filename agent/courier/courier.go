// Package courier delivers an agent's snapshots to the aggregator.
//
// Each snapshot is sent until the aggregator has received it, and released from
// the spool only once it is stored. After an outage the newest goes first, then
// the backlog, oldest first and one spool file at a time. Nothing is sent until
// the clock has been checked.
package courier

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/rs/zerolog"

	"github.com/fleetload/fleetload/agent/clock"
	"github.com/fleetload/fleetload/agent/spool"
	"github.com/fleetload/fleetload/shared/frame"
	"github.com/fleetload/fleetload/shared/receipt"
	"github.com/fleetload/fleetload/shared/snapshot"
	"github.com/fleetload/fleetload/shared/subject"
	"github.com/fleetload/fleetload/shared/token"
)

const (
	inquiryPeriod = 2 * time.Minute  // While all is well.
	retryPeriod   = 10 * time.Second // While unanswered.
	refusedPeriod = 3 * time.Second
	// Under a rush an answer may come after several retries.
	maxUnanswered = 30
)

// Config is what a Courier needs.
type Config struct {
	Token       token.Token
	Node        string
	Run         uint64
	PreviousRun uint64
	Boot        int64 // This boot's snapshot.StampBoot.
	Spool       *spool.Spool
	Clock       *clock.Clock
	Log         zerolog.Logger
}

// Courier delivers the snapshots of one run, and those left by earlier ones.
type Courier struct {
	Config
	offers  chan spool.Entry
	tokens  chan token.Token
	refusal atomic.Value // A string.

	// The rest belongs to Deliver's goroutine.
	conn       *nats.Conn
	next       *time.Timer // Until the next inquiry.
	nonce      uint64
	unanswered map[uint64]inquiry
	newest     spool.Entry
	accepting  bool // The last receipt on this connection had no refusal.
	clockError time.Duration
	backlog    spool.Cursor
}

// inquiry is what was true when an inquiry was sent.
type inquiry struct {
	uptime  int64
	through uint64 // The receipt cannot speak for later snapshots.
}

// New returns a courier that waits for Deliver.
func New(cfg Config) *Courier {
	return &Courier{Config: cfg, offers: make(chan spool.Entry, 8), tokens: make(chan token.Token), unanswered: map[uint64]inquiry{}}
}

// Offer hands over the newest snapshot, and never blocks. One that is not taken
// is sent from the spool later.
func (c *Courier) Offer(e spool.Entry) {
	select {
	case c.offers <- e:
	default:
	}
}

// Refusal returns why the aggregator last said that it takes no snapshots, or "".
func (c *Courier) Refusal() string {
	refusal, _ := c.refusal.Load().(string)
	return refusal
}

// Deliver runs until ctx ends. It fails only if the token's address is unusable.
func (c *Courier) Deliver(ctx context.Context) error {
	c.next = time.NewTimer(retryPeriod)
	defer c.next.Stop()
	for {
		l, err := dial(c.Token, c.Node, c.Run, c.Log)
		if err != nil {
			return err
		}
		c.conn, c.accepting = l.conn, false
		c.serve(ctx, l)
		l.close()
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(time.Second):
		}
	}
}

// serve returns when ctx ends, the token changes or the client library gives the connection up.
func (c *Courier) serve(ctx context.Context, l *link) {
	for {
		select {
		case <-ctx.Done():
			for len(c.offers) > 0 {
				c.take(<-c.offers)
			}
			return
		case c.Token = <-c.tokens:
			c.Log.Info().Msg("switched to the new token")
			return
		case <-l.closed:
			return
		case <-l.connected:
			c.accepting, c.backlog = false, 0
			c.inquire()
		case <-c.next.C:
			c.inquire()
		case e := <-c.offers:
			c.take(e)
		case msg := <-l.receipts:
			if r, err := receipt.Decode(msg.Data); err != nil {
				c.Log.Warn().Err(err).Msg("ignored a message from the aggregator")
			} else {
				c.settle(r)
			}
		}
	}
}

func (c *Courier) take(e spool.Entry) {
	c.newest = e
	switch {
	case !c.accepting:
	case e.Provisional && c.Clock.Now().Provisional:
		c.accepting = false
		c.inquire()
	default:
		c.send(e)
	}
}

func (c *Courier) inquire() {
	runs := c.Spool.Runs()
	if len(runs) >= receipt.MaxRuns {
		runs = runs[:receipt.MaxRuns-1]
	}
	if len(runs) == 0 || runs[len(runs)-1] != c.Run {
		runs = append(runs, c.Run)
	}
	c.nonce++
	c.unanswered[c.nonce] = inquiry{uptime: c.Clock.Now().Uptime, through: c.newest.Seq}
	delete(c.unanswered, c.nonce-maxUnanswered)
	c.publish(subject.Inquiry, receipt.Encode(receipt.Inquiry{Run: c.Run, PreviousRun: c.PreviousRun, Nonce: c.nonce, About: runs, Clock: time.Now().UnixMilli()}))
	c.next.Reset(retryPeriod)
}

func (c *Courier) settle(r receipt.Receipt) {
	asked, ok := c.unanswered[r.Nonce]
	if !ok {
		if r.Nonce == receipt.Prompt {
			c.inquire()
		}
		return
	}
	clear(c.unanswered)
	clockError := c.clockError
	if r.Arrived >= snapshot.EarliestTime { // Or else the receipt is a refusal, until that clock is set.
		clockError = c.Clock.Check(asked.uptime, r.Arrived, r.Answered)
	}
	c.report(r.Refusal, clockError)
	c.Spool.Release(r.Runs)

	wasAccepting := c.accepting
	if c.accepting = r.Refusal == ""; !c.accepting {
		c.backlog = 0
		c.next.Reset(refusedPeriod)
		return
	}
	own := r.Runs[c.Run]
	if wasAccepting {
		// Those taken since the inquiry are already on their way.
		for seq := asked.through + 1; seq <= c.newest.Seq+1; seq++ {
			own.Received.Add(seq)
		}
	} else if c.newest.Seq > 0 && !own.Received.Has(c.newest.Seq) {
		c.send(c.newest)
		own.Received.Add(c.newest.Seq)
	}
	r.Runs[c.Run] = own

	var missing []spool.Entry
	missing, c.backlog = c.Spool.Missing(c.backlog, r.Runs)
	for _, e := range missing {
		c.send(e)
	}
	if len(missing) > 0 || !wasAccepting {
		c.inquire() // Paces the backlog, and soon reveals a refusal of what was just sent.
	} else {
		c.next.Reset(inquiryPeriod)
	}
}

// report logs changes in what receipts say.
func (c *Courier) report(refusal string, clockError time.Duration) {
	if refusal != c.Refusal() && refusal != "" {
		c.Log.Warn().Str("reason", refusal).Msg("the aggregator is not taking snapshots; keeping them in the spool")
	} else if refusal != c.Refusal() {
		c.Log.Info().Msg("the aggregator is taking snapshots again")
	}
	if (clockError - c.clockError).Abs() > time.Second {
		c.Log.Warn().Stringer("ahead_by", clockError).Msg("this node's clock differs from the aggregator's; snapshots use the aggregator's")
		c.clockError = clockError
	}
	c.refusal.Store(refusal)
}

func (c *Courier) send(e spool.Entry) {
	if e.Provisional {
		c.Spool.Correct(c.trueTime)
		e = e.Corrected(c.trueTime(e))
	}
	c.publish(subject.Snapshot, e.Message)
}

// trueTime returns when a provisional snapshot was taken.
func (c *Courier) trueTime(e spool.Entry) int64 {
	s, err := snapshot.Decode(e.Message, nil)
	if err != nil {
		return e.Time // The aggregator will say what is wrong with it.
	}
	stamp := s.Find(frame.Key{Kind: snapshot.Stamp})
	boot, _ := stamp.Get(snapshot.StampBoot)
	uptime, _ := stamp.Get(snapshot.StampUptimeMillis)
	return c.Clock.Correct(clock.Reading{Time: e.Time, Uptime: uptime}, boot == c.Boot)
}

// publish may fail: the next receipt shows what did not arrive.
func (c *Courier) publish(to subject.Prefix, msg []byte) {
	if err := c.conn.Publish(to.For(c.Node), msg); err != nil {
		c.Log.Debug().Err(err).Msg("not sent")
	}
}
