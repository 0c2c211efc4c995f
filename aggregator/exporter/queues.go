package exporter

import (
	"bufio"
	"strings"

	"github.com/fleetload/fleetload/aggregator/api"
	"github.com/fleetload/fleetload/shared/resource"
)

func writeQueues(w *bufio.Writer, queues []api.Queue) {
	// A queue's figures include its descendants', so only those with one parent can be summed.
	t := newTable(w, "fleetload_queue_", queues, func(q *api.Queue) labels {
		return label("queue", q.Queue) + label("parent", q.Queue[:max(strings.LastIndex(q.Queue, "."), 0)])
	})
	t.amounts("allocated", "What the queue holds", func(q *api.Queue) resource.Vector { return q.Allocated })
	t.amounts("pending", "What the queue is waiting for", func(q *api.Queue) resource.Vector { return q.Pending })
	t.amounts("reserved", "What is kept for the queue on chosen nodes", func(q *api.Queue) resource.Vector { return q.Reserved })
	t.amounts("available", "What the queue could still get", func(q *api.Queue) resource.Vector { return q.Available })
	t.amounts("guaranteed", "What the queue is promised", func(q *api.Queue) resource.Vector { return q.Guaranteed })
	t.amounts("limit", "The most that the queue may hold", func(q *api.Queue) resource.Vector { return q.Limit })
	// Those that have ended are no counter: a move or an undone import lowers them, which would look like a reset.
	t.several("jobs", "Jobs in each state, with all that have ever ended.", func(q *api.Queue, add adder) {
		add(label("state", "pending"), float64(q.Jobs.Pending))
		add(label("state", "running"), float64(q.Jobs.Running))
		add(label("state", "completed"), float64(q.Jobs.Completed))
		add(label("state", "failed"), float64(q.Jobs.Failed))
		add(label("state", "killed"), float64(q.Jobs.Killed))
	})
	t.one("active_users", "Users with a pending request.", func(q *api.Queue) float64 { return float64(q.ActiveUsers) })
}
