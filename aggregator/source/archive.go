package source

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/rs/zerolog"

	"github.com/fleetload/fleetload/shared/record"
)

const (
	// A poll covers at most this long. What an archive holds before that is read in windows.
	longestPoll = 6 * time.Hour

	// The window follows the size of the replies, so that a quiet year takes few
	// questions and a busy one fits in memory.
	leastWindow, mostWindow = time.Hour, 7 * 24 * time.Hour
	smallReply, largeReply  = 10_000, 50_000
)

// behind reports whether there is history to read that a poll would not cover.
func (s *Source) behind(now time.Time) bool {
	_, remembers := s.Scheduler.(Archive)
	return remembers && now.Sub(s.watermark) > longestPoll
}

// catchUp reads the archive from the watermark on, for about an interval at most.
// The next good poll stores the progress.
func (s *Source) catchUp(ctx context.Context) error {
	for deadline := time.Now().Add(s.Interval); s.behind(time.Now()) && time.Now().Before(deadline); {
		now := time.Now()
		s.window = min(max(cmp.Or(s.window, longestPoll), leastWindow), mostWindow)
		until := Earliest(s.watermark.Add(s.window), now)

		call, cancel := context.WithTimeout(ctx, patience)
		ended, err := s.Scheduler.(Archive).Ended(call, s.watermark.Add(-Overlap), until)
		cancel()
		if err != nil || len(ended) > largeReply {
			s.window /= 2
		} else if len(ended) < smallReply {
			s.window *= 2
		}
		if err != nil {
			return fmt.Errorf("read the history from %s: %w", s.watermark.UTC().Format(time.RFC3339), err)
		}
		if err := s.publish(ctx, record.Batch{Allocations: s.sent.history(ctx, ended, now)}); err != nil {
			return err
		}
		if s.watermark = until; !s.behind(now) {
			zerolog.Ctx(ctx).Info().Msg("the history is read")
		}
	}
	return nil
}
