package api

import (
	"context"
	"time"

	"github.com/fleetload/fleetload/aggregator/fleet"
	"github.com/fleetload/fleetload/shared/subject"
)

// announceChanges publishes an event as a node or a source falls quiet or is heard again, until ctx ends.
func (s *Service) announceChanges(ctx context.Context, outlet Outlet) {
	silent, stale := quiet{}, quiet{}
	for ok := true; ok; ok = sleep(ctx, time.Second) {
		now := s.Now()
		changed := s.Fleet.Nodes(now, func(n *fleet.Node) bool { return silent.changes(n.Name, n.Status == fleet.Silent) })
		for _, h := range s.Accounts.HostsOf(now, changed, nil) {
			switch {
			case h.Decommissioned:
			case h.Silent():
				outlet.Announce(subject.NodeSilent, nodeRow(h))
			default:
				outlet.Announce(subject.NodeBack, nodeRow(h))
			}
		}
		polls := map[string]bool{} // Nothing says when any other source is due.
		for _, source := range s.Accounts.Sources() {
			polls[source.Cluster] = source.Polls
		}
		for _, source := range s.sources() {
			switch {
			case !polls[source.Cluster] || !stale.changes(source.Cluster, source.Stale):
			case source.Stale:
				outlet.Announce(subject.SourceStale, source)
			default:
				outlet.Announce(subject.SourceBack, source)
			}
		}
	}
}

// quiet says which names were quiet at the last look.
type quiet map[string]bool

// changes records a look, and reports whether it differs from the one before.
// A first look is no change, so a restart repeats no event.
func (q quiet) changes(name string, isQuiet bool) bool {
	was, seen := q[name]
	q[name] = isQuiet
	return seen && was != isQuiet
}
