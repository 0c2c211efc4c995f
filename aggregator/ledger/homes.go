package ledger

import (
	"cmp"
	"strings"

	"github.com/fleetload/fleetload/shared/record"
)

// Homes finds the declared queue that a short name stands for. An export from
// Slurm says physics where the cluster's own tree has science.physics.
type Homes map[Owner]string

// NewHomes maps root.X to the one queue of the cluster that ends in X, unless root.X is itself
// declared. For a record with no cluster, that must be the one such queue of all clusters.
func NewHomes(declared []record.Queue) Homes {
	homes := Homes{}
	for _, q := range declared {
		short := record.RootQueue + q.Queue[max(strings.LastIndexByte(q.Queue, '.'), len(record.RootQueue)):]
		for _, key := range []Owner{{Cluster: q.Cluster, Queue: short}, {Queue: short}} {
			if other, taken := homes[key]; taken && other != q.Queue || q.Cluster == "" || short == record.DefaultQueue {
				homes[key] = short
			} else {
				homes[key] = q.Queue
			}
		}
	}
	return homes
}

// Of returns the queue that an owner's hours are shown under.
func (h Homes) Of(o Owner) string {
	return cmp.Or(h[Owner{Cluster: o.Cluster, Queue: o.Queue}], o.Queue)
}

// Move returns an account in the queue that its hours are shown under.
func (h Homes) Move(a *Account) *Account {
	if home := h.Of(a.Owner); home != a.Queue {
		a = new(*a)
		a.Queue = home
	}
	return a
}
