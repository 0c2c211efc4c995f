package gpu

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/fleetload/fleetload/shared/frame"
	"github.com/fleetload/fleetload/shared/snapshot"
)

type workloads map[int]string

func (w workloads) of(pid int) string { return w[pid] }

func newItem(kind frame.Kind, id string, v values) snapshot.Item {
	return part{Key: frame.Key{Kind: kind, ID: id}, Values: v}.item()
}

func newProcess(uuid, instance string, pid int, v values) snapshot.Item {
	item := newItem(snapshot.GPUProcess, snapshot.GPUProcessID(uuid, pid), v)
	item.Device = instance
	return item
}

func TestAttributeSumsProcessesAndGPUs(t *testing.T) {
	got := index(t, Attribute([]snapshot.Item{
		newItem(snapshot.GPU, "a", values{snapshot.GPUBusy: 90 * percent}),
		newItem(snapshot.GPU, "b", values{snapshot.GPUBusy: 50 * percent}),
		newProcess("a", "", 1, values{snapshot.ShareBusy: 30 * percent, snapshot.ShareMemoryBytes: 100}),
		newProcess("a", "", 2, values{snapshot.ShareBusy: 20 * percent, snapshot.ShareMemoryBytes: 20}),
		newProcess("a", "", 9, values{snapshot.ShareBusy: 10 * percent, snapshot.ShareMemoryBytes: 7}),
		newProcess("b", "", 1, values{snapshot.ShareBusy: 45 * percent, snapshot.ShareMemoryBytes: 3}),
		newItem(snapshot.Workload, "slurm/1", values{snapshot.WorkloadCPUMicros: 5}),
		newItem(snapshot.Workload, "slurm/2", nil),
	}, workloads{1: "slurm/1", 2: "slurm/1"}.of))

	assert.Equal(t, values{
		snapshot.WorkloadCPUMicros:      5,
		snapshot.WorkloadGPUBusy:        95 * percent,
		snapshot.WorkloadGPUMemoryBytes: 123,
		snapshot.WorkloadGPUHeld:        150 * percent,
	}, valuesOf(got.get(snapshot.Workload, "slurm/1")))
	assert.Empty(t, valuesOf(got.get(snapshot.Workload, "slurm/2")))
	assert.Zero(t, got.share("a", "slurm/1").Notes)
	assert.Equal(t, values{snapshot.ShareBusy: 10 * percent, snapshot.ShareMemoryBytes: 7, snapshot.ShareHeld: 50 * percent},
		valuesOf(got.share("a", "")), "an unresolved pid is unattributed")
}

func TestAttributeWithoutSamples(t *testing.T) {
	items := []snapshot.Item{
		newItem(snapshot.GPU, "a", values{snapshot.GPUBusy: 80 * percent}),
		newProcess("a", "", 1, nil),
		newProcess("a", "", 2, nil),
		newItem(snapshot.Workload, "user/1", nil),
	}

	alone := index(t, Attribute(items, workloads{1: "user/1", 2: "user/1"}.of))
	assert.Equal(t, values{snapshot.WorkloadGPUBusy: 80 * percent, snapshot.WorkloadGPUHeld: snapshot.Whole},
		valuesOf(alone.get(snapshot.Workload, "user/1")))
	assert.Equal(t, snapshot.EstimatedShare, alone.share("a", "user/1").Notes)

	shared := index(t, Attribute(items, workloads{1: "user/1", 2: "user/2"}.of))
	assert.Equal(t, values{snapshot.WorkloadGPUHeld: 50 * percent}, valuesOf(shared.get(snapshot.Workload, "user/1")))
}

func TestAttributeCountsMIGInstancesByTheirSize(t *testing.T) {
	got := index(t, Attribute([]snapshot.Item{
		newItem(snapshot.GPU, "a", nil),
		newItem(snapshot.MIGInstance, "half", values{snapshot.GPUFraction: 50 * percent, snapshot.GPUBusy: 60 * percent}),
		newItem(snapshot.MIGInstance, "quarter", values{snapshot.GPUFraction: 25 * percent}),
		newProcess("a", "half", 1, nil),
		newProcess("a", "quarter", 2, nil),
	}, workloads{1: "slurm/1", 2: "slurm/2"}.of))

	assert.Equal(t, values{snapshot.ShareBusy: 30 * percent, snapshot.ShareHeld: 50 * percent}, valuesOf(got.share("a", "slurm/1")))
	assert.Equal(t, values{snapshot.ShareHeld: 25 * percent}, valuesOf(got.share("a", "slurm/2")))
}

// drawNode makes a node whose figures may be missing and may contradict each other.
func drawNode(t *rapid.T) ([]snapshot.Item, workloads) {
	draw := func(limits values) values {
		v := values{}
		for column := range frame.AllColumns.All() { // In a fixed order, so that a seed repeats.
			if limit, ok := limits[column]; ok && rapid.IntRange(0, 4).Draw(t, "known") > 0 {
				v[column] = rapid.Int64Range(0, limit).Draw(t, "value")
			}
		}
		return v
	}
	ids := []string{"", "slurm/1", "slurm/2", "docker/c"}
	var items []snapshot.Item
	for _, id := range ids[1:] {
		items = append(items, newItem(snapshot.Workload, id, values{snapshot.WorkloadCPUMicros: 1}))
	}
	owners := workloads{}
	for pid := range 6 {
		owners[pid] = rapid.SampledFrom(ids).Draw(t, "owner")
	}
	for g := range rapid.IntRange(1, 3).Draw(t, "gpus") {
		uuid := fmt.Sprint("gpu", g)
		items = append(items, newItem(snapshot.GPU, uuid, draw(values{snapshot.GPUBusy: snapshot.Whole, snapshot.GPUMemoryUsedBytes: implausible})))
		units := []string{""}
		if rapid.Bool().Draw(t, "mig") {
			units = []string{uuid + "a", uuid + "b", uuid + "c"}
			for _, id := range units {
				items = append(items, newItem(snapshot.MIGInstance, id, draw(values{snapshot.GPUBusy: snapshot.Whole, snapshot.GPUFraction: snapshot.Whole})))
				items[len(items)-1].Parent = uuid
			}
		}
		for pid := range rapid.IntRange(0, len(owners)).Draw(t, "processes") {
			v := draw(values{snapshot.ShareBusy: snapshot.Whole, snapshot.ShareMemoryBytes: implausible})
			items = append(items, newProcess(uuid, rapid.SampledFrom(units).Draw(t, "unit"), pid, v))
		}
	}
	return items, owners
}

func TestAttributeNeverExceedsTheDevice(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		items, owners := drawNode(t)
		assigned := rapid.SliceOfN(rapid.Custom(func(t *rapid.T) Assignment {
			return Assignment{
				Workload: rapid.SampledFrom([]string{"slurm/1", "docker/c"}).Draw(t, "workload"),
				Device:   rapid.SampledFrom([]string{"all", "gpu0a", "gpu1b"}).Draw(t, "device"),
				Replicas: rapid.IntRange(0, 2).Draw(t, "replicas"),
			}
		}), 0, 4).Draw(t, "assigned")
		before := fmt.Sprint(items)
		result := Attribute(items, owners.of, assigned...)
		require.Equal(t, before, fmt.Sprint(items), "the input is unchanged")
		require.Equal(t, result, Attribute(items, owners.of, assigned...), "the output is repeatable")

		got := index(t, result)
		totals := map[frame.Key]values{} // By kind and GPU.
		for _, item := range result {
			if item.Kind != snapshot.GPUProcess && item.Kind != snapshot.GPUShare {
				continue
			}
			key := frame.Key{Kind: item.Kind, ID: gpuOf(&item)}
			if totals[key] == nil {
				totals[key] = values{}
			}
			for column, value := range item.All() {
				totals[key][column] += value
			}
			if item.Kind == snapshot.GPUProcess {
				require.NotZero(t, got.share(key.ID, item.Parent), "every process is in a share")
			}
		}
		for key, total := range totals {
			gpu := got.gpu(key.ID)
			require.LessOrEqual(t, total[snapshot.ShareBusy], valueOr(gpu, snapshot.GPUBusy, snapshot.Whole))
			require.LessOrEqual(t, total[snapshot.ShareHeld], int64(snapshot.Whole))
			if used, ok := gpu.Get(snapshot.GPUMemoryUsedBytes); ok {
				require.LessOrEqual(t, total[snapshot.ShareMemoryBytes], used)
			}
		}
		for _, item := range items {
			if after := got[item.Key]; item.Kind == snapshot.GPUProcess {
				require.Equal(t, item.Columns(), after.Columns(), "what is unknown stays so")
				changed := valueOf(item, snapshot.ShareBusy) != valueOf(after, snapshot.ShareBusy)
				require.Equal(t, changed, after.Notes == snapshot.EstimatedShare, "exactly the estimates are marked")
			}
		}
	})
}
