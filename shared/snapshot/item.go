package snapshot

import (
	"strconv"
	"strings"

	"github.com/fleetload/fleetload/shared/frame"
)

// Item is one measured thing, as a collector reports it. No value is negative.
type Item struct {
	frame.Key
	Facts
	frame.Readings
}

// Facts describe a part. The aggregator keeps only the newest.
type Facts struct {
	State  State  `cbor:"1,keyasint,omitempty"`
	Detail string `cbor:"2,keyasint,omitempty"` // Why State is not OK, with the remedy if there is one.
	Model  string `cbor:"3,keyasint,omitempty"` // A GPU's model, a filesystem's type, the GPU driver's version.
	Device string `cbor:"4,keyasint,omitempty"` // A GPU's PCI id, a filesystem's source, a process's MIG instance.
	Parent string `cbor:"5,keyasint,omitempty"` // A MIG instance's GPU, a GPU process's workload.
	User   string `cbor:"6,keyasint,omitempty"` // A workload's owner, if known.
	Notes  Notes  `cbor:"7,keyasint,omitempty"`

	Name   string            `cbor:"8,keyasint,omitempty"`  // A container's name, or a pod's as NAMESPACE/NAME.
	Groups []string          `cbor:"9,keyasint,omitempty"`  // The groups of a workload's owner.
	Labels map[string]string `cbor:"10,keyasint,omitempty"` // A container's labels.
}

// TagBytes is the size of the text that users choose: the name, groups and labels.
func (f *Facts) TagBytes() int {
	n := len(f.Name)
	for _, group := range f.Groups {
		n += len(group)
	}
	for key, value := range f.Labels {
		n += len(key) + len(value)
	}
	return n
}

// State names what is wrong with a part, or why a collector found nothing.
type State string

// The states. OK is empty so that it costs nothing to send.
const (
	OK             State = ""
	Failed         State = "failed"
	Stuck          State = "stuck" // A call has not returned.
	NoDriver       State = "no-driver"
	OldDriver      State = "old-driver" // Some readings are missing, the rest are good.
	DriverMismatch State = "driver-mismatch"
	Lost           State = "lost"
	Released       State = "released" // An operator has had the agent let go of the GPU driver.
)

// Notes qualify how a part's readings were obtained.
type Notes uint32

// The notes.
const (
	UnifiedMemory   Notes = 1 << iota // The GPU has no memory of its own; used is the sum over its processes.
	EstimatedEnergy                   // Energy is power summed over time, not the device's counter.
	EstimatedShare                    // The busy share was scaled or split, not measured for this process alone.
	SharedByMPS                       // Activity of all MPS clients is credited to their server.
	MIGEnabled
)

// The ids of Collector parts.
const (
	HostCollector     = "host"
	GPUCollector      = "gpu"
	WorkloadCollector = "workload"
	// What engines and the kubelet say of containers and pods. Absent where there are none.
	ContainerCollector = "container"
)

// The kinds of workload.
const (
	Docker     = "docker"
	Podman     = "podman"
	Kubernetes = "kubernetes" // A pod, by UID.
	Slurm      = "slurm"      // A job, by number or SLUID.
	YARN       = "yarn"
	User       = "user" // Everything else that one logged-in user runs, by uid.
)

// WorkloadID returns the id of a Workload part, such as "slurm/4711".
func WorkloadID(kind, id string) string { return kind + "/" + id }

// SplitWorkloadID is the inverse of WorkloadID.
func SplitWorkloadID(workload string) (kind, id string) {
	kind, id, _ = strings.Cut(workload, "/")
	return kind, id
}

// GPUProcessID returns the id of a GPUProcess part.
func GPUProcessID(uuid string, pid int) string { return uuid + "/" + strconv.Itoa(pid) }

// GPUShareID returns the id of a GPUShare part. Processes that belong to no
// known workload share the empty workload.
func GPUShareID(uuid, workload string) string { return uuid + "/" + workload }

// SplitGPUID splits the id of a GPUProcess or GPUShare into the device's UUID
// and the pid or workload.
func SplitGPUID(id string) (uuid, user string) {
	uuid, user, _ = strings.Cut(id, "/")
	return uuid, user
}

// The uses of a Directory, as YARN has them.
const (
	LocalDirectory = "local"
	LogDirectory   = "log"
)

// DirectoryID returns the id of a Directory part, such as "local:/scratch".
func DirectoryID(use, path string) string { return use + ":" + path }

// SplitDirectoryID is the inverse of DirectoryID.
func SplitDirectoryID(id string) (use, path string) {
	use, path, _ = strings.Cut(id, ":")
	return use, path
}
