// Package refusal counts and logs the input that the aggregator turns away.
// However much there is, each cause writes at most one log line in ten seconds.
package refusal

import (
	"maps"
	"sync"
	"time"

	"github.com/rs/zerolog"
)

// Cause is why input was refused.
type Cause string

// The causes.
const (
	Malformed  Cause = "malformed"
	Oversized  Cause = "oversized"
	BadToken   Cause = "bad_token"
	Forbidden  Cause = "forbidden"
	WrongClock Cause = "wrong_clock"
	NameClash  Cause = "name_clash"
	NoRoom     Cause = "no_room"
)

const logPeriod = 10 * time.Second

// Count is the refusals for one cause since the aggregator started.
type Count struct {
	Count     int64     `json:"count"`
	Last      time.Time `json:"last"`
	LastError string    `json:"last_error"`
	logged    time.Time
}

// Counter is safe for concurrent use.
type Counter struct {
	log    zerolog.Logger
	mu     sync.Mutex
	counts map[Cause]Count
}

// NewCounter returns a counter at zero.
func NewCounter(log zerolog.Logger) *Counter { return &Counter{log: log, counts: map[Cause]Count{}} }

// Add counts one refusal.
func (c *Counter) Add(cause Cause, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	count := c.counts[cause]
	count.Count, count.Last, count.LastError = count.Count+1, time.Now().UTC(), err.Error()
	if count.Last.Sub(count.logged).Abs() >= logPeriod {
		count.logged = count.Last
		c.log.Warn().Str("cause", string(cause)).Int64("count", count.Count).Err(err).Msg("refused input")
	}
	c.counts[cause] = count
}

// Counts returns the causes that have occurred.
func (c *Counter) Counts() map[Cause]Count {
	c.mu.Lock()
	defer c.mu.Unlock()
	return maps.Clone(c.counts)
}
