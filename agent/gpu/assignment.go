package gpu

import (
	"strconv"
	"strings"

	"github.com/fleetload/fleetload/shared/frame"
	"github.com/fleetload/fleetload/shared/snapshot"
)

// Assignment says that a workload was given a device, whether or not it uses it.
type Assignment struct {
	Workload string
	// Device is as NVIDIA's container tools write it: "all", a UUID or its start,
	// an index, "GPU:INSTANCE" by index, or a file such as /dev/nvidia0.
	Device string
	// Replicas is how many the device is handed out as, of which this is one. It
	// is 0 for the device itself.
	Replicas int
}

// claims returns an item for each GPU or MIG instance that an assignment names,
// placed like a process on it. ShareHeld is set for a replica, to its part of that unit.
func claims(assigned []Assignment, hardware map[frame.Key]snapshot.Item) []*snapshot.Item {
	var list []*snapshot.Item
	for _, a := range assigned {
		for _, unit := range hardware {
			gpu, instance := unit, ""
			if unit.Kind == snapshot.MIGInstance {
				gpu, instance = hardware[frame.Key{Kind: snapshot.GPU, ID: unit.Parent}], unit.ID
			}
			// Only the instances of a divided GPU can be used, so to be given it is to be given them.
			if unit.Notes&snapshot.MIGEnabled != 0 || !names(a.Device, gpu) && !namesInstance(a.Device, gpu, unit) {
				continue
			}
			claim := &snapshot.Item{
				Key:   frame.Key{Kind: snapshot.GPUShare, ID: snapshot.GPUShareID(gpu.ID, a.Workload)},
				Facts: snapshot.Facts{Parent: a.Workload, Device: instance},
			}
			if a.Replicas > 0 {
				claim.Set(snapshot.ShareHeld, snapshot.Whole/int64(a.Replicas))
			}
			list = append(list, claim)
		}
	}
	return list
}

func names(device string, gpu snapshot.Item) bool {
	if minor, ok := strings.CutPrefix(device, "/dev/nvidia"); ok {
		return hasNumber(gpu, snapshot.GPUMinor, minor)
	}
	return device == "all" || hasNumber(gpu, snapshot.GPUIndex, device) || startsUUID(device, gpu)
}

func namesInstance(device string, gpu, unit snapshot.Item) bool {
	parent, index, _ := strings.Cut(device, ":")
	return unit.Kind == snapshot.MIGInstance && (startsUUID(device, unit) || names(parent, gpu) && hasNumber(unit, snapshot.GPUIndex, index))
}

func startsUUID(device string, unit snapshot.Item) bool {
	return len(device) > len("GPU-") && strings.HasPrefix(unit.ID, device)
}

func hasNumber(unit snapshot.Item, column frame.Column, text string) bool {
	n, known := unit.Get(column)
	return known && strconv.FormatInt(n, 10) == text
}

// holdings returns the part of one GPU or MIG instance that each workload holds,
// given the claims and processes on it by workload. A replica is a fixed part,
// and the others share the rest evenly.
func holdings(claims, processes map[string][]*snapshot.Item) map[string]int64 {
	held, rest := map[string]int64{}, int64(snapshot.Whole)
	var sharers []string
	for workload, own := range claims {
		if sum, onlyReplicas := sumOf(own, snapshot.ShareHeld); onlyReplicas {
			held[workload], rest = sum, max(rest-sum, 0)
		} else {
			sharers = append(sharers, workload)
		}
	}
	for workload := range processes {
		switch {
		case claims[workload] != nil:
		case workload == "" && len(claims) > 0:
			held[workload] = 0 // A display server, say, takes nothing from whoever was given the device.
		default:
			sharers = append(sharers, workload)
		}
	}
	for _, workload := range sharers {
		held[workload] = rest / int64(len(sharers))
	}
	return held
}

// bystandersAreIdle reports whether a workload that has no process on a unit is known
// not to have used it. Work that no workload's process explains may be its own.
func bystandersAreIdle(unit snapshot.Item, processes map[string][]*snapshot.Item) bool {
	if busy, known := unit.Get(snapshot.GPUBusy); known && busy == 0 {
		return true
	}
	unattributed, known := sumOf(processes[""], snapshot.ShareBusy)
	return len(processes) > 0 && known && unattributed == 0
}
