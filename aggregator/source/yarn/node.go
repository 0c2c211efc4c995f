package yarn

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/fleetload/fleetload/shared/record"
	"github.com/fleetload/fleetload/shared/subject"
)

// nodeStates are the states in which a node is not down.
var nodeStates = map[string]record.NodeState{
	"NEW": record.Up, "RUNNING": record.Up, "DECOMMISSIONING": record.Drained, "DECOMMISSIONED": record.Removed,
}

var bestFirst = []record.NodeState{record.Up, record.Drained, record.Down, record.Removed}

// nodeRecords returns a record for each host, and remembers them. A host may be listed
// several times: with several NodeManagers, or with one that came back on another port.
func (s *Scheduler) nodeRecords(v *view) []record.Node {
	hosts, ids := map[string]record.Node{}, map[string]bool{}
	for _, entry := range v.nodes {
		id := entry.text("id")
		n := readNode(entry)
		if n.Name == "" || ids[id] {
			continue
		}
		ids[id], n.Figures = true, v.reports.figures[id]
		switch other, again := hosts[n.Name]; {
		case !again || slices.Index(bestFirst, n.State) < slices.Index(bestFirst, other.State):
			hosts[n.Name] = n
		case n.State == other.State:
			other.Capacity.Add(n.Capacity)
		}
	}
	for name, n := range hosts {
		// YARN forgets the size of a node that is down, which the hours lost to it need.
		if last, known := s.nodes[name]; known && len(n.Capacity) == 0 {
			n.Capacity = last.Capacity
			hosts[name] = n
		}
	}
	s.nodes = hosts
	return slices.SortedFunc(maps.Values(hosts), func(a, b record.Node) int { return strings.Compare(a.Name, b.Name) })
}

func readNode(v value) record.Node {
	size := objectAmounts(v.get("totalResource"))
	if len(size) == 0 {
		size = objectAmounts(v.get("usedResource"))
		size.add(objectAmounts(v.get("availableResource")), 1)
	}
	if len(size) == 0 {
		size = fieldAmounts(v, "usedMemoryMB", "usedVirtualCores", "")
		size.add(fieldAmounts(v, "availMemoryMB", "availableVirtualCores", ""), 1)
	}
	n := record.Node{Name: hostOf(v.text("id")), State: cmp.Or(nodeStates[v.text("state")], record.Down), Capacity: size.vector(1)}
	if n.State != record.Up {
		n.Reason = shorten(cmp.Or(v.text("healthReport"), strings.ToLower(v.text("state"))))
	}
	if rack := v.text("rack"); rack != "" {
		n.Labels = map[string]string{"rack": shorten(rack)}
	}
	for _, label := range v.list("nodeLabels") {
		if name := label.String(); name != "" {
			n.Partitions = append(n.Partitions, name)
		}
	}
	return n
}

// hostOf returns the node that an id such as host:8041 names, or nothing.
func hostOf(id string) string {
	host, _, _ := strings.Cut(id, ":")
	name, _ := subject.NodeName(host)
	return name
}
