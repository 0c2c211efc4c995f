package sim

import (
	"math"
	"slices"
	"strconv"
	"time"

	"github.com/fleetload/fleetload/shared/record"
	"github.com/fleetload/fleetload/shared/resource"
	"github.com/fleetload/fleetload/shared/snapshot"
)

// effort is how much a task uses of what it was given, from 0 to 1.
type effort struct{ cpu, memory, gpu, gpuMemory float64 }

// A profile gives a task's effort at a moment, when some part of its life has passed.
type profile func(at time.Time, progress float64) effort

// phases is a profile that spends an equal time at each effort, scaled by a factor.
func phases(scale float64, efforts ...effort) profile {
	return func(_ time.Time, progress float64) effort {
		e := efforts[min(max(int(progress*float64(len(efforts))), 0), len(efforts)-1)]
		return effort{min(e.cpu*scale, 1), min(e.memory*scale, 0.95), min(e.gpu*scale, 1), min(e.gpuMemory*scale, 0.95)}
	}
}

// daylight goes from 0 before dawn to 1 in the afternoon, in UTC.
func daylight(at time.Time) float64 {
	return 0.5 - 0.5*math.Cos(2*math.Pi*float64(at.Unix()-3*3600)/(24*3600))
}

// task is an allocation, and what it does once it has a node.
type task struct {
	record.Allocation
	queue   *queue
	length  time.Duration
	outcome record.State
	profile profile
	node    *Node
	job     *job
}

func (t *task) gpus() int { return int(t.Resources[resource.GPU] / resource.Milli) }

func (n *Node) freeGPUs() (free int) {
	for _, t := range n.tasks {
		if t == nil {
			free++
		}
	}
	return free
}

// take gives a task its GPUs, which must be free.
func (n *Node) take(t *task) {
	var devices []string
	for range t.gpus() {
		index := slices.Index(n.tasks, nil)
		n.tasks[index], devices = t, append(devices, strconv.Itoa(index))
	}
	t.node, t.Nodes, t.PerNode = n, []string{n.Name}, map[string]record.Share{n.Name: {Devices: devices}}
}

// launch starts the workload of a task that has its GPUs.
func (n *Node) launch(t *task) {
	t.Workload, t.job = snapshot.WorkloadID(snapshot.Slurm, t.ID), n.newJob()
	t.job.ID, t.job.User = t.Workload, t.User
	t.job.Set(snapshot.WorkloadCPULimit, t.Resources[resource.CPU]/resource.Milli*snapshot.Whole)
	t.job.Set(snapshot.WorkloadMemoryLimitBytes, t.Resources[resource.Memory])
}

func (n *Node) release(t *task) {
	for index, holder := range n.tasks {
		if holder == t {
			n.tasks[index] = nil
		}
	}
}

// stepTasks is stepJobs for a node under a scheduler.
func (n *Node) stepTasks(ms int64) (items []snapshot.Item, cores float64, used int64) {
	var jobs []*job
	for index, t := range n.tasks {
		var j *job
		if t != nil {
			j = t.job
		}
		if j != nil && !slices.Contains(jobs, j) {
			at := time.UnixMilli(n.time)
			e := t.profile(at, float64(at.Sub(t.Started))/float64(t.length))
			j.cpu, j.gpu, j.wastesGPUs, j.gpuMemory = e.cpu, e.gpu, e.gpu == 0, int64(e.gpuMemory*gpuMemory)
			j.Set(snapshot.WorkloadAnonymousBytes, int64(e.memory*float64(t.Resources[resource.Memory]))/page*page)
			jobCores, jobBytes := n.stepJob(j, ms)
			jobs, cores, used = append(jobs, j), cores+jobCores, used+jobBytes
		}
		items = append(items, n.stepGPU(&n.gpus[index], j, ms)...)
	}
	for _, j := range jobs {
		items = append(items, j.Item)
	}
	return items, cores, used
}
