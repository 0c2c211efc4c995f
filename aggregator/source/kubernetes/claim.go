package kubernetes

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/fleetload/fleetload/shared/record"
	"github.com/fleetload/fleetload/shared/resource"
)

// Under dynamic resource allocation a pod requests no GPU. A claim that is reserved
// for it names devices, and only the driver's slices say what those are.
const gpuDriver = "gpu.nvidia.com"

type deviceID struct{ pool, name string }

// device is a GPU, or a MIG slice of one.
type device struct {
	node, model  string
	uuid, parent string
	gpu          int64
}

type slice struct {
	pool       string
	generation int64
	devices    map[deviceID]device
}

// claim has the devices of each pod that it is reserved for, or was since the last poll.
type claim map[types.UID]reservation

type reservation struct {
	devices []deviceID
	sharers int64
	over    bool
}

// holding is a pod's share of one claim.
type holding struct {
	gpu   int64
	model string
	uuids []string
}

func readSlice(in *resourcev1.ResourceSlice, s *slice, _ time.Time) {
	if in.Spec.Driver != gpuDriver {
		return
	}
	*s = slice{in.Spec.Pool.Name, in.Spec.Pool.Generation, map[deviceID]device{}}
	for _, d := range in.Spec.Devices {
		attribute := func(name resourcev1.QualifiedName) string {
			return orZero(cmp.Or(d.Attributes[name].StringValue, d.Attributes[gpuDriver+"/"+name].StringValue))
		}
		parts, of := migFraction(attribute("profile"), attribute("productName"))
		s.devices[deviceID{s.pool, d.Name}] = device{
			node: orZero(cmp.Or(in.Spec.NodeName, d.NodeName)), uuid: attribute("uuid"), parent: attribute("parentUUID"),
			model: strings.ReplaceAll(attribute("productName"), " ", "-"), // As in a node's labels.
			gpu:   resource.Milli * parts / of,
		}
	}
}

func readClaim(in *resourcev1.ResourceClaim, c *claim, _ time.Time) {
	for uid, r := range *c {
		r.over = true
		(*c)[uid] = r
	}
	if in.Status.Allocation == nil {
		return
	}
	now := reservation{sharers: int64(len(in.Status.ReservedFor))}
	for _, d := range in.Status.Allocation.Devices.Results {
		if d.Driver == gpuDriver && !orZero(d.AdminAccess) { // A monitor's access takes a GPU from no one.
			now.devices = append(now.devices, deviceID{d.Pool, d.Device})
		}
	}
	if *c == nil {
		*c = claim{}
	}
	for _, holder := range in.Status.ReservedFor {
		(*c)[holder.UID] = now
	}
}

// dynamicGPUs returns the devices in the newest generation of each pool.
func (s *Scheduler) dynamicGPUs() map[deviceID]device {
	newest, devices := map[string]int64{}, map[deviceID]device{}
	for _, e := range s.slices.entries {
		if e.gone.IsZero() {
			newest[e.value.pool] = max(newest[e.value.pool], e.value.generation)
		}
	}
	for _, e := range s.slices.entries {
		if e.gone.IsZero() && e.value.generation == newest[e.value.pool] {
			maps.Copy(devices, e.value.devices)
		}
	}
	return devices
}

// assignClaims gives each pod its even share of its claims, which it keeps when they are released.
func (s *Scheduler) assignClaims(devices map[deviceID]device) {
	for claimUID, c := range s.claims.entries {
		for podUID, r := range c.value {
			if p := s.pods.entries[podUID]; p != nil {
				p.value.hold(claimUID, r, devices)
			}
			if r.over {
				delete(c.value, podUID)
			}
		}
	}
}

func (p *pod) hold(claim types.UID, r reservation, devices map[deviceID]device) {
	var h holding
	for _, id := range r.devices {
		d, ok := devices[id]
		if !ok {
			return // The driver is restarting, and what was known of the claim still holds.
		}
		if h.gpu, h.model = h.gpu+d.gpu, d.model; d.uuid != "" {
			h.uuids = append(h.uuids, d.uuid)
		}
	}
	if h.gpu /= r.sharers; h.gpu == 0 {
		return
	}
	if p.claims == nil {
		p.claims = map[types.UID]holding{}
	}
	p.claims[claim] = h
}

func addClaims(a *record.Allocation, claims map[types.UID]holding) {
	var all holding
	for _, h := range claims {
		all = holding{all.gpu + h.gpu, max(all.model, h.model), append(all.uuids, h.uuids...)}
	}
	slices.Sort(all.uuids)
	a.Resources = maps.Clone(a.Resources)
	// A request for an extended resource may itself be met by a claim.
	a.Resources[resource.GPU], a.GPUModel = max(a.Resources[resource.GPU], all.gpu), cmp.Or(a.GPUModel, all.model)
	a.PerNode = map[string]record.Share{a.Nodes[0]: {Devices: all.uuids[:min(len(all.uuids), record.MaxDevices)]}}
}

// offersByNode adds up each node's devices. The MIG slices that could be cut from a GPU overlap it and each other.
func offersByNode(devices map[deviceID]device) map[string]holding {
	offers, counted := map[string]holding{}, map[string]int64{}
	for id, d := range devices {
		gpu := cmp.Or(d.parent, d.uuid, id.pool+"/"+id.name)
		more := min(d.gpu, resource.Milli-counted[gpu])
		counted[gpu] += more
		offers[d.node] = holding{gpu: offers[d.node].gpu + more, model: max(offers[d.node].model, d.model)}
	}
	return offers
}

func orZero[T any](p *T) (value T) {
	if p != nil {
		value = *p
	}
	return value
}
