package api

import (
	"context"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/rs/zerolog"

	"github.com/fleetload/fleetload/shared/subject"
)

const (
	viewInterval = time.Second      // The least between two messages of a view.
	viewRepeat   = 30 * time.Second // The most, which mends a lost message.
	// After building the views the aggregator rests this many times as long, up to a limit.
	restPerRound, mostRoundRest = 10, 3 * time.Second
)

// views are the rows to publish on each subject, or none if it is not watched.
// Only nodes of one name in several clusters share a subject.
type views map[string][]any

// publishViews publishes the views that someone subscribes to, until ctx ends.
func (s *Service) publishViews(ctx context.Context, conn *nats.Conn, outlet Outlet) error {
	p, log := newPublisher(outlet), outlet.Log.Sample(&zerolog.BurstSampler{Burst: 1, Period: time.Minute})
	if _, err := conn.Subscribe(subject.Refresh, func(m *nats.Msg) { p.refresh(string(m.Data)) }); err != nil {
		return err
	}
	for due := time.Now(); ; {
		start := time.Now()
		current, err := s.views(ctx)
		if err == nil {
			err = p.publish(current, time.Now())
		}
		if err != nil {
			log.Warn().Err(err).Msg("could not publish the views; will try again")
		}
		if !start.Before(due) {
			due = time.Now().Add(viewInterval)
		}
		if !sleep(ctx, min(restPerRound*time.Since(start), mostRoundRest)) {
			return nil
		}
		select {
		case <-ctx.Done():
			return nil
		case <-p.refreshed:
		case <-time.After(time.Until(due)):
		}
	}
}

// views returns nil if none is watched.
func (s *Service) views(ctx context.Context) (views, error) {
	if !s.Outlet.Watched(subject.AllViews) {
		return nil, nil
	}
	out := views{}
	add := func(to string, row func() any) {
		if s.Outlet.Watched(to) {
			out[to] = append(out[to], row())
		} else {
			out[to] = nil
		}
	}
	hosts := s.Accounts.Hosts(s.Now(), "")
	for _, h := range hosts {
		if !h.Decommissioned {
			add(subject.NodeView.For(h.Name), func() any { return nodeRow(h) })
		}
	}
	queues, err := s.queuesOn(hosts, QueuesInput{})
	for _, row := range queues {
		add(subject.QueueView(row.Queue), func() any { return row })
	}
	if pools := s.pools.Load(); pools != nil {
		for _, row := range *pools {
			add(subject.PoolView(row.Pool), func() any { return row })
		}
	}
	if err == nil {
		add(subject.FleetView, func() (row any) {
			row, err = s.status(ctx, None{})
			return row
		})
	}
	return out, err
}
