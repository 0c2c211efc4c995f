package exporter

import (
	"bufio"

	"github.com/fleetload/fleetload/aggregator/api"
	"github.com/fleetload/fleetload/aggregator/fleet"
	"github.com/fleetload/fleetload/aggregator/load"
	"github.com/fleetload/fleetload/shared/resource"
)

func writeNodes(w *bufio.Writer, nodes []api.Node) {
	t := newTable(w, "fleetload_node_", nodes, func(n *api.Node) labels { return label("node", n.Name) + label("cluster", n.Cluster) })
	t.info("info", "The node's status, and its state in its scheduler.", func(n *api.Node) labels {
		return label("status", n.Status) + label("scheduler_state", n.State)
	})
	t.one("silent", "Whether the node's agent has stopped reporting.", func(n *api.Node) float64 {
		return ofAgent(n, flag(n.Status == fleet.Silent))
	})
	t.one("last_seen_timestamp_seconds", "When the node's latest snapshot was taken.", func(n *api.Node) float64 { return timestamp(n.LastSeen) })
	t.one("problems", "Things on the node that need attention.", func(n *api.Node) float64 { return ofAgent(n, float64(len(n.Problems))) })
	t.load("load", "Measured load, where 1 is full.", func(n *api.Node) load.Load { return n.Load })
	t.amounts("capacity", "What the node has", func(n *api.Node) resource.Vector { return n.Capacity })
	t.amounts("allocated", "What is held on the node", func(n *api.Node) resource.Vector { return n.Allocated })
}

// ofAgent returns a value that only an agent can give.
func ofAgent(n *api.Node, value float64) float64 {
	if n.Status == api.NoAgent {
		return unknown
	}
	return value
}
