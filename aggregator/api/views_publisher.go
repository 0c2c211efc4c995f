package api

import (
	"cmp"
	"encoding/json"
	"errors"
	"hash/maphash"
	"sync"
	"time"

	"github.com/nats-io/nats-server/v2/server/gsl"

	"github.com/fleetload/fleetload/shared/subject"
)

// publisher decides which views to send.
type publisher struct {
	outlet    Outlet
	seed      maphash.Seed
	sent      map[string]*edition
	refreshed chan struct{}

	mu     sync.Mutex
	wanted *gsl.SimpleSublist // The subjects to send whether they have changed or not.
}

// edition is what was last sent on a subject.
type edition struct {
	hash uint64
	time time.Time
	owed bool
}

func newPublisher(outlet Outlet) *publisher {
	return &publisher{
		outlet: outlet, seed: maphash.MakeSeed(), sent: map[string]*edition{},
		refreshed: make(chan struct{}, 1), wanted: gsl.NewSimpleSublist(),
	}
}

// refresh asks for the views that match a subject, which may have wildcards, or for all.
func (p *publisher) refresh(filter string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	_ = p.wanted.Insert(cmp.Or(filter, subject.AllViews), struct{}{}) // What is not a subject matches no view.
	select {
	case p.refreshed <- struct{}{}:
	default:
	}
}

// publish sends each view that has changed or is wanted, and null for each that is gone.
func (p *publisher) publish(current views, now time.Time) (failure error) {
	p.mu.Lock()
	wanted := p.wanted
	p.wanted = gsl.NewSimpleSublist()
	p.mu.Unlock()

	if current == nil {
		clear(p.sent)
	}
	for to, rows := range current {
		if rows == nil {
			delete(p.sent, to)
			continue
		}
		last := p.sent[to]
		if last == nil {
			last = &edition{}
			p.sent[to] = last
		}
		// The fleet's view is also the sign that the aggregator is alive.
		last.owed = last.owed || to == subject.FleetView || now.Sub(last.time) >= viewRepeat || wanted.HasInterest(to)
		if now.Sub(last.time) >= viewInterval {
			failure = cmp.Or(failure, p.send(to, rows, last, now))
		}
	}
	for to, last := range p.sent {
		if current[to] == nil && now.Sub(last.time) >= viewInterval {
			delete(p.sent, to)
			failure = cmp.Or(failure, p.outlet.Send(to, []byte("null")))
		}
	}
	return failure
}

func (p *publisher) send(to string, rows []any, last *edition, now time.Time) (err error) {
	var hash maphash.Hash
	hash.SetSeed(p.seed)
	messages := make([][]byte, len(rows))
	for i, row := range rows {
		if messages[i], err = json.Marshal(row); err != nil {
			return err
		}
		_, _ = hash.Write(messages[i]) // It never fails.
	}
	if !last.owed && hash.Sum64() == last.hash {
		return nil
	}
	for _, data := range messages {
		err = errors.Join(err, p.outlet.Send(to, data))
	}
	*last = edition{hash: hash.Sum64(), time: now, owed: err != nil}
	return err
}
