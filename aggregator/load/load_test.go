package load_test

import (
	"encoding/json"
	"math"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fleetload/fleetload/aggregator/load"
	"github.com/fleetload/fleetload/shared/frame"
	"github.com/fleetload/fleetload/shared/resource"
	"github.com/fleetload/fleetload/shared/snapshot"
)

type columns = map[frame.Column]int64

func item(kind frame.Kind, id string, values columns) snapshot.Item {
	it := snapshot.Item{Key: frame.Key{Kind: kind, ID: id}}
	for c, v := range values {
		it.Set(c, v)
	}
	return it
}

func snap(items ...snapshot.Item) *snapshot.Snapshot {
	return snapshot.New(snapshot.Header{}, snapshot.Agent{}, items)
}

// host has two CPUs whose counters are each 10,000 plus the given change.
func host(boot, uptime int64, change columns) frame.Frame {
	values := columns{snapshot.HostCPUs: 2}
	for c := snapshot.HostCPUUser; c <= snapshot.HostCPUSteal; c++ {
		values[c] = 10_000
	}
	for c, v := range change {
		values[c] += v
	}
	stamp := item(snapshot.Stamp, "", columns{snapshot.StampBoot: boot, snapshot.StampUptimeMillis: uptime})
	return snap(stamp, item(snapshot.Host, "", values)).Frame
}

func TestCPU(t *testing.T) {
	const user, system, idle, iowait, steal = snapshot.HostCPUUser, snapshot.HostCPUSystem, snapshot.HostCPUIdle, snapshot.HostCPUIOWait, snapshot.HostCPUSteal
	unknown, half := load.CPUShares{}, columns{user: 1000, idle: 1000}
	for name, c := range map[string]struct {
		after frame.Frame
		want  load.CPUShares
	}{
		"steal and iowait are not busy": {
			host(1, 10_000, columns{user: 400, system: 100, idle: 900, iowait: 400, steal: 200}),
			load.CPUShares{Busy: 250_000, IOWait: 200_000, Steal: 100_000},
		},
		"iowait steps back":         {host(1, 10_000, columns{user: 1000, idle: 1000, iowait: -3}), load.CPUShares{Busy: 500_000}},
		"steal leaps back":          {host(1, 10_000, columns{user: 1000, idle: 1000, steal: -9000}), load.CPUShares{Busy: 500_000}},
		"a snapshot was lost":       {host(1, 20_000, columns{user: 1000, idle: 3000}), load.CPUShares{Busy: 250_000}},
		"steal leaps forward":       {host(1, 10_000, columns{user: 1000, steal: math.MaxInt64 / 2}), unknown},
		"a counter was reset":       {host(1, 10_000, columns{user: -9000, idle: 1000}), unknown},
		"a reboot":                  {host(2, 10_000, half), unknown},
		"a CPU was added":           {host(1, 10_000, columns{user: 1000, snapshot.HostCPUs: 1}), unknown},
		"nothing moved":             {host(1, 10_000, nil), unknown},
		"the last is from ages ago": {host(1, load.ReachMillis+1, half), unknown},
	} {
		got, ok := load.Between(host(1, 0, nil), c.after).Host().CPU()
		assert.Equal(t, c.want, got, name)
		assert.Equal(t, c.want != unknown, ok, name)
	}
}

func TestARateStartsAfreshWhenItsCounterDoes(t *testing.T) {
	const sent, devices = snapshot.HostNetworkSentBytes, snapshot.HostDeviceSet
	before := host(1, 0, columns{sent: 500, devices: 1})
	rate := func(after columns) []any {
		r, ok := load.Between(before, host(1, 10_000, after)).Host().RateWhile(sent, devices)
		return []any{r, ok}
	}
	assert.Equal(t, []any{int64(70), true}, rate(columns{sent: 1200, devices: 1}))
	assert.Equal(t, []any{int64(0), false}, rate(columns{sent: 100, devices: 1}))
	assert.Equal(t, []any{int64(0), false}, rate(columns{sent: 1e15, devices: 2}))
}

func TestDimensionsStayApart(t *testing.T) {
	const used, free, total, workspace = snapshot.FilesystemUsedBytes, snapshot.FilesystemFreeBytes, snapshot.FilesystemTotalBytes, snapshot.FilesystemWorkspace
	lost := item(snapshot.GPU, "c", nil)
	lost.State = snapshot.Lost
	s := snap(
		item(snapshot.Host, "", columns{snapshot.HostCPUs: 8, snapshot.HostMemoryTotalBytes: 1000, snapshot.HostMemoryAvailableBytes: 900}),
		item(snapshot.Filesystem, "/", columns{total: 1 << 62, used: 3 << 58, free: 1 << 58, workspace: 1}),
		item(snapshot.Filesystem, "/nfs", columns{total: 100, used: 99, free: 1, workspace: 0}),
		item(snapshot.GPU, "a", columns{snapshot.GPUBusy: 900_000, snapshot.GPUMemoryUsedBytes: 0, snapshot.GPUMemoryTotalBytes: 80}),
		item(snapshot.GPU, "b", columns{snapshot.GPUBusy: 100_000, snapshot.GPUMemoryUsedBytes: 80, snapshot.GPUMemoryTotalBytes: 80}),
		lost,
	)
	sample := load.Between(frame.Frame{}, s.Frame).Sample()
	data, err := json.Marshal(sample.Load())
	require.NoError(t, err)
	assert.JSONEq(t, `{"cpu": null, "memory": 0.1, "disk": 0.75, "gpu": 0.9, "gpu_memory": 1}`, string(data))
	assert.Equal(t, resource.Vector{"cpu": 8000, "memory": 1000, "disk": 1 << 62, "gpu": 2000, "gpu_memory": 160}, load.Capacity(s))

	var fleet load.Mean
	fleet.AddSample(sample)
	fleet.AddSample(load.Sample{}) // A node that reported nothing is not idle.
	data, err = json.Marshal(fleet.Load())
	require.NoError(t, err)
	assert.JSONEq(t, `{"cpu": null, "memory": 0.1, "disk": 0.75, "gpu": 0.5, "gpu_memory": 0.5}`, string(data))
}
