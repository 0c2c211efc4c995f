package sim

import (
	"context"
	"time"

	"github.com/fleetload/fleetload/aggregator/api"
	"github.com/fleetload/fleetload/shared/record"
	"github.com/fleetload/fleetload/shared/token"
)

// Demo is a fleet under a scheduler, reporting to an aggregator. It is for one goroutine.
type Demo struct {
	*Fleet
	scheduler *Scheduler
	client    *api.Client
	at        time.Time // The start of the next step.
}

// StartDemo connects nodes with eight GPUs each, whose time begins at start. It takes an admin's token.
func StartDemo(t token.Token, nodes int, start time.Time) (*Demo, error) {
	client := api.NewClient(t)
	made, err := api.CreateToken.Call(context.Background(), client, api.TokenInput{Role: "agent", Note: "simulated nodes"})
	if err == nil {
		t, err = token.Parse(made.Token)
	}
	if err != nil {
		return nil, err
	}
	fleet, err := Connect(t, Shape{Seed: 1, GPUs: 8, Slots: 1, Interval: time.Minute}, nodes)
	if err != nil {
		return nil, err
	}
	return &Demo{fleet, NewScheduler(fleet.Nodes, start), client, start}, nil
}

// Close disconnects the fleet and the scheduler.
func (d *Demo) Close() {
	d.Fleet.Close()
	d.client.Close()
}

// Skip runs the scheduler up to a time, as though the nodes had no agents yet.
func (d *Demo) Skip(ctx context.Context, to time.Time) error {
	for ; d.at.Before(to); d.at = d.at.Add(5 * time.Minute) {
		d.scheduler.Advance(d.at)
		if err := d.send(ctx, d.scheduler.News()); err != nil {
			return err
		}
	}
	return nil
}

// Replay sends the past up to a time, with snapshots at an interval, and returns once it is stored.
func (d *Demo) Replay(ctx context.Context, to time.Time, interval time.Duration) error {
	if !d.at.Before(to) {
		return nil
	}
	d.SetInterval(interval)
	for ; d.at.Before(to); d.at = d.at.Add(interval) {
		d.scheduler.Advance(d.at)
		if err := d.Step(ctx, d.at); err != nil {
			return err
		}
	}
	if err := d.Settle(ctx); err != nil {
		return err
	}
	if err := d.send(ctx, d.scheduler.News()); err != nil {
		return err
	}
	_, err := api.Flush.Call(ctx, d.client, api.FlushInput{})
	return err
}

// Live keeps up with the clock until ctx ends. The scheduler's first poll comes once it has caught up.
func (d *Demo) Live(ctx context.Context, interval time.Duration) error {
	d.SetInterval(interval)
	for ; ctx.Err() == nil; d.at = d.at.Add(interval) {
		d.scheduler.Advance(d.at)
		news := d.scheduler.News()
		if time.Since(d.at) < interval {
			news.Polls = []record.Poll{{Cluster: Cluster, Scheduler: "simulated", Interval: record.Seconds(interval)}}
		}
		if err := d.send(ctx, news); err != nil {
			return err
		}
		if err := d.Step(ctx, d.at); err != nil {
			return err
		}
	}
	return ctx.Err()
}

func (d *Demo) send(ctx context.Context, news record.Batch) error {
	if news.Len() == 0 {
		return nil
	}
	_, err := api.SendRecords.Call(ctx, d.client, news)
	return err
}
