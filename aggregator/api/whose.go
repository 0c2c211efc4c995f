package api

import (
	"cmp"
	"slices"
	"strings"

	"github.com/fleetload/fleetload/aggregator/ledger"
	"github.com/fleetload/fleetload/shared/record"
)

// Whose chooses allocations by whose they are. The zero value chooses all.
type Whose struct {
	Cluster   string `json:"cluster,omitempty"`
	Queue     string `json:"queue,omitempty"` // With its descendants.
	User      string `json:"user,omitempty"`
	Team      string `json:"team,omitempty"`
	Partition string `json:"partition,omitempty"`
	Pipeline  string `json:"pipeline,omitempty"`
}

func (s *Service) chooser(w Whose) (func(*ledger.Account) bool, error) {
	queue, err := record.QueuePath(cmp.Or(w.Queue, record.RootQueue))
	if err != nil {
		return nil, invalid("%v", err)
	}
	if teams := s.Teams.Names(); w.Team != "" && !slices.Contains(teams, w.Team) {
		return nil, notFound("there is no team %.64q: the teams in the aggregator's settings are %q", w.Team, teams)
	}
	scope := ledger.Scope{Cluster: w.Cluster, Partition: w.Partition, User: w.User}
	homes, flat := s.Accounts.Homes(), ledger.Flatten(queue)
	return func(a *ledger.Account) bool {
		a = homes.Move(a)
		return scope.Has(a.Owner) && (ledger.Under(a.Queue, queue) || ledger.Under(a.Queue, flat)) &&
			(w.Pipeline == "" || w.Pipeline == a.Pipeline) && (w.Team == "" || w.Team == s.Teams.Of(a.Owner))
	}, nil
}

// Groupings are what a report can be grouped by.
var Groupings = [...]string{"team", "cluster", "queue", "user", "partition", "pipeline", "gpu_model"}

// Grouping says which of Groupings a report has a row for each of.
type Grouping = [len(Groupings)]bool

func parseGrouping(names []string, usual string) (by Grouping, err error) {
	for name := range strings.SplitSeq(cmp.Or(strings.Join(names, ","), usual), ",") {
		i := slices.Index(Groupings[:], strings.ToLower(strings.TrimSpace(name)))
		if i < 0 {
			return by, invalid("by: %q is not one of %s", name, strings.Join(Groupings[:], ", "))
		}
		by[i] = true
	}
	return by, nil
}

// Group has the names that a row is grouped by. One is empty for the hours that have none.
type Group struct {
	Team      *string `json:"team,omitempty"`
	Cluster   *string `json:"cluster,omitempty"`
	Queue     *string `json:"queue,omitempty"`
	User      *string `json:"user,omitempty"`
	Partition *string `json:"partition,omitempty"`
	Pipeline  *string `json:"pipeline,omitempty"`
	GPUModel  *string `json:"gpu_model,omitempty"`
}

// Names returns pointers to the names, in the order of Groupings.
func (g *Group) Names() [len(Groupings)]**string {
	return [...]**string{&g.Team, &g.Cluster, &g.Queue, &g.User, &g.Partition, &g.Pipeline, &g.GPUModel}
}

// groupNames is a Group as a key.
type groupNames [len(Groupings)]string

func (s *Service) groupOf(a *ledger.Account, by Grouping) (names groupNames) {
	for i, name := range (groupNames{s.Teams.Of(a.Owner), a.Cluster, a.Queue, a.User, a.Partition, a.Pipeline, a.GPUModel}) {
		if by[i] {
			names[i] = name
		}
	}
	return names
}

func (names *groupNames) shown(by Grouping) (g Group) {
	for i, name := range g.Names() {
		if by[i] {
			*name = &names[i]
		}
	}
	return g
}
