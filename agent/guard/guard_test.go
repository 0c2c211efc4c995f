package guard_test

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/fleetload/fleetload/agent/guard"
)

func TestHangIsWaitedForOnceAndItsResultDropped(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var call guard.Call[string]
		try := func(f func() string) (string, time.Duration) {
			ctx, cancel := context.WithTimeout(t.Context(), time.Second)
			defer cancel()
			start := time.Now()
			call.Start(f)
			value, ok := call.Wait(ctx)
			require.Equal(t, value != "", ok)
			return value, time.Since(start)
		}
		release := make(chan string)
		fresh := func() string { return "fresh" }

		value, waited := try(func() string { return <-release })
		require.Empty(t, value)
		require.Equal(t, time.Second, waited)

		value, waited = try(fresh)
		require.Empty(t, value, "no second call starts beside a hung one")
		require.Zero(t, waited)

		release <- "stale"
		synctest.Wait()
		value, _ = try(fresh)
		require.Equal(t, "fresh", value)
	})
}

func TestFinishedCallOutlivesTheDeadline(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ended, cancel := context.WithCancel(t.Context())
		cancel()
		var call guard.Call[int]
		for i := range 50 { // select picks at random among ready cases.
			call.Start(func() int { return i })
			synctest.Wait()
			value, ok := call.Wait(ended)
			require.True(t, ok)
			require.Equal(t, i, value)
		}
	})
}
