package yarn

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/fleetload/fleetload/shared/record"
)

// queueRecords reads the tree of the Capacity, Fair or FIFO scheduler. Its shape
// tells which it is, since the field that should has changed between releases.
func queueRecords(scheduler value, nodes []record.Node) []record.Queue {
	switch {
	case scheduler.has("rootQueue"):
		return appendFair(nil, scheduler.get("rootQueue"))
	case scheduler.has("queueName"):
		sizes := map[string]amounts{"": {}}
		for _, n := range nodes {
			if name := strings.Join(n.Partitions, ","); n.State == record.Up {
				if sizes[name] == nil {
					sizes[name] = amounts{}
				}
				sizes[name].hold(n.Capacity, 1)
			}
		}
		return appendCapacity([]record.Queue{{Queue: record.RootQueue}}, scheduler, record.RootQueue, sizes)
	default:
		return []record.Queue{{Queue: record.DefaultQueue}}
	}
}

func appendFair(queues []record.Queue, v value) []record.Queue {
	if name := v.text("queueName"); name != "" {
		queues = append(queues, record.Queue{
			Queue: name, Guaranteed: objectAmounts(v.get("minResources")).vector(1), Limit: objectAmounts(v.get("maxResources")).limit(),
		})
	}
	for _, child := range v.list("childQueues") {
		if child.has("queueName") { // Before 2.8 the children had no wrapper.
			queues = appendFair(queues, child)
		}
		for _, wrapped := range child.list("queue") {
			queues = appendFair(queues, wrapped)
		}
	}
	return queues
}

// appendCapacity adds what is below a queue. Each gets a record for each labelled
// partition, and one for the sum of all partitions, the unlabelled one included.
func appendCapacity(queues []record.Queue, parent value, path string, sizes map[string]amounts) []record.Queue {
	for _, v := range parent.get("queues").list("queue") {
		name := v.text("queueName")
		if name == "" {
			continue
		}
		child := cmp.Or(v.text("queuePath"), path+"."+name)
		shares := v.get("capacities").list("queueCapacitiesByPartition")
		if len(shares) == 0 {
			shares = []value{v}
		}
		allGuaranteed, allLimit := amounts{}, amounts{}
		for _, share := range shares {
			label := partition(share.text("partitionName"))
			guaranteed := portion(share, "effectiveMinResource", "absoluteCapacity", sizes[label])
			limit := portion(share, "effectiveMaxResource", "absoluteMaxCapacity", sizes[label])
			if label != "" {
				queues = append(queues, record.Queue{Queue: child, Partition: label, Guaranteed: guaranteed.vector(1), Limit: limit.limit()})
			}
			allGuaranteed.add(guaranteed, 1)
			allLimit.add(limit, 1)
		}
		queues = append(queues, record.Queue{Queue: child, Guaranteed: allGuaranteed.vector(1), Limit: allLimit.limit()})
		queues = appendCapacity(queues, v, child, sizes)
	}
	return queues
}

// portion reads an amount, or in older releases a percentage of the partition.
func portion(share value, amount, percent string, partition amounts) amounts {
	a := objectAmounts(share.get(amount))
	if p, ok := share.number(percent); ok && len(a) == 0 {
		a.add(partition, p/100)
	}
	return a
}

// leafPaths returns the full path of each leaf by its short name, which applications may give instead.
func leafPaths(queues []record.Queue) map[string]string {
	leaves := map[string]bool{}
	for _, q := range queues {
		leaves[q.Queue] = true
	}
	for _, q := range queues {
		delete(leaves, q.Queue[:max(strings.LastIndexByte(q.Queue, '.'), 0)])
	}
	paths := map[string]string{}
	for _, path := range slices.Sorted(maps.Keys(leaves)) {
		paths[path[strings.LastIndexByte(path, '.')+1:]] = path
	}
	return paths
}
