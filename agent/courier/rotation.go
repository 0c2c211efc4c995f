package courier

import (
	"context"
	"time"

	"github.com/fleetload/fleetload/shared/token"
)

// FollowToken calls load at each period until ctx ends, and has Deliver switch
// to a token that differs from the one in use. It checks that token first, so
// that a mistake in rotating tokens does not cut the node off.
func (c *Courier) FollowToken(ctx context.Context, period time.Duration, inUse token.Token, load func() (token.Token, error)) {
	var lastProblem string
	for ticks := time.Tick(period); ; {
		select {
		case <-ctx.Done():
			return
		case <-ticks:
		}
		t, err := load()
		if err == nil && t.Encode() == inUse.Encode() {
			continue
		}
		if err == nil {
			_, err = Check(ctx, t, c.Node)
		}
		if err == nil {
			select {
			case c.tokens <- t:
				inUse, lastProblem = t, ""
			case <-ctx.Done():
			}
		} else if err.Error() != lastProblem && ctx.Err() == nil {
			lastProblem = err.Error()
			c.Log.Warn().Err(err).Msg("the token file has changed and does not work; keeping the old token")
		}
	}
}
