package api

import (
	"context"
	"time"

	"github.com/fleetload/fleetload/aggregator/fleet"
	"github.com/fleetload/fleetload/shared/subject"
)

// edition identifies what a node's view showed.
type edition struct {
	version uint64
	status  fleet.Status
}

// PublishViews publishes, until ctx ends, a node's row when it changes and the status each second.
// It builds only the views that someone subscribes to, and a first subscriber gets every one within a second.
func (s *Service) PublishViews(ctx context.Context) {
	for published := map[string]edition{}; sleep(ctx, time.Second); {
		changed := s.Fleet.Nodes(s.Now(), func(n *fleet.Node) bool {
			if !s.Outlet.Watched(subject.NodeView.For(n.Name)) {
				delete(published, n.Name)
				return false
			}
			return published[n.Name] != edition{n.Version, n.Status}
		})
		for _, h := range s.Accounts.HostsOf(s.Now(), changed, nil) {
			published[h.Name] = edition{h.Agent.Version, h.Agent.Status}
			s.Outlet.Publish(subject.NodeView.For(h.Name), nodeRow(h))
		}
		if s.Outlet.Watched(subject.FleetView) {
			if status, err := s.status(ctx, None{}); err == nil {
				s.Outlet.Publish(subject.FleetView, status)
			}
		}
	}
}
