package ledger

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/fleetload/fleetload/shared/record"
)

// Team lists the queues and users, under all the names they have had and in any letter case,
// whose hours are one team's. A name written as CLUSTER:NAME holds in that cluster alone.
type Team struct {
	Name   string   `yaml:"name"`
	Queues []string `yaml:"queues"`
	Users  []string `yaml:"users"`
}

// Teams finds an owner's team. The zero value has none.
type Teams struct {
	listed   []*member
	byMember map[Owner]*member
}

// member is a queue or a user, as a team lists it.
type member struct{ team, text string }

// NewTeams checks and indexes teams.
func NewTeams(teams []Team) (Teams, error) {
	t, flattened := Teams{byMember: map[Owner]*member{}}, map[Owner]*member{}
	for _, team := range teams {
		if team.Name == "" {
			return t, errors.New("a team has no name")
		}
		if i := slices.IndexFunc(teams, func(other Team) bool { return strings.EqualFold(other.Name, team.Name) }); teams[i].Name != team.Name {
			return t, fmt.Errorf("%s and %s differ only in letter case: spell them alike, or give one another name", teams[i].Name, team.Name)
		}
		for i, text := range slices.Concat(team.Queues, team.Users) {
			key, err := parseMember(text, i < len(team.Queues))
			other := t.byMember[key]
			switch {
			case err != nil:
				return t, fmt.Errorf("%s: %w", team.Name, err)
			case other == nil:
			case other.team == team.Name:
				continue
			default:
				return t, fmt.Errorf("%s: %s is also in the team %s: keep it in one", team.Name, text, other.team)
			}
			m := &member{team.Name, text}
			t.listed, t.byMember[key] = append(t.listed, m), m
			key.Queue = Flatten(key.Queue)
			flattened[key] = m
		}
	}
	maps.Copy(flattened, t.byMember)
	return Teams{t.listed, flattened}, nil
}

func parseMember(text string, isQueue bool) (key Owner, err error) {
	name := strings.ToLower(text)
	if cluster, rest, qualified := strings.Cut(name, ":"); qualified {
		key.Cluster, name = strings.TrimSpace(cluster), rest
	}
	if isQueue {
		key.Queue, err = record.QueuePath(name)
	} else {
		key.User = strings.TrimSpace(name)
	}
	return key, err
}

// Names returns the teams that have members, sorted.
func (t Teams) Names() (names []string) {
	for _, m := range t.listed {
		names = append(names, m.team)
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// Of returns the team of the owner's nearest listed queue, or else that of its user.
func (t Teams) Of(o Owner) (team string) {
	t.matches(o, func(m *member) bool {
		team = m.team
		return false
	})
	return team
}

// matches yields the members that an owner is, the one that prevails first.
func (t Teams) matches(o Owner, yield func(*member) bool) {
	if len(t.listed) == 0 {
		return
	}
	cluster, user := strings.ToLower(o.Cluster), strings.ToLower(o.User)
	try := func(key Owner) bool { return t.byMember[key] == nil || yield(t.byMember[key]) }
	for queue := range Lineage(strings.ToLower(o.Queue)) {
		if !try(Owner{Cluster: cluster, Queue: queue}) || !try(Owner{Queue: queue}) {
			return
		}
	}
	_ = try(Owner{Cluster: cluster, User: user}) && try(Owner{User: user})
}

// Unmatched has a sentence for each team with members that are none of some owners.
func (t Teams) Unmatched(owners []Owner) (sentences []string) {
	matched := map[*member]bool{}
	for _, o := range owners {
		t.matches(o, func(m *member) bool {
			matched[m] = true
			return true
		})
	}
	missing := map[string][]string{}
	for _, m := range t.listed {
		if !matched[m] && len(owners) > 0 {
			missing[m.team] = append(missing[m.team], m.text)
		}
	}
	for _, team := range slices.Sorted(maps.Keys(missing)) {
		sentences = append(sentences, fmt.Sprintf("The team %s lists %s, which no allocation names.", team, strings.Join(missing[team], ", ")))
	}
	return sentences
}
