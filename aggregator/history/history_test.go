package history_test

import (
	"encoding/binary"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fleetload/fleetload/aggregator/block"
	"github.com/fleetload/fleetload/aggregator/history"
	"github.com/fleetload/fleetload/aggregator/load"
	"github.com/fleetload/fleetload/aggregator/store"
	"github.com/fleetload/fleetload/e2e/sim"
)

// atEachStage checks that an answer holds in memory, flushed, merged and reopened.
func (f *fixture) atEachStage(check func()) {
	for _, stage := range []func(){func() {}, f.flush, f.merge, f.reopen} {
		stage()
		check()
	}
}

func TestMeansAreWeightedByTimeAndGapsStayGaps(t *testing.T) {
	f := newFixture(t, history.Retention{})
	f.add("n", gpuRow(30*second, 30*second, 10), gpuRow(80*second, 50*second, 90), gpuRow(200*second, 10*second, 30))

	f.atEachStage(func() {
		minutes := f.steps("n", history.NodeLoad, 0, 4*minute, minute)
		for i, want := range []history.Figures{
			{Observed: minute, Mean: 0.5, Highest: 0.9, Peak: 0.5, HasPeak: true},
			{Observed: 20 * second, Mean: 0.9, Highest: 0.9, Peak: 0.9, HasPeak: true},
			{},
			{Observed: 10 * second, Mean: 0.3, Highest: 0.3, Peak: 0.3, HasPeak: true},
		} {
			assert.Equal(t, want, minutes[i].Figures[load.GPU], "minute %d", i)
			assert.Zero(t, minutes[i].Figures[load.CPU], "unknown is not zero")
		}
		whole := f.steps("n", gpuKey(0), 0, hour, hour)[0].Figures[0]
		assert.InDelta(t, (0.1*30+0.9*50+0.3*10)/90, whole.Mean, 1e-12)
		assert.Equal(t, history.Figures{Observed: 90 * second, Mean: whole.Mean, Highest: 0.9, Peak: 0.9, HasPeak: true}, whole)

		cut := f.steps("n", history.NodeLoad, 20*second, 40*second, minute)[0].Figures[load.GPU]
		assert.Equal(t, history.Figures{Observed: 20 * second, Mean: 0.5, Highest: 0.9}, cut)
	})
}

func TestANodeIsItsBusiestGPUAndAFleetTheMeanOfAll(t *testing.T) {
	f := newFixture(t, history.Retention{})
	f.add("three", gpuRow(minute, minute, 100, 0, 0), gpuRow(2*minute, minute, 40, 0, 0))
	f.add("one", gpuRow(minute, minute, 20))
	span := history.Span{From: epoch, To: epoch + minute}

	f.atEachStage(func() {
		fleet, err := f.FleetSteps(t.Context(), span.Grid(minute))
		require.NoError(t, err)
		assert.Equal(t, history.Figures{Observed: 4 * minute, Mean: 0.3}, fleet[0].Figures[load.GPU])

		peaks, err := f.Peaks(t.Context(), []string{"one", "three", "absent"}, history.Span{From: epoch, To: epoch + day})
		require.NoError(t, err)
		var one, three load.Load
		one.Set(load.GPU, 0.2)
		three.Set(load.GPU, 1)
		assert.Equal(t, []load.Load{one, three, {}}, peaks)
	})
}

func TestAPoolsMeansOverALongAndRaggedSpan(t *testing.T) {
	f := newFixture(t, history.Retention{})
	for at := 5 * minute; at <= 2*day; at += 5 * minute {
		f.add("n", gpuRow(at, minute, at/(5*minute)%100))
	}
	span := history.Span{From: epoch + 3*hour + 20*minute, To: epoch + 40*hour + 35*minute}

	f.atEachStage(func() {
		pool, err := f.PoolSteps(t.Context(), []string{"n"}, span.Grid(5*minute))
		require.NoError(t, err)
		require.Len(t, pool, 447)
		for _, b := range pool {
			percent := (b.To - epoch) / (5 * minute) % 100
			require.Equal(t, history.Figures{Observed: minute, Mean: float64(percent) / 100}, b.Figures[load.GPU])
		}
	})
}

func TestRetentionFreesDiskAndKeepsCoarserLevels(t *testing.T) {
	f := newFixture(t, history.Retention{Raw: 24 * time.Hour, Minutes: 72 * time.Hour})
	node := sim.NewNode(sim.Small, 0)
	for at := range 8 * hour / (10 * second) {
		f.add("n", rowOf(node.Next(time.UnixMilli(epoch+hour+at*10*second))))
	}
	f.merge()
	assert.Equal(t, []int{0, 1}, []int{f.keys(store.ShortBlocks), f.keys(store.LongBlocks)}, "no key per sample")
	hours, minutes := f.steps("n", history.NodeLoad, 0, day, hour), f.steps("n", history.NodeLoad, 0, day, minute)
	size, firstDay := f.store.Size(), binary.BigEndian.AppendUint32(nil, uint32(epoch/day))

	f.runUntil(epoch + 2*day + 3*hour)
	require.NoError(t, f.Expire())
	assert.Less(t, f.store.Size(), size*2/3)
	assert.Empty(t, f.snapshots("n", history.NodeLoad))
	assert.Equal(t, minutes, f.steps("n", history.NodeLoad, 0, day, minute))
	_, err := f.Steps("n", history.NodeLoad, history.Span{From: epoch, To: epoch + hour}.Grid(second))
	require.ErrorIs(t, err, history.ErrExpired)

	for _, now := range []int64{f.now, epoch + 5*day} {
		f.runUntil(now)
		require.NoError(t, f.Expire())
		// A row so late that its neighbours are gone must not replace what they added up to.
		f.add("n", rowOf(sim.NewNode(sim.Small, 1).Next(time.UnixMilli(epoch+3*hour+now/day))))
		f.atEachStage(func() { assert.Equal(t, hours, f.steps("n", history.NodeLoad, 0, day, hour)) })
	}
	require.NoError(t, f.Expire())
	assert.Zero(t, f.keys(store.LoadMinutes, firstDay...)+f.keys(store.DetailMinutes, firstDay...))
	_, err = f.Steps("n", history.NodeLoad, history.Span{From: epoch, To: epoch + hour}.Grid(minute))
	require.ErrorContains(t, err, "in whole hours")
}

func TestAClockThatJumpsAheadAndBackCostsNothing(t *testing.T) {
	f := newFixture(t, history.Retention{Raw: 24 * time.Hour, Minutes: 24 * time.Hour, Hours: 24 * time.Hour})
	f.runUntil(epoch + day + 20*hour)
	f.merge()
	right, want := f.now, f.steps("other", history.NodeLoad, day, 2*day, minute)

	f.now += 3000 * day
	f.runUntil(f.now + 3*hour)
	f.merge()
	require.NoError(t, f.Expire())

	f.now = right
	require.NoError(t, f.Expire())
	assert.Len(t, f.snapshots("other", history.NodeLoad), 44+3)
	assert.Equal(t, want, f.steps("other", history.NodeLoad, day, 2*day, minute))
	f.runUntil(right + hour)
	f.merge()
	assert.False(t, f.MergeDue(), "merges keep to their period")

	r := f.store.Read()
	defer r.Close()
	require.NoError(t, r.Get(store.LastRows.Key("other"), func(data []byte) error {
		rows, err := block.Decode(data, nil)
		assert.Equal(t, f.now, rows[0].Time, "new rows follow on from the present")
		return err
	}))
}

func TestHistoryAgesWhileTheDiskIsFull(t *testing.T) {
	f := newFixture(t, history.Retention{Raw: 48 * time.Hour})
	f.runUntil(epoch + day + 20*hour)
	f.merge()
	free, err := f.store.Free()
	require.NoError(t, err)
	f.minFree = 2 * free
	f.reopen()
	require.NoError(t, f.Expire())
	before := f.keys(store.LongBlocks)

	f.now += day + 12*hour
	require.NoError(t, f.Expire())
	assert.Equal(t, before-1, f.keys(store.LongBlocks))
}

func TestMergingFallsDue(t *testing.T) {
	f := newFixture(t, history.Retention{})
	f.add("n", gpuRow(minute, minute, 1))
	f.flush()
	assert.False(t, f.MergeDue())
	f.now += 4 * hour
	f.reopen()
	assert.True(t, f.MergeDue(), "a restart does not put it off")
	f.merge()
	assert.False(t, f.MergeDue())
}
