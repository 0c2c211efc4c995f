package api

import (
	"cmp"
	"context"
	"time"

	"github.com/fleetload/fleetload/shared/snapshot"
	"github.com/fleetload/fleetload/shared/subject"
)

// AnnounceIdle publishes an event for each stretch as it becomes long enough, until ctx ends.
// One that was already long when it was first seen, as in a backlog or after a restart, raises none.
func (s *Service) AnnounceIdle(ctx context.Context) {
	type key struct {
		uuid, id string
		start    time.Time
	}
	pace := min(max(s.IdleAfter/5, 100*time.Millisecond), time.Minute)
	for announced := map[key]bool{}; sleep(ctx, pace); {
		if !s.Outlet.Watched(subject.Event(subject.GPUIdle)) {
			continue
		}
		// Long enough for a stretch to be seen whole by a look or two, whatever the nodes' interval.
		window := s.IdleAfter + 2*pace + min(snapshot.MaxInterval, 4*s.IdleAfter)
		rows, err := s.idle(ctx, IdleInput{Period: Period{Since: window.String()}})
		quiet, errQuiet := s.unconfirmed()
		if err = cmp.Or(err, errQuiet); err != nil {
			if ctx.Err() == nil {
				s.Outlet.Log.Warn().Err(err).Msg("could not look for idle GPUs")
			}
			continue
		}
		seen := map[key]bool{}
		for _, row := range rows {
			k := key{row.UUID, row.ID, row.Start}
			if seen[k] = true; row.Ongoing && row.Start.After(row.From) && !announced[k] && !quiet[[2]string{row.Cluster, row.ID}] {
				s.Outlet.Announce(subject.GPUIdle, row)
			}
		}
		announced = seen
	}
}

// unconfirmed returns the cluster and id of each run that nothing vouches for now.
func (s *Service) unconfirmed() (map[[2]string]bool, error) {
	runs, err := s.Accounts.Unconfirmed(s.Now())
	quiet := make(map[[2]string]bool, len(runs))
	for run := range runs {
		quiet[[2]string{run.Cluster, run.ID}] = true
	}
	return quiet, err
}

// sleep reports whether the time passed before ctx ended.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}
