package e2e

import (
	"context"
	"sync"
	"testing"
	"time"

	"github.com/rs/zerolog"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fleetload/fleetload/agent/clock"
	"github.com/fleetload/fleetload/agent/courier"
	"github.com/fleetload/fleetload/agent/spool"
	"github.com/fleetload/fleetload/aggregator/api"
	"github.com/fleetload/fleetload/e2e/harness"
	"github.com/fleetload/fleetload/shared/frame"
	"github.com/fleetload/fleetload/shared/snapshot"
)

// The built agent's clock cannot be set, so this drives its courier directly.
func TestABacklogFromAWrongClockLandsAtTheRightTimesNewestFirst(t *testing.T) {
	t.Parallel()
	const run, boot, count, interval, decade = 5, 6, 600, 10_000, 10 * 365 * 86_400_000
	a := harness.Serve(t)
	observer := stockClient(t, createToken(t, a, "--role", "admin"))
	seen, err := observer.SubscribeSync("fleetload.v1.snapshot.n1")
	require.NoError(t, err)
	require.NoError(t, observer.Flush())

	queue, err := spool.Open(t.TempDir(), 1<<17, zerolog.Nop()) // Small, for many files.
	require.NoError(t, err)
	defer queue.Close()
	wrong := func() (int64, int64) {
		wall, uptime := clock.System()
		return wall - decade, uptime + count*interval
	}
	c := courier.New(courier.Config{Token: a.Token("agent"), Node: "n1", Run: run, Boot: boot, Spool: queue, Clock: clock.New(wrong)})

	wall, uptime := wrong()
	var newest spool.Entry
	for seq := range int64(count) {
		ago := (count - 1 - seq) * interval
		stamp := snapshot.Item{Key: frame.Key{Kind: snapshot.Stamp}}
		stamp.Set(snapshot.StampBoot, boot)
		stamp.Set(snapshot.StampUptimeMillis, uptime-ago)
		newest = spool.Entry{Header: snapshot.Header{Run: run, Seq: uint64(seq + 1), Time: wall - ago}, Provisional: true}
		newest.Message, err = snapshot.New(newest.Header, snapshot.Agent{Interval: interval * time.Millisecond}, []snapshot.Item{stamp}).Encode()
		require.NoError(t, err)
		require.NoError(t, queue.Append(newest))
	}
	c.Offer(newest)
	deliver := func() (stop func()) {
		ctx, cancel := context.WithCancel(t.Context())
		var running sync.WaitGroup
		running.Go(func() { assert.NoError(t, c.Deliver(ctx)) })
		return func() { cancel(); running.Wait() }
	}

	stop := deliver()
	for i := range uint64(count) {
		msg, err := seen.NextMsg(harness.Patience)
		require.NoError(t, err)
		h, err := snapshot.DecodeHeader(msg.Data)
		require.NoError(t, err)
		require.Equal(t, (i+count-1)%count+1, h.Seq)
	}
	stop()
	assert.NotEmpty(t, queue.Runs(), "received is not yet stored")
	harness.Call(a, api.Flush, api.FlushInput{})
	history := rawHistory(a, "n1")
	require.Len(t, history, count)
	assert.WithinDuration(t, time.UnixMilli(wall+decade), history[count-1].Time, 5*time.Second)
	assert.Equal(t, (count-1)*interval*time.Millisecond, history[count-1].Time.Sub(history[0].Time))

	defer deliver()()
	harness.Await(t, "the spool is released", func() bool { return len(queue.Runs()) == 0 })
}
