package source_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/fleetload/fleetload/aggregator/source"
	"github.com/fleetload/fleetload/shared/record"
	"github.com/fleetload/fleetload/shared/resource"
)

const interval = 30 * time.Second

var errDown = errors.New("it is down")

// cluster is a scheduler whose contents and faults a test sets.
type cluster struct {
	record.Batch
	down atomic.Bool
}

func (c *cluster) Cluster(context.Context) (string, error) { return "c", nil }

func (c *cluster) Poll(_ context.Context, since time.Time) (record.Batch, error) {
	if c.down.Load() {
		return record.Batch{}, errDown
	}
	b := c.Batch
	b.Allocations = slices.DeleteFunc(slices.Clone(b.Allocations), func(a record.Allocation) bool { return a.State.Ended() && a.Ended.Before(since) })
	return b, nil
}

// archive also remembers.
type archive struct {
	cluster
	asked int
	fault error
}

func (c *archive) Ended(_ context.Context, from, to time.Time) ([]record.Allocation, error) {
	c.asked++
	time.Sleep(interval / 3)
	return slices.DeleteFunc(slices.Clone(c.Allocations), func(a record.Allocation) bool {
		return !a.State.Ended() || a.Ended.Before(from) || a.Ended.After(to)
	}), c.fault
}

// ledger keeps what was published, as it reads after a trip through JSON.
type ledger struct {
	record.Batch
	largest   int
	failAfter int // Calls of Publish, if it is positive.
}

func (l *ledger) Publish(_ context.Context, b record.Batch) error {
	if l.failAfter--; l.failAfter == 0 {
		return errDown
	}
	l.largest = max(l.largest, b.Len())
	data, err := json.Marshal(b)
	if err == nil {
		err = json.Unmarshal(data, &b)
	}
	for i := range b.Polls {
		b.Polls[i].Updated = time.Now()
	}
	l.Batch = record.Batch{
		Allocations: append(l.Allocations, b.Allocations...), Queues: append(l.Queues, b.Queues...),
		Nodes: append(l.Nodes, b.Nodes...), Polls: append(l.Polls, b.Polls...),
	}
	return err
}

func (l *ledger) Resume(context.Context, string) (r record.Resume, _ error) {
	for _, p := range l.Polls {
		if p.Error == "" {
			r.Heard, r.Watermark = p.Updated, p.Watermark
		}
	}
	for _, a := range l.newest() {
		if !a.State.Ended() {
			r.Open.Allocations = append(r.Open.Allocations, a)
		}
	}
	if n := len(l.Nodes); n > 0 && l.Nodes[n-1].State != record.Removed {
		r.Open.Nodes = l.Nodes[n-1:]
	}
	return r, nil
}

func (l *ledger) newest() map[string]record.Allocation {
	newest := map[string]record.Allocation{}
	for _, a := range l.Allocations {
		if !a.Updated.Before(newest[a.ID].Updated) {
			newest[a.ID] = a
		}
	}
	return newest
}

func follow(s source.Scheduler, l *ledger) *source.Source {
	return &source.Source{Kind: "test", Scheduler: s, Ledger: l, Interval: interval, Backfill: 90 * 24 * time.Hour}
}

// poll waits an interval, and returns the allocations that a poll then publishes.
func poll(t *testing.T, s *source.Source) []record.Allocation {
	t.Helper()
	l := s.Ledger.(*ledger)
	before := len(l.Allocations)
	time.Sleep(interval)
	require.NoError(t, s.Poll(t.Context()))
	return l.Allocations[before:]
}

func now() time.Time { return time.Now().UTC() }

func running(id string, since time.Time) record.Allocation {
	return record.Allocation{ID: id, State: record.Running, Resources: resource.Vector{resource.CPU: 1000}, Submitted: since, Started: since}
}

func ended(a record.Allocation, at time.Time) record.Allocation {
	a.State, a.Ended = record.Completed, at
	return a
}

func TestOnlyChangesAreSentAndEachIsLaterThanTheLast(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		began := now()
		c, l := &cluster{Batch: record.Batch{Allocations: []record.Allocation{running("a", began)}}}, &ledger{}
		s := follow(c, l)
		first := poll(t, s)
		require.Len(t, first, 1)
		assert.Equal(t, "c", first[0].Cluster)
		assert.Equal(t, began, first[0].Updated)
		assert.Empty(t, poll(t, s))
		assert.Empty(t, poll(t, follow(c, l)), "nor does a new source repeat what is open")

		c.Allocations[0].Queue = "moved"
		moved := poll(t, s)[0]
		assert.Equal(t, now(), moved.Updated)

		// The scheduler's clock is behind, so by its account the end came before the move was seen.
		c.Allocations[0] = ended(c.Allocations[0], now().Add(-5*time.Second))
		last := poll(t, s)[0]
		assert.Equal(t, c.Allocations[0].Ended, last.Ended)
		assert.Equal(t, moved.Updated.Add(time.Millisecond), last.Updated)
		for range 30 {
			assert.Empty(t, poll(t, s))
		}
	})
}

func TestEarlierStatesOfARunAreSentOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		small, large := running("a", now()), running("a", now())
		small.Updated, large.Resources = now(), resource.Vector{resource.CPU: 2000}
		resized := large
		resized.Updated = now().Add(time.Second)
		s := follow(&cluster{Batch: record.Batch{Allocations: []record.Allocation{small, resized, large}}}, &ledger{})
		sent := poll(t, s)
		require.Len(t, sent, 2)
		assert.Equal(t, resized.Updated, sent[1].Updated)
		assert.Empty(t, poll(t, s))
	})
}

func TestWhatIsMissingEndsWhenItWasLastSeen(t *testing.T) {
	for _, restart := range []bool{false, true} {
		synctest.Test(t, func(t *testing.T) {
			job, l := running("a", now()), &ledger{}
			c := &cluster{Batch: record.Batch{Allocations: []record.Allocation{job}, Nodes: []record.Node{{Name: "N1"}}, Queues: []record.Queue{{Queue: "q"}}}}
			s := follow(c, l)
			poll(t, s)
			poll(t, s)
			lastSeen := now()

			c.Batch = record.Batch{}
			if time.Sleep(time.Hour); restart {
				s = follow(c, l)
			}
			gone := poll(t, s)
			require.Len(t, gone, 1)
			assert.Equal(t, []any{record.Killed, source.Vanished, lastSeen}, []any{gone[0].State, gone[0].Reason, gone[0].Ended})
			assert.Equal(t, record.Node{Cluster: "c", Name: "n1", State: record.Removed, Updated: lastSeen}, l.Nodes[1])
			assert.Equal(t, !restart, l.Queues[len(l.Queues)-1].Removed, "this ledger does not give its queues back")
		})
	}
}

func TestALateEndCorrectsOneThatWasAssumed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		job, l := running("a", now()), &ledger{}
		c := &cluster{Batch: record.Batch{Allocations: []record.Allocation{job}}}
		s := follow(c, l)
		poll(t, s)
		job, c.Allocations = ended(job, now().Add(-time.Second)), nil
		poll(t, s)
		poll(t, s)
		c.Allocations = []record.Allocation{job}
		poll(t, s)
		assert.Equal(t, record.Completed, l.newest()["a"].State)
	})
}

func TestARunThatAnImportOpenedIsTakenOver(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		job := running("a", now())
		imported := job
		imported.Submitted, imported.Updated = time.Time{}, now().Add(time.Second)
		l := &ledger{Batch: record.Batch{Allocations: []record.Allocation{imported}}}
		require.Len(t, poll(t, follow(&cluster{Batch: record.Batch{Allocations: []record.Allocation{job}}}, l)), 1)
		assert.Equal(t, record.Running, l.newest()["a"].State)
	})
}

func TestAFailedPollEndsNothingAndSaysWhy(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, l := &cluster{Batch: record.Batch{Allocations: []record.Allocation{running("a", now())}}}, &ledger{}
		ctx, stop := context.WithCancel(t.Context())
		defer stop()
		go follow(c, l).Run(ctx)
		for _, down := range []bool{true, false, false} {
			synctest.Wait()
			c.down.Store(down)
			time.Sleep(interval)
		}
		synctest.Wait()
		assert.Len(t, l.Allocations, 1)
		require.Len(t, l.Polls, 4)
		failed := l.Polls[1]
		assert.Equal(t, record.Poll{Cluster: "c", Scheduler: "test", Interval: record.Seconds(interval), Error: errDown.Error(), Updated: failed.Updated}, failed)
		assert.Empty(t, l.Polls[2].Error)
	})
}

func TestABadRecordStopsNoOtherAndEndsNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := &cluster{Batch: record.Batch{Allocations: []record.Allocation{running("a", now())}, Nodes: []record.Node{{Name: "n1"}}}}
		l := &ledger{}
		s := follow(c, l)
		poll(t, s)
		c.Allocations = []record.Allocation{{ID: "a"}, running("b", now())}
		c.Nodes = []record.Node{{Name: "n1", State: "odd"}, {Name: "no good"}}
		sent := poll(t, s)
		require.Len(t, sent, 1)
		assert.Equal(t, "b", sent[0].ID)
		assert.Len(t, l.Nodes, 1)
	})
}

func TestALargePollIsPublishedInParts(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, l := &cluster{}, &ledger{}
		for i := range 4500 {
			c.Allocations = append(c.Allocations, running(strconv.Itoa(i), now()))
		}
		assert.Len(t, poll(t, follow(c, l)), 4500)
		assert.Equal(t, 2000, l.largest)

		wide := running("wide", now())
		for i := range 8000 {
			wide.Nodes = append(wide.Nodes, fmt.Sprint("n", i))
		}
		c.Allocations, l = nil, &ledger{}
		for i := range 10 {
			wide.ID = strconv.Itoa(i)
			c.Allocations = append(c.Allocations, wide)
		}
		assert.Len(t, poll(t, follow(c, l)), 10)
		assert.Equal(t, 4, l.largest)
	})
}

func TestHistoryIsReadAfterThePresentAndAcrossRestarts(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, l := &archive{}, &ledger{}
		for day := range 100 {
			at := now().Add(-time.Duration(24*day+12) * time.Hour)
			c.Allocations = append(c.Allocations, ended(running(strconv.Itoa(day), at.Add(-time.Hour)), at))
		}
		c.Allocations = append(c.Allocations, running("now", now()))
		first := poll(t, follow(c, l))
		require.Len(t, first, 1)
		assert.Equal(t, "now", first[0].ID)

		c.fault, c.Allocations = errDown, append(c.Allocations, running("next", now()))
		require.ErrorIs(t, follow(c, l).Poll(t.Context()), errDown)
		assert.Contains(t, l.newest(), "next", "a fault in the archive does not hide the present")
		assert.Contains(t, l.Polls[len(l.Polls)-1].Error, "read the history")

		c.fault = nil
		poll(t, follow(c, l))
		s := follow(c, l)
		for range 10 {
			poll(t, s)
		}
		assert.Len(t, l.newest(), 92)
		assert.Less(t, c.asked, 30)
		assert.WithinDuration(t, now(), l.Polls[len(l.Polls)-1].Watermark, 0)
	})
}

func TestNoFaultLosesAJobOrLeavesOneOpen(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		rapid.SyncTest(t, func(t *rapid.T) {
			c, l := &archive{}, &ledger{}
			s := follow(c, l)
			s.Backfill = 0
			require.NoError(t, s.Poll(t.Context()))
			t.Repeat(map[string]func(*rapid.T){
				"start": func(*rapid.T) { c.Allocations = append(c.Allocations, running(fmt.Sprint(len(c.Allocations)), now())) },
				"end": func(*rapid.T) {
					if i := slices.IndexFunc(c.Allocations, func(a record.Allocation) bool { return !a.State.Ended() }); i >= 0 {
						c.Allocations[i] = ended(c.Allocations[i], now())
					}
				},
				"wait": func(t *rapid.T) {
					time.Sleep(rapid.SampledFrom([]time.Duration{time.Second, time.Hour, 500 * time.Hour}).Draw(t, "for"))
				},
				"poll":            func(t *rapid.T) { _ = s.Poll(t.Context()) },
				"restart":         func(*rapid.T) { s = follow(c, l) },
				"scheduler fault": func(*rapid.T) { c.down.Store(!c.down.Load()) },
				"ledger fault":    func(t *rapid.T) { l.failAfter = rapid.IntRange(1, 3).Draw(t, "after") },
			})
			c.down.Store(false)
			for l.failAfter = 0; ; {
				require.NoError(t, s.Poll(t.Context()))
				if time.Since(l.Polls[len(l.Polls)-1].Watermark) == 0 {
					break
				}
			}
			newest := l.newest()
			require.Len(t, newest, len(c.Allocations))
			for _, a := range c.Allocations {
				assert.Equal(t, []any{a.State, a.Ended}, []any{newest[a.ID].State, newest[a.ID].Ended}, a.ID)
			}
		})
	})
}
