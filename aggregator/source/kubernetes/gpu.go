package kubernetes

import (
	"cmp"
	"maps"
	"regexp"
	"strconv"
	"strings"

	"github.com/fleetload/fleetload/shared/resource"
)

const (
	nvidiaGPU    = "nvidia.com/gpu"
	amdGPU       = "amd.com/gpu"
	migPrefix    = "nvidia.com/mig-"
	sharedSuffix = ".shared"
)

// The labels of a node that say what its GPU resources are: GPU Feature Discovery's, and GKE's.
const (
	productLabel    = "nvidia.com/gpu.product"
	gkeProductLabel = "cloud.google.com/gke-accelerator"
	gkeProfileLabel = "cloud.google.com/gke-gpu-partition-size"
	gkeClientsLabel = "cloud.google.com/gke-max-shared-clients-per-gpu"
)

// gpuSetup is how a node offers its GPUs. The zero value, for a pod
// that has no node yet, takes them as not shared.
type gpuSetup struct {
	product  string
	profile  string                  // That of the MIG slices that go by the name of whole GPUs.
	replicas map[resource.Name]int64 // How many units of a resource share one device or slice.
}

func readGPUSetup(labels map[string]string, offered resource.Vector) gpuSetup {
	g := gpuSetup{replicas: map[resource.Name]int64{}}
	g.product, g.profile, _ = strings.Cut(strings.TrimSuffix(cmp.Or(labels[productLabel], labels[gkeProductLabel]), "-SHARED"), "-MIG-")
	g.profile = cmp.Or(g.profile, labels[gkeProfileLabel])
	for name := range offered {
		// Replicas that have a name of their own leave the plain one to what is not shared.
		if offered[name+sharedSuffix] == 0 {
			count := cmp.Or(labels[strings.TrimSuffix(string(name), sharedSuffix)+".replicas"], labels[gkeClientsLabel])
			g.replicas[name], _ = strconv.ParseInt(count, 10, 32)
		}
	}
	return g
}

// count returns v with its GPU resources added up as gpu, in whole devices. Those that
// are not plain GPUs also keep their own names. It changes a copy, if it has to change any.
func (g gpuSetup) count(v resource.Vector) resource.Vector {
	var counted resource.Vector
	for name, amount := range v {
		parts, of := g.fraction(name)
		if parts == 0 {
			continue
		}
		if counted == nil {
			counted = maps.Clone(v)
		}
		if counted[resource.GPU] = plus(counted[resource.GPU], times(amount, parts)/of); isPlainGPU(name) {
			delete(counted, name)
		}
	}
	if counted == nil {
		return v
	}
	return counted
}

func isPlainGPU(name resource.Name) bool { return name == nvidiaGPU || name == amdGPU }

// fraction returns how much of a device one unit of a resource is: no parts if it is not a GPU, or that is unknown.
func (g gpuSetup) fraction(name resource.Name) (parts, of int64) {
	base, shared := strings.CutSuffix(string(name), sharedSuffix)
	switch {
	case shared && g.replicas[name] <= 0:
	case base == nvidiaGPU || base == amdGPU:
		parts, of = migFraction(g.profile, g.product)
	case strings.HasPrefix(base, migPrefix):
		parts, of = migFraction(base[len(migPrefix):], g.product)
	}
	return parts, of * max(g.replicas[name], 1)
}

var migProfile = regexp.MustCompile(`^(?:([1-9])c\.)?([1-9])g\.`)

// migFraction returns the share of a device's compute slices in a profile such as 3g.20gb. No profile is all of it.
func migFraction(profile, product string) (parts, of int64) {
	match := migProfile.FindStringSubmatch(profile)
	if match == nil {
		return 1, 1
	}
	parts = int64(cmp.Or(match[1], match[2])[0] - '0')
	switch model := strings.ToUpper(strings.ReplaceAll(product, " ", "-")); {
	case strings.Contains(model, "A30") || strings.Contains(model, "RTX-PRO-6000"):
		of = 4
	case strings.Contains(model, "RTX-PRO-"):
		of = 2
	default:
		of = 7
	}
	return min(parts, of), of
}
