// Package source follows a scheduler and tells the aggregator what changes.
//
// A source keeps nothing on disk. The aggregator holds its watermark, which moves
// only after the records behind it are stored, so a source that stops at any point
// carries on without a gap. Whatever it then sends again is harmless, because
// records state facts. A poll that fails ends nothing and confirms nothing.
package source

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/rs/zerolog"

	"github.com/fleetload/fleetload/shared/record"
)

const (
	// Overlap is how far each poll reaches back before the watermark, since a
	// scheduler may record an end late, and its clock may be behind.
	Overlap = 10 * time.Minute
	// A call to a scheduler or to the aggregator is given up after this long.
	patience = 5 * time.Minute
	// The most records that are published at once.
	batchSize = 2000
)

// Source connects one scheduler to the aggregator. Its methods must be called one at a time.
type Source struct {
	Kind      string // Such as slurm.
	Cluster   string // By default the scheduler's name for it.
	Scheduler Scheduler
	Ledger    Ledger
	Interval  time.Duration
	Backfill  time.Duration // How far back to read a cluster that the aggregator has not heard of.

	sent      *sent     // Nil while it is unknown what the aggregator has.
	heard     time.Time // When the last good poll began.
	watermark time.Time
	window    time.Duration // How much of an archive to ask for at once.
}

// Run polls until the context ends, and logs to the context's logger.
// It outlasts any failure of the scheduler or the aggregator.
func (s *Source) Run(ctx context.Context) {
	log := zerolog.Ctx(ctx)
	for failure, first := "", true; ; first = false {
		next := time.Now().Add(s.Interval)
		switch err := s.Poll(ctx); {
		case ctx.Err() != nil:
			return
		case err != nil && err.Error() != failure:
			failure = err.Error()
			log.Error().Err(err).Msg("the poll failed, and will be tried again")
		case err == nil && (first || failure != ""):
			failure = ""
			log.Info().Str("cluster", s.Cluster).Msg("following the scheduler")
		}
		// A scheduler that is slow to answer is left in peace for some of the time.
		select {
		case <-ctx.Done():
			return
		case <-time.After(max(time.Until(next), s.Interval/4)):
		}
	}
}

// Poll looks at the scheduler once, and publishes the changes and how it went.
// While history is missing it first spends up to an interval on that.
func (s *Source) Poll(ctx context.Context) error {
	if err := s.resume(ctx); err != nil {
		return err
	}
	var failure error
	if !s.heard.IsZero() { // On the first start, the present should not wait for the past.
		failure = s.catchUp(ctx)
	}
	if s.sent != nil {
		failure = cmp.Or(s.look(ctx), failure)
	}
	if failure != nil && s.sent != nil {
		return cmp.Or(s.report(ctx, record.Poll{Error: failure.Error()}), failure)
	}
	return failure
}

// resume learns what the aggregator has, unless that is known.
func (s *Source) resume(ctx context.Context) (err error) {
	if s.sent != nil {
		return nil
	}
	call, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	if s.Cluster == "" {
		if s.Cluster, err = s.Scheduler.Cluster(call); err != nil {
			return err
		}
	}
	known, err := s.Ledger.Resume(call, s.Cluster)
	if err != nil {
		return fmt.Errorf("ask where to carry on: %w", err)
	}
	if r, ok := s.Scheduler.(Resumer); ok {
		r.Resume(known)
	}
	s.sent, s.heard, s.watermark = newSent(s.Cluster, known.Open), known.Heard, known.Watermark
	if s.watermark.IsZero() {
		s.watermark = time.Now().Add(-s.Backfill)
	}
	return nil
}

// look publishes the scheduler's present state.
func (s *Source) look(ctx context.Context) error {
	now := time.Now()
	since, watermark := Earliest(s.watermark, now), now
	if s.behind(now) {
		since, watermark = Earliest(Latest(s.heard, now.Add(-longestPoll)), now), s.watermark
	}
	call, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	seen, err := s.Scheduler.Poll(call, since.Add(-Overlap))
	if err != nil {
		return err
	}
	if err := s.publish(ctx, s.sent.changes(ctx, seen, moments{s.watermark.Add(-Overlap), s.heard, now})); err != nil {
		return err
	}
	if err := s.report(ctx, record.Poll{Watermark: watermark}); err != nil {
		return err
	}
	s.heard, s.watermark = now, watermark
	return nil
}

// report leaves the poll's time to the aggregator, whose clock then gives the source's age.
func (s *Source) report(ctx context.Context, p record.Poll) error {
	p.Cluster, p.Scheduler, p.Interval = s.Cluster, s.Kind, record.Seconds(s.Interval)
	if err := p.Normalize(); err != nil {
		return err
	}
	return s.publish(ctx, record.Batch{Polls: []record.Poll{p}})
}

func (s *Source) publish(ctx context.Context, rest record.Batch) error {
	for rest.Len() > 0 {
		room := batchSize
		part := record.Batch{
			Queues: take(&rest.Queues, &room, one), Nodes: take(&rest.Nodes, &room, one),
			Allocations: take(&rest.Allocations, &room, byWidth), Polls: take(&rest.Polls, &room, one),
		}
		call, cancel := context.WithTimeout(ctx, patience)
		err := s.Ledger.Publish(call, part)
		if cancel(); err != nil {
			s.sent = nil
			return fmt.Errorf("publish: %w", err)
		}
	}
	return nil
}

// take removes as many records from the front of a list as there is room for.
func take[T any](list *[]T, room *int, weight func(*T) int) (taken []T) {
	n := 0
	for ; n < len(*list) && *room > 0; n++ {
		*room -= weight(&(*list)[n])
	}
	taken, *list = (*list)[:n:n], (*list)[n:]
	return taken
}

func one[T any](*T) int { return 1 }

// byWidth counts a job on many nodes as several records, so that a batch of them is not too large to send.
func byWidth(a *record.Allocation) int { return 1 + len(a.Nodes)/16 }

// Earliest returns the first of some times.
func Earliest(times ...time.Time) time.Time { return slices.MinFunc(times, time.Time.Compare) }

// Latest returns the last of some times.
func Latest(times ...time.Time) time.Time { return slices.MaxFunc(times, time.Time.Compare) }
