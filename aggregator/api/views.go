package api

import (
	"context"
	"encoding/json"
	"time"

	"github.com/rs/zerolog"

	"github.com/fleetload/fleetload/aggregator/fleet"
	"github.com/fleetload/fleetload/shared/subject"
)

// Views publishes results on NATS: a node's row when it changes, and the status
// each second. It builds only the views that someone subscribes to, and a first
// subscriber gets every one within a second.
type Views struct {
	Service *Service
	Publish func(subject string, data []byte) error
	Watched func(subject string) bool
	Log     zerolog.Logger
}

// edition identifies what a node's view showed.
type edition struct {
	version uint64
	status  fleet.Status
}

// Run publishes until ctx ends.
func (v Views) Run(ctx context.Context) {
	published := map[string]edition{}
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(time.Second): // Not a ticker, whose ticks can come closer than that.
		}

		changed := v.Service.Fleet.Nodes(v.Service.Now(), func(n *fleet.Node) bool {
			if !v.Watched(subject.NodeView.For(n.Name)) {
				delete(published, n.Name)
				return false
			}
			return published[n.Name] != edition{n.Version, n.Status}
		})
		for _, n := range changed {
			published[n.Name] = edition{n.Version, n.Status}
			v.publish(subject.NodeView.For(n.Name), nodeRow(&n), nil)
		}
		if v.Watched(subject.FleetView) {
			status, err := v.Service.status(ctx, None{})
			v.publish(subject.FleetView, status, err)
		}
	}
}

func (v Views) publish(subject string, view any, err error) {
	var data []byte
	if err == nil {
		data, err = json.Marshal(view)
	}
	if err == nil {
		err = v.Publish(subject, data)
	}
	if err != nil {
		v.Log.Warn().Err(err).Str("subject", subject).Msg("view not published")
	}
}
