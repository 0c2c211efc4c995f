// Package clock tells the time by the aggregator's clock, however wrong the
// node's own is. It never changes the node's clock.
//
// Time is the machine's uptime plus an origin: the moment of boot. Until the
// origin has been checked against the aggregator, and again after the node's
// clock jumps, readings are provisional and can be corrected later.
package clock

import (
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

// tolerance is the error, in milliseconds, that is not worth a step in history.
const tolerance = 500

// Source returns the node's wall clock and its uptime, in milliseconds.
type Source func() (wall, uptime int64)

// System is the Source for this machine. Its uptime runs on through suspension.
func System() (wall, uptime int64) {
	var ts unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_BOOTTIME, &ts) // Cannot fail on a kernel that Go supports.
	return time.Now().UnixMilli(), time.Duration(ts.Nano()).Milliseconds()
}

// Reading is one moment, in milliseconds.
type Reading struct {
	Time        int64 // Since the Unix epoch.
	Uptime      int64
	Provisional bool // Time is the node's own wall clock, unchecked.
}

// Clock is safe for concurrent use.
type Clock struct {
	source Source

	mu          sync.Mutex
	checked     bool
	origin      int64 // By the aggregator's clock.
	localOrigin int64 // By the node's clock, when it was checked.
}

// New returns a clock that has not been checked.
func New(source Source) *Clock { return &Clock{source: source} }

// Now reads the clock.
func (c *Clock) Now() Reading {
	wall, uptime := c.source()
	c.mu.Lock()
	defer c.mu.Unlock()
	// Either someone set the wall clock, or the machine was paused and uptime is behind.
	if !near(wall-uptime, c.localOrigin, c.localOrigin) {
		c.checked = false
	}
	if !c.checked {
		return Reading{Time: wall, Uptime: uptime, Provisional: true}
	}
	return Reading{Time: c.origin + uptime, Uptime: uptime}
}

// Check learns from an answer that has just come: the question left at the
// uptime asked, and reached and left the aggregator at the given times. It
// returns how far the node's own clock is ahead.
func (c *Clock) Check(asked, arrived, answered int64) time.Duration {
	wall, uptime := c.source()
	// No message arrives before it is sent.
	earliest, latest := answered-uptime, arrived-asked

	c.mu.Lock()
	defer c.mu.Unlock()
	c.localOrigin = wall - uptime
	switch {
	case c.checked && near(c.origin, earliest, latest):
	case near(c.localOrigin, earliest, latest):
		c.origin = c.localOrigin
	default:
		c.origin = (earliest + latest) / 2
	}
	c.checked = true
	return time.Duration(c.localOrigin-c.origin) * time.Millisecond
}

// Correct returns the time of a provisional reading, once the clock is checked.
func (c *Clock) Correct(r Reading, thisBoot bool) int64 {
	c.mu.Lock()
	defer c.mu.Unlock()
	if thisBoot {
		return c.origin + r.Uptime
	}
	// The clock was most likely as wrong then as it is now, unless that puts an
	// earlier boot after this one, as when a dead battery has reset it.
	if corrected := r.Time + c.origin - c.localOrigin; corrected <= c.origin {
		return corrected
	}
	return r.Time
}

func near(v, low, high int64) bool { return low-tolerance <= v && v <= high+tolerance }
