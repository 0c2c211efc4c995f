package sim

import (
	"fmt"
	"strconv"

	"github.com/fleetload/fleetload/shared/frame"
	"github.com/fleetload/fleetload/shared/snapshot"
)

// job is a Slurm job that holds one slot of a node.
type job struct {
	snapshot.Item
	pid        int
	cpu, gpu   float64 // How hard it is working, from 0 to 1.
	gpuMemory  int64
	wastesGPUs bool
}

func (n *Node) newJob() *job {
	n.number++
	j := &job{
		Item: snapshot.Item{
			Key:   frame.Key{Kind: snapshot.Workload, ID: snapshot.WorkloadID(snapshot.Slurm, strconv.Itoa(n.number))},
			Facts: snapshot.Facts{User: fmt.Sprintf("sim-user-%02d", n.rng.IntN(40))},
		},
		pid: 1000 + n.rng.IntN(4e6), cpu: n.rng.Float64(), gpu: 0.4 + 0.6*n.rng.Float64(),
		gpuMemory: (1000 + n.rng.Int64N(75_000)) << 20, wastesGPUs: n.rng.IntN(6) == 0,
	}
	limit := int64(400 * gib / n.shape.Slots / page * page)
	j.Set(snapshot.WorkloadInstance, int64(n.number))
	j.Set(snapshot.WorkloadCPULimit, int64(max(56/n.shape.Slots, 1))*snapshot.Whole)
	j.Set(snapshot.WorkloadMemoryLimitBytes, limit)
	j.Set(snapshot.WorkloadAnonymousBytes, n.rng.Int64N(limit/page*3/4)*page)
	for _, c := range []frame.Column{snapshot.WorkloadThrottledPeriods, snapshot.WorkloadThrottledMicros, snapshot.WorkloadSharedBytes, snapshot.WorkloadOOMKills} {
		j.Set(c, 0)
	}
	return j
}

// stepJobs starts, ends and runs jobs. It returns their parts, and the cores and bytes that they use.
func (n *Node) stepJobs(ms int64) (items []snapshot.Item, cores float64, used int64) {
	turnover := float64(ms) / float64(n.shape.JobTime.Milliseconds())
	for slot, j := range n.jobs {
		switch chance := n.rng.Float64(); {
		case j == nil && (chance < 4*turnover || n.seq == 1 && chance < 0.8):
			j = n.newJob()
		case chance < turnover:
			j = nil
		}
		if n.jobs[slot] = j; j != nil {
			jobCores, jobBytes := n.stepJob(j, ms)
			cores, used = cores+jobCores, used+jobBytes
		}
	}
	for index := range n.gpus {
		items = append(items, n.stepGPU(&n.gpus[index], n.jobs[index%len(n.jobs)], ms)...)
	}
	for _, j := range n.jobs {
		if j != nil {
			items = append(items, j.Item)
		}
	}
	return items, cores, used
}

func (n *Node) stepJob(j *job, ms int64) (cores float64, used int64) {
	j.cpu, j.gpu = n.drift(j.cpu), n.drift(j.gpu)
	cpuLimit, _ := j.Get(snapshot.WorkloadCPULimit)
	cores = min(n.noisy(j.cpu), 1) * float64(cpuLimit) / snapshot.Whole
	add(&j.Item, snapshot.WorkloadCPUMicros, int64(cores*float64(ms)*1000))

	limit, _ := j.Get(snapshot.WorkloadMemoryLimitBytes)
	used = n.wander(&j.Item, snapshot.WorkloadAnonymousBytes, page, 1000, limit-gib) + n.rng.Int64N(200)*page
	peak, _ := j.Get(snapshot.WorkloadPeakMemoryBytes)
	j.Set(snapshot.WorkloadMemoryBytes, used)
	j.Set(snapshot.WorkloadPeakMemoryBytes, max(peak, used))
	for _, c := range []frame.Column{snapshot.WorkloadGPUBusy, snapshot.WorkloadGPUMemoryBytes, snapshot.WorkloadGPUHeld} {
		j.Set(c, 0)
	}
	return cores, used
}

func (n *Node) newGPU(index int) snapshot.Item {
	uuid := fmt.Sprintf("GPU-%08x-0000-0000-0000-%012x", n.rng.Uint32(), n.rng.Uint64()>>16)
	gpu := snapshot.Item{Key: frame.Key{Kind: snapshot.GPU, ID: uuid}, Facts: snapshot.Facts{Model: "Simulated GPU 80GB"}}
	gpu.Set(snapshot.GPUIndex, int64(index))
	gpu.Set(snapshot.GPUMemoryTotalBytes, gpuMemory)
	gpu.Set(snapshot.GPUPowerLimitMilliwatts, 700_000)
	gpu.Set(snapshot.GPUCorrectedErrors, 0)
	gpu.Set(snapshot.GPUUncorrectedErrors, 0)
	gpu.Set(snapshot.GPUXIDErrors, 0)
	return gpu
}

// stepGPU runs a GPU for its job, which may be nil, and returns the parts for the job's use of it.
func (n *Node) stepGPU(gpu *snapshot.Item, j *job, ms int64) []snapshot.Item {
	var level float64
	var used int64
	if j != nil {
		if used = j.gpuMemory; !j.wastesGPUs {
			level = min(j.gpu*(0.9+0.2*n.rng.Float64()), 1)
		}
	}
	busy, milliwatts := int64(level*snapshot.Whole), int64(70_000+600_000*level)+n.rng.Int64N(2000)
	gpu.Set(snapshot.GPUBusy, busy)
	gpu.Set(snapshot.GPUMemoryUsedBytes, used)
	gpu.Set(snapshot.GPUPowerMilliwatts, milliwatts)
	gpu.Set(snapshot.GPUTemperatureCelsius, 32+int64(45*level))
	add(gpu, snapshot.GPUEnergyMillijoules, milliwatts*ms/1000)
	if j == nil {
		return nil
	}

	add(&j.Item, snapshot.WorkloadGPUBusy, busy)
	add(&j.Item, snapshot.WorkloadGPUMemoryBytes, used)
	add(&j.Item, snapshot.WorkloadGPUHeld, snapshot.Whole)
	process := snapshot.Item{Key: frame.Key{Kind: snapshot.GPUProcess, ID: snapshot.GPUProcessID(gpu.ID, j.pid)}, Facts: snapshot.Facts{Parent: j.ID}}
	share := snapshot.Item{Key: frame.Key{Kind: snapshot.GPUShare, ID: snapshot.GPUShareID(gpu.ID, j.ID)}}
	for _, item := range []*snapshot.Item{&process, &share} {
		item.Set(snapshot.ShareBusy, busy)
		item.Set(snapshot.ShareMemoryBytes, used)
	}
	share.Set(snapshot.ShareHeld, snapshot.Whole)
	return []snapshot.Item{process, share}
}
