package kubernetes

import (
	"cmp"
	"maps"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/fleetload/fleetload/shared/record"
	"github.com/fleetload/fleetload/shared/resource"
)

type node struct {
	record.Node
	gpus gpuSetup
}

func readNode(in *corev1.Node, n *node, _ time.Time) {
	offered := vector(in.Status.Allocatable)
	gpus := readGPUSetup(in.Labels, offered)
	// While a device plugin restarts its resources read zero, and what its pods hold stays the same.
	for name, replicas := range n.gpus.replicas {
		if offered[name] == 0 {
			gpus.replicas[name] = replicas
		}
	}
	n.gpus = gpus
	n.Node = record.Node{Name: in.Name, State: record.Up, Capacity: gpus.count(offered), GPUModel: gpus.product, Labels: labels(in.Labels)}
	if in.Spec.Unschedulable {
		n.State, n.Reason = record.Drained, "cordoned"
	}
	for _, c := range in.Status.Conditions {
		if c.Type == corev1.NodeReady && c.Status != corev1.ConditionTrue {
			n.State, n.Reason = record.Down, text(cmp.Or(c.Message, c.Reason))
		}
	}
}

// nodesByName includes a deleted node, for the sake of its pods, unless another has its name.
func (s *Scheduler) nodesByName() map[string]*node {
	nodes := make(map[string]*node, len(s.nodes.entries))
	for _, e := range s.nodes.entries {
		if e.gone.IsZero() || nodes[e.value.Name] == nil {
			nodes[e.value.Name] = &e.value
		}
	}
	return nodes
}

func (s *Scheduler) nodeRecords(dynamic map[deviceID]device) (records []record.Node) {
	offers := offersByNode(dynamic)
	for _, e := range s.nodes.entries {
		if !e.gone.IsZero() {
			continue
		}
		n := e.value.Node
		// A device plugin and a driver on one node offer the same GPUs.
		if offer := offers[n.Name]; offer.gpu > n.Capacity[resource.GPU] {
			n.Capacity, n.GPUModel = maps.Clone(n.Capacity), cmp.Or(n.GPUModel, offer.model)
			n.Capacity[resource.GPU] = offer.gpu
		}
		records = append(records, n)
	}
	return records
}
