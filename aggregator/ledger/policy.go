package ledger

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/fleetload/fleetload/shared/record"
	"github.com/fleetload/fleetload/shared/snapshot"
)

// Rule gives a queue to the workloads that meet all of its conditions.
type Rule struct {
	User   string            `yaml:"user"`
	Group  string            `yaml:"group"`
	Labels map[string]string `yaml:"labels"`
	Queue  string            `yaml:"queue"`
}

// Rules give queues to workloads that no record claims. The first that fits decides.
type Rules []Rule

// Normalize checks the rules.
func (rules Rules) Normalize() (err error) {
	for i := range rules {
		if rules[i].Queue == "" {
			return fmt.Errorf("rule %d has no queue", i+1)
		}
		if rules[i].Queue, err = record.QueuePath(rules[i].Queue); err != nil {
			return fmt.Errorf("rule %d: %w", i+1, err)
		}
	}
	return nil
}

func (rules Rules) queue(w *snapshot.Facts) string {
	for _, r := range rules {
		fits := within(r.User, w.User) && (r.Group == "" || slices.Contains(w.Groups, r.Group))
		for key, value := range r.Labels {
			fits = fits && w.Labels[key] == value
		}
		if fits {
			return r.Queue
		}
	}
	return ""
}

// Team lists the queues and users, under all the names they have had, whose hours
// are one team's. A name written as CLUSTER:NAME holds in that cluster alone.
type Team struct {
	Name   string   `yaml:"name"`
	Queues []string `yaml:"queues"`
	Users  []string `yaml:"users"`
}

// Teams finds an owner's team. The zero value has none.
type Teams struct{ byMember map[Owner]string }

// NewTeams checks and indexes teams.
func NewTeams(teams []Team) (Teams, error) {
	t, flattened := Teams{byMember: map[Owner]string{}}, map[Owner]string{}
	for _, team := range teams {
		if team.Name == "" {
			return t, errors.New("a team has no name")
		}
		for i, text := range slices.Concat(team.Queues, team.Users) {
			var member Owner
			var err error
			cluster, name, qualified := strings.Cut(text, ":")
			if member.User = text; qualified {
				member = Owner{Cluster: cluster, User: name}
			}
			if i < len(team.Queues) {
				member.Queue, err = record.QueuePath(member.User)
				member.User = ""
			}
			if other := t.byMember[member]; other != "" && other != team.Name {
				err = fmt.Errorf("%s is also in the team %s: keep it in one", text, other)
			}
			if err != nil {
				return t, fmt.Errorf("%s: %w", team.Name, err)
			}
			t.byMember[member] = team.Name
			// A Slurm account such as prof.smith is one level, in which the dot became an underscore.
			if member.Queue != "" {
				member.Queue = record.RootQueue + "." + strings.ReplaceAll(strings.TrimPrefix(member.Queue, record.RootQueue+"."), ".", "_")
				flattened[member] = team.Name
			}
		}
	}
	maps.Copy(flattened, t.byMember)
	return Teams{flattened}, nil
}

// Names returns the teams that have members, sorted.
func (t Teams) Names() []string { return slices.Compact(slices.Sorted(maps.Values(t.byMember))) }

// Of returns the team of the owner's nearest listed queue, or else that of its user.
func (t Teams) Of(o Owner) string {
	if len(t.byMember) == 0 {
		return ""
	}
	for queue := range Lineage(o.Queue) {
		if team := cmp.Or(t.byMember[Owner{Cluster: o.Cluster, Queue: queue}], t.byMember[Owner{Queue: queue}]); team != "" {
			return team
		}
	}
	return cmp.Or(t.byMember[Owner{Cluster: o.Cluster, User: o.User}], t.byMember[Owner{User: o.User}])
}
