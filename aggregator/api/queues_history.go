package api

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/fleetload/fleetload/aggregator/accounts"
	"github.com/fleetload/fleetload/aggregator/ledger"
	"github.com/fleetload/fleetload/shared/resource"
)

// QueueHistoryInput asks for queues over a period, by default the last day.
type QueueHistoryInput struct {
	QueuesInput
	Period
	Step string `json:"step,omitempty"` // By default it suits the period.
}

// QueuePoint is what a queue and its descendants held and waited for, on average, over one step.
type QueuePoint struct {
	Queue string `json:"queue"`
	Dates
	Allocated resource.Vector `json:"allocated"`
	Pending   resource.Vector `json:"pending"`
	Used      resource.Vector `json:"used"`
}

func (s *Service) queueHistory(ctx context.Context, in QueueHistoryInput) ([]QueuePoint, error) {
	chosen, errWhose := s.chooser(Whose{Cluster: in.Cluster, Queue: in.Queue, User: in.User, Partition: in.Partition})
	period, err := s.calendar(in.orSince("24h"))
	if err = cmp.Or(errWhose, err); err != nil {
		return nil, err
	}
	edges, err := period.edges(cmp.Or(in.Step, period.usualStep()))
	if err != nil {
		return nil, err
	}
	own, err := accounts.Sum(ctx, s.Accounts, accounts.Query[string]{Edges: edges, Now: s.Now(), NeedsPending: true, Group: func(a *ledger.Account) (string, bool) { return a.Queue, chosen(a) }})
	if err != nil {
		return nil, err
	}
	totals := map[string][]ledger.Usage{}
	for queue, steps := range own {
		for path := range ledger.Lineage(queue) {
			if !chosen(&ledger.Account{Owner: ledger.Owner{Cluster: in.Cluster, Queue: path, User: in.User, Partition: in.Partition}}) {
				break
			} else if totals[path] == nil {
				totals[path] = make([]ledger.Usage, len(steps))
			}
			for step, u := range steps {
				if u != nil {
					totals[path][step].Merge(u)
				}
			}
		}
	}
	points, zero := []QueuePoint{}, usual()
	for _, path := range slices.Sorted(maps.Keys(totals)) {
		for step, u := range totals[path] {
			length := edges[step+1] - edges[step]
			points = append(points, QueuePoint{path, period.dates(edges[step], edges[step+1]), u.Allocated.Mean(length).Over(zero), u.Pending.Mean(length).Over(zero), u.Used.Mean(length)})
		}
	}
	return points, nil
}

// usualStep is whole hours beyond a short period, since those are already summed.
func (c calendar) usualStep() string {
	switch hours := c.Len() / ledger.HourMillis; {
	case hours < 3:
		return "5m"
	case hours <= 8*24:
		return "hour"
	case hours <= 400*24:
		return "day"
	default:
		return "month"
	}
}
