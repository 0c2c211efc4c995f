package slurm

import (
	"fmt"
	"slices"
	"strings"

	"github.com/fleetload/fleetload/shared/record"
)

// The orders in which Slurm may number a node's GPUs.
const (
	pciOrder  = "pci"   // NVML's, as with AutoDetect.
	fileOrder = "files" // That of /dev/nvidiaN, as where gres.conf lists them.
	noOrder   = "none"  // Unknown, so that only processes show which GPUs a job has.
)

// gpuOrder is the setting that turns Slurm's indexes into devices.
type gpuOrder struct {
	name string
	nvml []string // NVML's index for each of Slurm's, if they were listed.
}

// devices names the GPUs in one node's part of a job.
func (o *gpuOrder) devices(list string) (devices []string) {
	for _, index := range indexes(list) {
		switch i, _ := whole(index); {
		case o.name == pciOrder:
			devices = append(devices, index)
		case o.name == fileOrder:
			devices = append(devices, "/dev/nvidia"+index)
		case i < int64(len(o.nvml)):
			devices = append(devices, o.nvml[i])
		}
	}
	return devices
}

// Set implements pflag.Value.
func (o *gpuOrder) Set(text string) error {
	*o = gpuOrder{name: strings.ToLower(strings.ReplaceAll(text, " ", ""))}
	if o.name == pciOrder || o.name == fileOrder || o.name == noOrder {
		return nil
	}
	nvml, ok := parseRanges(o.name, record.MaxDevices)
	if o.nvml = nvml; !ok || len(slices.Compact(slices.Sorted(slices.Values(nvml)))) < len(nvml) {
		return fmt.Errorf("%.40q is not pci, files, none, or a list of different indexes such as 1,0,3,2", text)
	}
	return nil
}

func (o *gpuOrder) String() string { return o.name }

// Type implements pflag.Value.
func (*gpuOrder) Type() string { return "order" }
