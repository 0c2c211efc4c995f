package api

import (
	"slices"
	"strings"

	"github.com/fleetload/fleetload/aggregator/accounts"
	"github.com/fleetload/fleetload/aggregator/fleet"
	"github.com/fleetload/fleetload/shared/subject"
)

// Filter chooses nodes. The zero value chooses all.
type Filter struct {
	Node   string   `json:"node,omitempty"`
	Select []string `json:"select,omitempty"` // Labels, as KEY=VALUE, that a node must all have.
}

func (f Filter) given() bool { return f.Node != "" || len(f.Select) > 0 }

// hosts returns the chosen nodes, with or without agents. One that is decommissioned
// must be asked for by name. Naming one that does not exist is an error.
func (s *Service) hosts(f Filter) ([]*accounts.Host, error) {
	name, labelled, err := f.parse()
	if err != nil {
		return nil, err
	}
	hosts := s.Accounts.Hosts(s.Now(), name)
	if slices.ContainsFunc(hosts, func(h *accounts.Host) bool { return h.Name == name }) {
		hosts = slices.DeleteFunc(hosts, func(h *accounts.Host) bool { return h.Name != name })
	} else if name != "" && len(hosts) == 0 {
		return nil, f.noMatch()
	}
	return slices.DeleteFunc(hosts, func(h *accounts.Host) bool {
		return name == "" && h.Decommissioned || len(f.Select) > 0 && !labelled(h.Labels())
	}), nil
}

// oneHost returns the node that a decision is about.
func (s *Service) oneHost(name string) (*accounts.Host, error) {
	if name == "" {
		return nil, invalid("name the node")
	}
	hosts, err := s.hosts(Filter{Node: name})
	if err != nil {
		return nil, err
	}
	if last := hosts[len(hosts)-1]; last.Name != hosts[0].Name {
		return nil, invalid("%q could be %s or %s: give its full name", name, hosts[0].Name, last.Name)
	}
	return hosts[0], nil
}

// names returns the chosen nodes that have a history. It is an error if a filter chooses none.
func (s *Service) names(f Filter) ([]string, error) {
	name, _, err := f.parse()
	if err != nil {
		return nil, err
	}
	if names := s.Fleet.Names(func(n *fleet.Node) bool { return name == "" || n.Name == name }); len(f.Select) == 0 && (name == "" || len(names) > 0) {
		return names, nil
	}
	hosts, err := s.hosts(f)
	var names []string
	for _, h := range hosts {
		if h.Agent != nil {
			names = append(names, h.Name)
		}
	}
	switch {
	case err != nil || len(names) > 0:
		return names, err
	case len(hosts) > 0:
		return nil, notFound("no agent has run on %s, so nothing was measured there", hosts[0].Name)
	default:
		return nil, f.noMatch()
	}
}

func (f Filter) noMatch() error {
	if len(f.Select) == 0 {
		return notFound("no node is called %q: `fleetload nodes` lists them", f.Node)
	}
	return notFound("no node matches %s: `fleetload nodes --format json` lists them with their labels",
		strings.TrimSpace(f.Node+" "+strings.Join(f.Select, " ")))
}

func (f Filter) parse() (name string, labelled func(map[string]string) bool, err error) {
	if f.Node != "" {
		if name, err = subject.NodeName(f.Node); err != nil {
			return "", nil, invalid("%v", err)
		}
	}
	wanted := make([][2]string, len(f.Select))
	for i, text := range f.Select {
		key, value, ok := strings.Cut(text, "=")
		if wanted[i] = [2]string{key, value}; !ok {
			return "", nil, invalid("select: %q is not KEY=VALUE", text)
		}
	}
	return name, func(labels map[string]string) bool {
		return !slices.ContainsFunc(wanted, func(label [2]string) bool { return labels[label[0]] != label[1] })
	}, nil
}
