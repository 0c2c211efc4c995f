package kubernetes

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/fleetload/fleetload/shared/record"
	"github.com/fleetload/fleetload/shared/resource"
)

func TestSlicesAndReplicasAreFractionsOfAGPU(t *testing.T) {
	for name, test := range map[string]struct{ labels, offered, request, capacity, held, model string }{
		"whole": {"nvidia.com/gpu.product: H100", "nvidia.com/gpu: 8", "nvidia.com/gpu: 2", "gpu=8", "gpu=2", "H100"},
		"time-sliced": {
			`nvidia.com/gpu.product: T4-SHARED, nvidia.com/gpu.replicas: "4"`,
			"nvidia.com/gpu: 8", "nvidia.com/gpu: 1", "gpu=2", "gpu=0.25", "T4",
		},
		"time-sliced under another name, beside whole ones": {
			`nvidia.com/gpu.replicas: "4"`, "nvidia.com/gpu: 1, nvidia.com/gpu.shared: 4", "nvidia.com/gpu.shared: 1",
			"gpu=2,nvidia.com/gpu.shared=4", "gpu=0.25,nvidia.com/gpu.shared=1", "",
		},
		"replicas of unknown number": {
			"", "nvidia.com/gpu.shared: 4", "nvidia.com/gpu.shared: 1", "nvidia.com/gpu.shared=4", "nvidia.com/gpu.shared=1", "",
		},
		"MIG, single": {"nvidia.com/gpu.product: A100-MIG-1g.5gb", "nvidia.com/gpu: 56", "nvidia.com/gpu: 1", "gpu=8", "gpu=0.142", "A100"},
		"MIG, mixed": {
			"nvidia.com/gpu.product: NVIDIA-A30", "nvidia.com/gpu: 1, nvidia.com/mig-2g.12gb: 2", "nvidia.com/mig-2g.12gb: 1",
			"gpu=2,nvidia.com/mig-2g.12gb=2", "gpu=0.5,nvidia.com/mig-2g.12gb=1", "NVIDIA-A30",
		},
		"time-sliced MIG on GKE": {
			gkeProductLabel + ": a100, " + gkeProfileLabel + ": 1g.5gb, " + gkeClientsLabel + `: "2"`,
			"nvidia.com/gpu: 14", "nvidia.com/gpu: 1", "gpu=1", "gpu=0.071", "a100",
		},
	} {
		t.Run(name, func(t *testing.T) {
			c := newCluster(t)
			c.set("nodes", "n1", fmt.Sprintf("metadata: {labels: {%s}}\nstatus: {allocatable: {pods: 110, hugepages-1Gi: 0, %s}}", test.labels, test.offered))
			c.set("pods", "p", running(test.request, ""))
			assert.Equal(t, amounts(t, test.capacity), c.poll().Nodes[0].Capacity)
			assert.Equal(t, test.model, c.pod("p").GPUModel)

			c.set("nodes", "n1", fmt.Sprintf("metadata: {labels: {%s}}", test.labels)) // The device plugin restarts.
			assert.Equal(t, amounts(t, test.held), c.pod("p").Resources)
			c.delete("nodes", "n1")
			assert.Empty(t, c.poll().Nodes)
			assert.Equal(t, amounts(t, test.held), c.pod("p").Resources)
		})
	}
}

func TestNodeStates(t *testing.T) {
	c := newCluster(t)
	for want, node := range map[record.NodeState]string{
		record.Up:      `status: {conditions: [{type: Ready, status: "True"}]}`,
		record.Drained: `spec: {unschedulable: true}`,
		record.Down:    `status: {conditions: [{type: Ready, status: Unknown}]}`,
	} {
		c.set("nodes", "n1", node)
		assert.Equal(t, want, c.poll().Nodes[0].State)
	}
}

func TestClaimedDevices(t *testing.T) {
	c := newCluster(t)
	c.set("nodes", "n1", "")
	slice := func(uid string, generation int, devices string) {
		c.set("resourceslices", uid, fmt.Sprintf("spec: {driver: gpu.nvidia.com, nodeName: n1, pool: {name: n1, generation: %d}, devices: [%s]}", generation, devices))
	}
	slice("stale", 1, `{name: gpu-0, attributes: {uuid: {string: GPU-old}}}, {name: gpu-9}`)
	slice("s", 2, `{name: gpu-0, attributes: {uuid: {string: GPU-b}, productName: {string: NVIDIA A100}}},
	{name: gpu-1, attributes: {uuid: {string: GPU-a}}},
	{name: gpu-1-mig, attributes: {uuid: {string: MIG-c}, parentUUID: {string: GPU-a}, profile: {string: 3g.20gb}}}`)
	claim := func(uid, device, holders string) {
		c.set("resourceclaims", uid, fmt.Sprintf(`status: {reservedFor: [%s], allocation: {devices: {results: [
		{driver: gpu.nvidia.com, pool: n1, device: %s}, {driver: gpu.nvidia.com, pool: n1, device: gpu-1, adminAccess: true},
		{driver: net.example, pool: n1, device: gpu-1}]}}}`, holders, device))
	}
	for _, uid := range []string{"a", "b", "c"} {
		c.set("pods", uid, running("", ""))
	}
	assert.Equal(t, amounts(t, "gpu=2"), c.poll().Nodes[0].Capacity)

	claim("shared", "gpu-0", "{uid: a}, {uid: b}")
	claim("brief", "gpu-1-mig", "{uid: c}")
	c.set("resourceclaims", "brief", "")
	c.delete("resourceclaims", "brief")
	for range 2 {
		assert.Equal(t, resource.Vector{resource.GPU: 428}, c.pod("c").Resources)
		a := c.pod("a")
		assert.Equal(t, amounts(t, "gpu=0.5"), a.Resources)
		assert.Equal(t, "NVIDIA-A100", a.GPUModel)
		assert.Equal(t, []string{"GPU-b"}, a.PerNode["n1"].Devices)
	}
}
