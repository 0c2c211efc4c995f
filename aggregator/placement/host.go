package placement

import (
	"math"
	"slices"

	"github.com/fleetload/fleetload/shared/resource"
)

// State says what a host may do for a request.
type State int

// The states. Only an open host takes a new member.
const (
	Open     State = iota
	Closed         // Its member may stay.
	Flagged        // Its member should leave, and counts until it can.
	Unwanted       // The request does not select it.
	Down
	Unreported // Only allocations name it, so its size is unknown.
)

// Host is a node, as it would be without the placement's own member.
type Host struct {
	Name     string
	State    State
	Capacity resource.Vector
	Free     resource.Vector
	PartGPUs []int64 // What is free of each GPU that is partly held. Free includes it.
	Shared   bool    // Another owner is on it.
	Taken    bool    // Another owner has it exclusively.
	Domain   string  // Members are spread over domains, such as switches.
}

// PartGPUs packs holders' amounts of GPU onto devices, largest share first, and
// returns what is free of the devices that the shares are on.
func PartGPUs(held []int64) []int64 {
	var shares, parts []int64
	for _, amount := range held {
		if share := amount % resource.Milli; share > 0 {
			shares = append(shares, share)
		}
	}
	slices.Sort(shares)
	for _, share := range slices.Backward(shares) {
		if i := tightest(parts, share); i >= 0 {
			parts[i] -= share
		} else {
			parts = append(parts, resource.Milli-share)
		}
	}
	return parts
}

// tightest returns the position of the smallest part that holds a share, or -1.
func tightest(parts []int64, share int64) int {
	best := -1
	for i, part := range parts {
		if part >= share && (best < 0 || part < parts[best]) {
			best = i
		}
	}
	return best
}

// wholeGPUs returns how much is free in devices that nobody has a share of.
func (h *Host) wholeGPUs() int64 {
	free := h.Free[resource.GPU]
	for _, part := range h.PartGPUs {
		free -= part
	}
	return max(free-free%resource.Milli, 0)
}

// need is an amount of one resource.
type need struct {
	name   resource.Name
	amount int64
}

// shape is a member's resources, in a form that is quick to try on many hosts.
type shape struct {
	needs        []need // Those above zero, by name.
	gpus         int64
	deviceMemory int64 // What each of its GPUs must have: two of 16 GiB are not one of 32.
}

func newShape(v resource.Vector) shape {
	s := shape{gpus: v[resource.GPU], deviceMemory: deviceMemory(v)}
	for _, name := range v.Names() {
		if v[name] > 0 {
			s.needs = append(s.needs, need{name, v[name]})
		}
	}
	return s
}

func deviceMemory(v resource.Vector) int64 {
	return v[resource.GPUMemory] / max(v[resource.GPU]/resource.Milli, 1)
}

// room returns how many members a host has room for, and which resource sets that limit.
func (s *shape) room(h *Host) (members int64, limit resource.Name) {
	if s.deviceMemory > 0 && deviceMemory(h.Capacity) < s.deviceMemory {
		return 0, resource.GPUMemory
	}
	members = math.MaxInt64
	for _, n := range s.needs {
		fit := max(h.Free[n.name], 0) / n.amount
		if n.name == resource.GPU {
			fit = min(fit, s.roomOnDevices(h))
		}
		if fit < members {
			members, limit = fit, n.name
		}
	}
	return members, limit
}

// roomOnDevices allows for a share having to lie within one device.
func (s *shape) roomOnDevices(h *Host) int64 {
	if s.gpus >= resource.Milli {
		return h.wholeGPUs() / s.gpus
	}
	members := h.wholeGPUs() / resource.Milli * (resource.Milli / s.gpus)
	for _, part := range h.PartGPUs {
		members += part / s.gpus
	}
	return members
}

func (s *shape) fits(h *Host) bool {
	members, _ := s.room(h)
	return members > 0
}

// barred reports whether exclusivity, ours or another owner's, keeps members off a host.
func (r *Request) barred(h *Host) bool { return h.Taken || r.Exclusive && h.Shared }
