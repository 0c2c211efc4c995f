package gpu

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fleetload/fleetload/agent/gpu/nvmltest"
	"github.com/fleetload/fleetload/shared/snapshot"
)

func TestEachWayToNameADevice(t *testing.T) {
	divided := newItem(snapshot.GPU, "GPU-bbbb", values{snapshot.GPUIndex: 1, snapshot.GPUMinor: 0})
	half := newItem(snapshot.MIGInstance, "MIG-cccc", values{snapshot.GPUIndex: 0, snapshot.GPUFraction: 50 * percent})
	quarter := newItem(snapshot.MIGInstance, "MIG-dddd", values{snapshot.GPUIndex: 1, snapshot.GPUFraction: 25 * percent})
	divided.Notes, half.Parent, quarter.Parent = snapshot.MIGEnabled, divided.ID, divided.ID
	items := []snapshot.Item{
		newItem(snapshot.GPU, "GPU-aaaa", values{snapshot.GPUIndex: 0, snapshot.GPUMinor: 3}), divided, half, quarter,
		newItem(snapshot.Workload, "w", nil),
	}
	for device, want := range map[string]int64{
		"all": 175 * percent, "0": 100 * percent, "GPU-aaaa": 100 * percent, "GPU-aa": 100 * percent, "/dev/nvidia3": 100 * percent,
		"1": 75 * percent, "/dev/nvidia0": 75 * percent, "1:1": 25 * percent, "MIG-cccc": 50 * percent,
		"": unknown, "GPU-": unknown, "2": unknown, "0:0": unknown, "void": unknown, "/dev/nvidiactl": unknown,
	} {
		got := index(t, Attribute(items, workloads{}.of, Assignment{Workload: "w", Device: device}))
		assert.Equal(t, want, valueOf(got.get(snapshot.Workload, "w"), snapshot.WorkloadGPUHeld), device)
	}
}

func TestAnAssignedGPUIsHeldWithoutAProcess(t *testing.T) {
	const busy, memory, held = snapshot.ShareBusy, snapshot.ShareMemoryBytes, snapshot.ShareHeld
	whole, replica := Assignment{"holder", "all", 0}, Assignment{"holder", "all", 4}
	working := newProcess("a", "", 1, values{busy: 40 * percent})
	for name, c := range map[string]struct {
		gpu       values
		processes []snapshot.Item
		owner     string // Of the process.
		assigned  []Assignment
		want      map[string]values
	}{
		"idle": {
			gpu: values{snapshot.GPUBusy: 0}, assigned: []Assignment{whole, whole},
			want: map[string]values{"holder": {busy: 0, memory: 0, held: 100 * percent}},
		},
		"not read": {
			assigned: []Assignment{whole},
			want:     map[string]values{"holder": {held: 100 * percent}},
		},
		"used between two snapshots": {
			gpu: values{snapshot.GPUBusy: 40 * percent}, assigned: []Assignment{whole},
			want: map[string]values{"holder": {busy: 40 * percent, held: 100 * percent}},
		},
		"used by a process that may be the holder's": {
			gpu: values{snapshot.GPUBusy: 40 * percent}, processes: []snapshot.Item{working}, assigned: []Assignment{whole},
			want: map[string]values{"holder": {held: 100 * percent}, "": {busy: 40 * percent, held: 0}},
		},
		"used by another": {
			gpu: values{snapshot.GPUBusy: 40 * percent}, processes: []snapshot.Item{working}, owner: "other", assigned: []Assignment{whole},
			want: map[string]values{"holder": {busy: 0, memory: 0, held: 50 * percent}, "other": {busy: 40 * percent, held: 50 * percent}},
		},
		"replicas": {
			gpu: values{snapshot.GPUBusy: 40 * percent}, processes: []snapshot.Item{working}, owner: "other",
			assigned: []Assignment{replica, replica, {"other", "all", 4}},
			want:     map[string]values{"holder": {busy: 0, memory: 0, held: 50 * percent}, "other": {busy: 40 * percent, held: 25 * percent}},
		},
	} {
		got := map[string]values{}
		for _, item := range Attribute(append(c.processes, newItem(snapshot.GPU, "a", c.gpu)), workloads{1: c.owner}.of, c.assigned...) {
			if item.Kind == snapshot.GPUShare {
				got[userOf(&item)] = valuesOf(item)
			}
		}
		assert.Equal(t, c.want, got, name)
	}
}

func TestAHolderOfTwoGPUsThatUsesOne(t *testing.T) {
	t.Parallel()
	items := newRig(t, nvmltest.OneUnused).Read(t.Context())
	got := index(t, Attribute(items, workloads{100: "docker/a"}.of, Assignment{Workload: "docker/a", Device: "all"}))
	assert.EqualValues(t, 40*percent, valueOf(got.share(gpu0, "docker/a"), snapshot.ShareBusy))
	assert.Equal(t, values{snapshot.ShareBusy: 0, snapshot.ShareMemoryBytes: 0, snapshot.ShareHeld: snapshot.Whole}, valuesOf(got.share(gpu1, "docker/a")))
}

func TestAGPUGivenByNumberIsHeldWhileItIsUnread(t *testing.T) {
	t.Parallel()
	r := newRig(t, nvmltest.Complete)
	share := func() snapshot.Item {
		return index(t, Attribute(r.Read(t.Context()), workloads{}.of, Assignment{Workload: "docker/a", Device: "1"})).share(gpu1, "docker/a")
	}
	r.read()
	require.NoError(t, r.Release(time.Hour))
	assert.Equal(t, values{snapshot.ShareHeld: snapshot.Whole}, valuesOf(share()))

	r.become(nvmltest.Removed)
	r.Resume()
	assert.Zero(t, share())
}
