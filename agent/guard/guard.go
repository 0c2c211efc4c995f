// Package guard makes calls that may never return, such as statfs on a dead
// file server.
//
// A Call has at most one goroutine in flight, so a hang leaks one thread
// however often it is retried. A hang is waited for once, and a result that
// comes late is dropped, never passed off as fresh.
package guard

import "context"

// Call guards one repeated call. The zero value is ready to use, by one
// goroutine at a time.
type Call[T any] struct {
	result  chan T // Nil when no call is outstanding.
	overdue bool
}

// Start runs f in the background, unless the previous call is still running.
func (c *Call[T]) Start(f func() T) {
	if c.result != nil {
		select {
		case <-c.result: // Only receiving it orders that call's writes before the next one's.
		default:
			return
		}
	}
	result := make(chan T, 1)
	c.result, c.overdue = result, false
	go func() { result <- f() }()
}

// Wait returns the result of the call begun by Start. It reports false if ctx
// ends first, or at once if an earlier Wait gave up on the same call.
func (c *Call[T]) Wait(ctx context.Context) (value T, ok bool) {
	if c.overdue {
		return value, false
	}
	select {
	case value = <-c.result:
	case <-ctx.Done():
		// Another call may have used up a shared deadline after this one finished.
		if len(c.result) == 0 {
			c.overdue = true
			return value, false
		}
		value = <-c.result
	}
	c.result = nil
	return value, true
}
