package estimate

import (
	"time"

	"github.com/fleetload/fleetload/shared/resource"
)

const (
	headroom = 1.15 // Of cores and GPUs, over their mean load.
	// Cores that feed a GPU get more, because it is dear to keep it waiting.
	feederHeadroom = 2
	// Sampling can show busy cores as a little more than there are.
	cpuNoise = 0.95
)

func (r *Run) peak(name resource.Name) (amount int64, known bool) {
	amount, known = r.Peak[name]
	return amount, known
}

// memoryBound returns an amount that was too little for a run that ran out.
func (r *Run) memoryBound() int64 { return max(r.Asked[resource.Memory], r.Peak[resource.Memory]) }

// cpuNeed returns the cores that carry the run's mean load: whole ones, unless
// it asked for a fraction. Bursts can wait, and durationWith allows for that.
func (r *Run) cpuNeed() (int64, bool) {
	mean, known := r.Mean[resource.CPU]
	asked, step := r.Asked[resource.CPU], int64(resource.Milli)
	if asked%step != 0 {
		step /= 10
	}
	need := scale(mean, headroom)
	if r.Asked[resource.GPU] > 0 {
		need = scale(mean, feederHeadroom)
	}
	if peak, ok := r.peak(resource.CPU); ok {
		need = min(need, peak)
	}
	if need = roundUp(max(need, 1), step); scale(mean, cpuNoise) <= asked && asked > 0 {
		need = min(need, asked)
	}
	return need, known
}

// gpuNeed returns fewer GPUs than the run held only if both its load and its memory are known to fit them.
func (r *Run) gpuNeed() (int64, bool) {
	asked, device := r.Asked[resource.GPU], r.parts[0].DeviceMemory
	busy, busyKnown := r.Mean[resource.GPU]
	memory, memoryKnown := r.peak(resource.GPUMemory)
	switch {
	case asked == 0 || !busyKnown || !memoryKnown:
		return 0, false
	case busy == 0 && memory == 0:
		return 0, true
	case device == 0:
		return asked, true
	default:
		forMemory := divideUp(scale(memory, 1+marginShare), device) * resource.Milli
		return min(max(roundUp(scale(busy, headroom), resource.Milli), forMemory), asked), true
	}
}

// durationWith returns the longest that the run could have taken on a request's
// cores and GPUs. At worst all its work came in bursts at its peak, and each of
// those is drawn out.
func (r *Run) durationWith(q Request) time.Duration {
	factor := 1.0
	for _, name := range []resource.Name{resource.CPU, resource.GPU} {
		given := q.Resources[name]
		burst, ok := r.peak(name)
		if !ok {
			burst = r.Asked[name]
		}
		if q.Basis[name] == Measured && 0 < given && given < min(burst, r.Asked[name]) {
			mean := float64(r.Mean[name])
			factor += mean/float64(given) - mean/float64(burst)
		}
	}
	return scale(r.Duration, factor)
}
