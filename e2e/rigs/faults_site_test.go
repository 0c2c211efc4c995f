//go:build e2e

package rigs_test

import (
	"context"
	"math/rand/v2"
	"os"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/fleetload/fleetload/aggregator/api"
	"github.com/fleetload/fleetload/e2e/harness"
	"github.com/fleetload/fleetload/shared/receipt"
	"github.com/fleetload/fleetload/shared/subject"
)

// faultSite is an aggregator, what sends to it, and the books that it must agree with in the end.
type faultSite struct {
	*harness.Aggregator
	*books
	t    *testing.T
	seed uint64
	rng  *rand.Rand // For the test's own goroutine.

	sending     context.Context
	stopSending context.CancelFunc
	senders     sync.WaitGroup
	spools      []*spoolCopy
	fleets      []*simulatedFleet
	simulated   int // How many simulated nodes there are.
}

func newFaultSite(t *testing.T, a *harness.Aggregator) *faultSite {
	t.Helper()
	s := &faultSite{Aggregator: a, books: newBooks(), t: t, seed: 1}
	if text := os.Getenv("FLEETLOAD_FAULT_SEED"); text != "" {
		var err error
		s.seed, err = strconv.ParseUint(text, 10, 64)
		require.NoError(t, err)
	}
	t.Logf("FLEETLOAD_FAULT_SEED=%d", s.seed)
	s.rng = s.random("faults")
	s.sending, s.stopSending = context.WithCancel(t.Context())
	t.Cleanup(s.senders.Wait)
	return s
}

// random returns a stream of numbers that depends only on the seed and its purpose.
func (s *faultSite) random(purpose string) *rand.Rand {
	var seed [32]byte
	copy(seed[:], strconv.FormatUint(s.seed, 10)+purpose)
	return rand.New(rand.NewChaCha8(seed))
}

// pause sleeps for a random time up to a limit.
func (s *faultSite) pause(most time.Duration) { time.Sleep(time.Duration(s.rng.Int64N(int64(most)))) }

// repeat calls f in the background, with a rest after each call, until the audit begins.
func (s *faultSite) repeat(rest time.Duration, f func()) {
	s.senders.Go(func() {
		for s.sending.Err() == nil {
			f()
			select {
			case <-s.sending.Done():
			case <-time.After(rest):
			}
		}
	})
}

// client returns a client that is safe to use while the aggregator is restarted.
func (s *faultSite) client() *api.Client {
	c := api.NewClient(s.Admin)
	s.t.Cleanup(c.Close)
	return c
}

// count returns how many snapshots the aggregator shows for a node.
func (s *faultSite) count(c *api.Client, node string) int {
	// It is an error until the node is known.
	points, _ := api.GetHistory.Call(s.t.Context(), c, api.HistoryInput{Filter: api.Filter{Node: node}, Step: "raw"})
	return len(points)
}

// awaitCaughtUp waits for a condition. An agent that was too busy to send a snapshot at once
// finds that out at its next inquiry, so this prompts one rather than wait two minutes.
func (s *faultSite) awaitCaughtUp(node string, run uint64, condition func() bool) {
	s.t.Helper()
	prompted := time.Now()
	harness.Await(s.t, node+" has caught up", func() bool {
		if time.Since(prompted) > 10*time.Second {
			for _, f := range s.fleets {
				f.offerAgain(node)
			}
			conn, err := s.Admin.Connect("prompter")
			require.NoError(s.t, err)
			defer conn.Close()
			require.NoError(s.t, conn.Publish(subject.RunReceipt(node, run), receipt.Encode(receipt.Receipt{Nonce: receipt.Prompt})))
			require.NoError(s.t, conn.Flush())
			prompted = time.Now()
		}
		return condition()
	})
}

// awaitDelivery stops the senders, and waits for all that they took to arrive.
func (s *faultSite) awaitDelivery() {
	s.t.Helper()
	s.stopSending()
	s.senders.Wait()
	for _, spool := range s.spools {
		spool.enter(s.books)
	}
	c := s.client()
	for node, sent := range s.perNode {
		s.awaitCaughtUp(node, s.lastRuns[node], func() bool { return s.count(c, node) >= sent })
		require.Equal(s.t, sent, s.count(c, node), "snapshots of %s", node)
	}
}

// audit checks that the ledger and the data folder hold what was sent, once. It stops the aggregator.
func (s *faultSite) audit() {
	s.t.Helper()
	s.awaitDelivery()
	byUser := api.UsageInput{By: []string{"user"}}
	s.checkUsage(s.t, harness.Call(s.Aggregator, api.GetUsage, byUser))
	s.Stop()
	s.checkFolder(s.t, s.Dir)
	s.Restart()
	s.checkUsage(s.t, harness.Call(s.Aggregator, api.GetUsage, byUser))
	s.Stop()
	s.t.Logf("%d snapshots and %d totals are as sent", len(s.snapshots), len(s.sums))
}
