package estimate

import (
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/fleetload/fleetload/shared/resource"
)

// gresType matches a GPU model that Slurm could have named, and that a shell leaves alone.
var gresType = regexp.MustCompile(`^[\w.-]+$`)

// Sbatch returns the request as flags of sbatch, with one task on each node.
func (q Request) Sbatch() string {
	flags := []string{fmt.Sprintf("--nodes=%d --ntasks=%[1]d", q.Nodes)}
	if cores := q.whole(resource.CPU); cores > 0 {
		flags = append(flags, fmt.Sprintf("--cpus-per-task=%d", cores))
	}
	if memory := q.Resources[resource.Memory]; memory > 0 { // To Slurm, zero is all of the node.
		flags = append(flags, "--mem="+size(memory))
	}
	if gpus := q.whole(resource.GPU); gpus > 0 && gresType.MatchString(q.GPUModel) {
		flags = append(flags, fmt.Sprintf("--gres=gpu:%s:%d", q.GPUModel, gpus))
	} else if gpus > 0 {
		flags = append(flags, fmt.Sprintf("--gres=gpu:%d", gpus))
	}
	limit := fmt.Sprintf("%02d:%02d:00", q.TimeLimit%day/time.Hour, q.TimeLimit%time.Hour/time.Minute)
	if q.TimeLimit >= day {
		limit = fmt.Sprintf("%d-%s", q.TimeLimit/day, limit)
	}
	return strings.Join(append(flags, "--time="+limit), " ")
}

// Kubernetes returns the request as a container's resources, in YAML. There is
// no CPU limit, so that bursts may use what is idle.
func (q Request) Kubernetes() string {
	var requests, limits []string
	if cpu := q.Resources[resource.CPU]; cpu > 0 {
		requests = append(requests, fmt.Sprintf("cpu: %q", resource.CPU.Format(cpu)))
	}
	if memory := q.Resources[resource.Memory]; memory > 0 {
		line := "memory: " + size(memory) + "i"
		requests, limits = append(requests, line), append(limits, line)
	}
	if gpus := q.whole(resource.GPU); gpus > 0 {
		limits = append(limits, fmt.Sprintf("nvidia.com/gpu: %d", gpus))
	}
	section := func(name string, lines []string) string {
		if len(lines) == 0 {
			return ""
		}
		return "  " + name + ":\n    " + strings.Join(lines, "\n    ") + "\n"
	}
	return fmt.Sprintf("resources:\n%s%s# In the pod's spec:\n# activeDeadlineSeconds: %d\n",
		section("requests", requests), section("limits", limits), q.TimeLimit/time.Second)
}

func (q Request) whole(name resource.Name) int64 { return divideUp(q.Resources[name], resource.Milli) }

// size writes bytes, rounded up, in the binary units that Slurm calls M and G.
func size(bytes int64) string {
	mebibytes := divideUp(bytes, mib)
	if mebibytes%1024 == 0 {
		return fmt.Sprintf("%dG", mebibytes/1024)
	}
	return fmt.Sprintf("%dM", mebibytes)
}
