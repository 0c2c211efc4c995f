package sampler

import (
	"context"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fleetload/fleetload/agent/clock"
	"github.com/fleetload/fleetload/agent/spool"
	"github.com/fleetload/fleetload/shared/frame"
	"github.com/fleetload/fleetload/shared/snapshot"
)

var agent = snapshot.Agent{Interval: time.Second}

func TestAStuckCgroupStopsNothingElse(t *testing.T) {
	s := New(Config{Root: t.TempDir(), GPUChild: []string{"true"}, Agent: agent, Clock: clock.New(clock.System)})
	defer s.Close()
	s.cgroupCall.Start(func() []snapshot.Item {
		<-t.Context().Done()
		return nil
	})
	for range 2 {
		ctx, cancel := context.WithTimeout(t.Context(), 300*time.Millisecond)
		taken, _ := s.Take(ctx, spool.Losses{})
		cancel()
		workloads, _ := taken.Collector(snapshot.WorkloadCollector)
		_, hostReported := taken.Collector(snapshot.HostCollector)
		assert.Equal(t, snapshot.Stuck, workloads.State)
		assert.True(t, hostReported)
	}
}

func TestARestartedAgentSpeaksForNoMomentTwice(t *testing.T) {
	const boot = 7
	restarted := snapshot.Agent{Interval: time.Second, PreviousRun: 1}
	earlier := &Sampler{Config: Config{Agent: agent}, Boot: boot}
	last, err := snapshot.New(snapshot.Header{Run: 1, Seq: 1}, agent, []snapshot.Item{earlier.stamp(5000, spool.Losses{})}).Encode()
	require.NoError(t, err)
	span := func(agent snapshot.Agent, boot int64, inherited []byte, uptime int64) int64 {
		s := &Sampler{Config: Config{Agent: agent}, Boot: boot}
		s.follow(inherited)
		span, _ := s.stamp(uptime, spool.Losses{}).Get(snapshot.StampSpanMillis)
		return span
	}
	assert.EqualValues(t, 300, span(restarted, boot, last, 5300), "a quick restart")
	assert.EqualValues(t, 2000, span(restarted, boot, last, 60_000), "a slow one")
	assert.EqualValues(t, 0, span(restarted, boot, nil, 5300), "with an empty spool")
	assert.EqualValues(t, 1000, span(agent, boot+1, last, 5300), "a reboot")
}

func TestACrowdedNodeStillSendsAValidSnapshot(t *testing.T) {
	items := []snapshot.Item{{Key: frame.Key{Kind: snapshot.Filesystem, ID: strings.Repeat("/deep", 200)}}}
	tags := snapshot.Facts{Name: "train", Groups: slices.Repeat([]string{"researchers"}, 64), Labels: map[string]string{"team": "vision"}}
	for i := range 3000 {
		for _, kind := range []frame.Kind{snapshot.GPUProcess, snapshot.Workload} {
			items = append(items, snapshot.Item{Key: frame.Key{Kind: kind, ID: strconv.Itoa(i)}, Facts: tags})
		}
	}
	for _, id := range []string{snapshot.GPUCollector, snapshot.HostCollector, snapshot.WorkloadCollector} {
		items = append(items, snapshot.Item{Key: frame.Key{Kind: snapshot.Collector, ID: id}})
	}
	msg, err := snapshot.New(snapshot.Header{Run: 1, Seq: 1}, agent, fit(items)).Encode()
	require.NoError(t, err)
	s, err := snapshot.Decode(msg, nil)
	require.NoError(t, err)

	assert.Len(t, s.Items(snapshot.Workload), 3000)
	assert.Equal(t, snapshot.Facts{Name: "train", Groups: tags.Groups[:4]}, s.Items(snapshot.Workload)[0].Facts)
	collectors := s.Items(snapshot.Collector)
	assert.Contains(t, collectors[0].Detail, "1907 parts were left out")
	assert.Contains(t, collectors[1].Detail, "1 parts were left out")
	assert.Equal(t, snapshot.OK, collectors[2].State)
}
