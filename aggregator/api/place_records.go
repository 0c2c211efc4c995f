package api

import (
	"crypto/rand"
	"maps"
	"strconv"
	"time"

	"github.com/fleetload/fleetload/aggregator/accounts"
	"github.com/fleetload/fleetload/aggregator/ledger"
	"github.com/fleetload/fleetload/aggregator/placement"
	"github.com/fleetload/fleetload/shared/record"
)

// A member is one reserved allocation, whose job is the placement's name. Its labels hold the rest.
const (
	indexLabel     = "index"
	groupLabel     = "group"
	exclusiveLabel = "exclusive"
	retiredLabel   = "retired"
)

func memberOf(a *record.Allocation, host string) placement.Member {
	number := func(label string) int {
		n, _ := strconv.ParseUint(a.Labels[label], 10, 31) // Only a record written by hand can lack it.
		return int(n)
	}
	return placement.Member{
		Host: host, Index: number(indexLabel), Group: number(groupLabel), Resources: a.Resources,
		Exclusive: a.Labels[exclusiveLabel] == "true", Retired: a.Labels[retiredLabel] == "true",
	}
}

// reservations returns the records that carry out a plan. A member that does not change needs none.
func (site *placeSite) reservations(plan placement.Plan, now time.Time) (records []record.Allocation, err error) {
	for _, step := range plan.Steps {
		old := site.records[step.Host]
		a := site.reservation(step, now)
		if old != nil {
			a.ID, a.Cluster, a.Nodes, a.Submitted, a.Updated = old.ID, old.Cluster, []string{old.Nodes[0]}, old.Submitted, old.Updated
		}
		if err := a.Normalize(); err != nil {
			return nil, err
		}
		released := step.Action == placement.Retire && !site.in.Drain
		if old != nil {
			if !released && sameReservation(&a, old) {
				continue
			}
			// The newest record holds, so this one must be newer even if the clock has gone back.
			a.Updated = time.UnixMilli(max(now.UnixMilli(), old.Updated.UnixMilli()+1)).UTC()
		}
		if released {
			a.State, a.Ended, a.Reason, a.Queue, a.User = record.Killed, a.Updated, step.Reason, old.Queue, old.User
		}
		records = append(records, a)
	}
	return records, nil
}

func (site *placeSite) reservation(step placement.Step, now time.Time) record.Allocation {
	in, node := site.in, site.nodes[step.Host]
	return record.Allocation{
		// No id is used twice, so that an earlier member's release can never end this one.
		ID:  "placement/" + in.Name + "/" + rand.Text()[:10],
		Job: in.Name, Cluster: node.Cluster, Queue: in.Queue, User: in.User, Partition: in.Partition,
		State: record.Reserved, Nodes: []string{node.Name}, Resources: step.Resources.Over(nil), Submitted: now, Updated: now,
		Labels: map[string]string{
			accounts.PlacementLabel: in.Name, indexLabel: strconv.Itoa(step.Index), groupLabel: strconv.Itoa(step.Group),
			exclusiveLabel: strconv.FormatBool(step.Exclusive), retiredLabel: strconv.FormatBool(step.Retired),
		},
	}
}

func sameReservation(a, b *record.Allocation) bool {
	return ledger.AccountOf(a) == ledger.AccountOf(b) && maps.Equal(a.Resources, b.Resources) && maps.Equal(a.Labels, b.Labels)
}
