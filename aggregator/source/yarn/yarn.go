// Package yarn translates Hadoop YARN's applications, containers, queues and nodes into records.
//
// YARN lists only live containers, so polling misses the short ones and the end of
// every other. A container is charged until it was last seen, and what YARN's own
// total for the application shows beyond that is charged as a remainder. Each time
// comes from the ResourceManager's clock. Credentials go only to the addresses given.
package yarn

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/spf13/pflag"

	"github.com/fleetload/fleetload/aggregator/source"
	"github.com/fleetload/fleetload/shared/record"
)

// Scheduler is one cluster. Its methods must be called one at a time.
type Scheduler struct {
	client       *client
	nodeManagers bool

	accounts map[string]*account    // By application.
	nodes    map[string]record.Node // As last reported.
}

var _ source.Resumer = (*Scheduler)(nil)

// Flags adds this source's settings, and returns what makes it once they are parsed.
func Flags(flags *pflag.FlagSet) func() (source.Scheduler, error) {
	addresses := flags.StringSlice("resource-manager", []string{"http://localhost:8088"}, "the `URL` of each ResourceManager, active or standby")
	user := flags.String("hadoop-user", "", "the `NAME` to ask as, under simple authentication")
	tokenFile := flags.String("delegation-token-file", "", "a `FILE` with a ResourceManager delegation token, read at each poll")
	nodeManagers := flags.Bool("node-managers", true, "ask each NodeManager for its figures and its containers' exit codes")
	return func() (source.Scheduler, error) {
		c, err := newClient(*addresses, *user, *tokenFile)
		if err != nil {
			return nil, err
		}
		s := &Scheduler{client: c, nodeManagers: *nodeManagers}
		s.Resume(record.Resume{})
		return s, nil
	}
}

// Cluster returns the cluster's id if one is configured, or else yarn.
// The id that YARN itself reports changes with each restart.
func (s *Scheduler) Cluster(ctx context.Context) (string, error) {
	rm, err := s.client.active(ctx)
	if err != nil {
		return "", err
	}
	conf, err := rm.get(ctx, "/conf", "name", "yarn.resourcemanager.cluster-id")
	if err != nil && !errors.Is(err, errWithheld) {
		return "", err
	}
	return cmp.Or(conf.get("property").text("value"), "yarn"), nil
}

// Resume takes up the applications that were open when a source last reported.
func (s *Scheduler) Resume(r record.Resume) {
	s.accounts, s.nodes = restore(r), map[string]record.Node{}
	for _, n := range r.Open.Nodes {
		s.nodes[n.Name] = n
	}
}

// Poll implements source.Scheduler.
func (s *Scheduler) Poll(ctx context.Context, since time.Time) (record.Batch, error) {
	v, err := s.look(ctx, since)
	if errors.Is(err, errStandby) {
		v, err = s.look(ctx, since)
	}
	if err != nil {
		return record.Batch{}, err
	}
	nodes := s.nodeRecords(v)
	queues := queueRecords(v.scheduler, nodes)
	v.place(queues, s.nodes)
	return record.Batch{Queues: queues, Nodes: nodes, Allocations: s.allocations(v, since)}, nil
}

func (s *Scheduler) allocations(v *view, since time.Time) []record.Allocation {
	listed, count := make(map[string]bool, len(v.apps)), len(v.apps)
	for _, a := range v.apps {
		listed[a.ID], count = true, count+len(a.containers)
	}
	all := make([]record.Allocation, 0, count)
	for _, a := range v.apps {
		if s.accounts[a.ID] == nil {
			s.accounts[a.ID] = newAccount()
		}
		all = s.accounts[a.ID].update(a, v.reports, since).appendTo(all)
	}
	for id, books := range s.accounts {
		if listed[id] {
			continue
		}
		if books.abandon(since); books.stored(since) {
			delete(s.accounts, id)
		} else {
			all = books.appendTo(all)
		}
	}
	return all
}
