package accounts

import (
	"slices"
	"strings"
	"sync"

	"github.com/fleetload/fleetload/aggregator/fleet"
	"github.com/fleetload/fleetload/aggregator/ledger"
	"github.com/fleetload/fleetload/shared/snapshot"
)

// An agent's node counts each Docker or Podman container that ends, since as a rule no record will.
// Those that a record has counted are taken off again here.

// containerClaims are the runs that have ended on a host and name a container.
type containerClaims struct {
	mu  sync.Mutex // Held to look them up, which readers do.
	all map[containerRun]*containerClaim
}

type containerRun struct {
	id string
	ledger.Span
}

type containerClaim struct {
	entries int64
	lives   []*ledger.Workload
	settled bool   // The lives cannot change,
	missing uint64 // unless one of this many snapshots arrives after all.
}

const containerIDLength = 64

func containerOf(e *ledger.Entry) string {
	switch kind, id := snapshot.SplitWorkloadID(e.Workload); {
	case kind == snapshot.Docker || kind == snapshot.Podman:
		return id
	case len(e.ID) == containerIDLength:
		return e.ID
	case len(e.Job) == containerIDLength:
		return e.Job
	default:
		return ""
	}
}

func (c *containerClaims) post(p *posting) {
	id := containerOf(&p.Entry)
	if id == "" || !p.Is(ledger.Launched) || !p.State.Ended() {
		return
	}
	run := containerRun{strings.Clone(id), p.Span}
	if c.all == nil {
		c.all = map[containerRun]*containerClaim{}
	}
	if c.all[run] == nil {
		c.all[run] = &containerClaim{}
	}
	if c.all[run].entries += p.sign; c.all[run].entries == 0 {
		delete(c.all, run)
	}
}

// addLives adds the containers that are claimed on an agent's node and have ended there.
func (c *containerClaims) addLives(to map[ledger.Instance]*ledger.Workload, f *fleet.Fleet, n *fleet.Node) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for run, claim := range c.all {
		if !claim.settled || claim.missing != n.Missing {
			span := run.Widen(ledger.ClaimSlack)
			lives, err := f.WorkloadsOn([]string{n.Name}, []string{snapshot.WorkloadID(snapshot.Docker, run.id), snapshot.WorkloadID(snapshot.Podman, run.id)})
			claim.lives, claim.missing = slices.DeleteFunc(lives, func(w *ledger.Workload) bool { return !w.Span().Touches(span) }), n.Missing
			claim.settled = err == nil && n.Latest.Time > span.To && !slices.ContainsFunc(claim.lives, func(w *ledger.Workload) bool { return !w.Ended })
		}
		for _, w := range claim.lives {
			if w.Ended {
				to[w.Instance] = w
			}
		}
	}
}

// finishedUnclaimed counts the workloads that have ended on an agent's node and that no record counts.
func (a *Accounts) finishedUnclaimed(n *fleet.Node, own []*host) []ledger.Finished {
	claimed := map[ledger.Instance]*ledger.Workload{}
	for _, h := range own {
		h.containers.addLives(claimed, a.fleet, n)
	}
	if len(claimed) == 0 {
		return n.Finished
	}
	counts := slices.Clone(n.Finished)
	for _, w := range claimed {
		w.Uncount(counts)
	}
	return counts
}
