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
	mu      sync.Mutex // Held to look them up, which readers do.
	all     map[containerRun]*containerClaim
	pending []containerRun // Those whose containers may yet be counted.
	late    uint64         // The node's LateFinished when they were last looked up.

	claims   map[ledger.Instance]int // How many runs claim each container that is in finished.
	finished []ledger.Finished
}

type containerRun struct {
	id string
	ledger.Span
}

type containerClaim struct {
	entries int64
	counted map[ledger.Instance]ledger.Finished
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
		c.all, c.claims = map[containerRun]*containerClaim{}, map[ledger.Instance]int{}
	}
	if c.all[run] == nil {
		c.all[run], c.pending = &containerClaim{}, append(c.pending, run)
	}
	if c.all[run].entries += p.sign; c.all[run].entries != 0 {
		return
	}
	for instance, f := range c.all[run].counted {
		if c.claims[instance]--; c.claims[instance] == 0 {
			c.finished = f.AddTo(c.finished, -1)
			delete(c.claims, instance)
		}
	}
	delete(c.all, run)
}

// takeFrom takes the claimed containers off the counts of an agent's node.
func (c *containerClaims) takeFrom(counts []ledger.Finished, f *fleet.Fleet, n *fleet.Node) []ledger.Finished {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.late != n.LateFinished {
		c.late = n.LateFinished
		for run, claim := range c.all {
			if len(claim.counted) == 0 {
				c.pending = append(c.pending, run)
			}
		}
	}
	c.pending = slices.DeleteFunc(c.pending, func(run containerRun) bool { return c.all[run] == nil || c.lookUp(run, f, n) })
	for _, claimed := range c.finished {
		counts = claimed.AddTo(counts, -1)
	}
	return counts
}

// lookUp notes the run's containers that the node has counted, and reports whether only a backlog could bring more.
func (c *containerClaims) lookUp(run containerRun, f *fleet.Fleet, n *fleet.Node) (settled bool) {
	claim, span := c.all[run], run.Widen(ledger.ClaimSlack)
	lives, err := f.WorkloadsOn([]string{n.Name}, []string{snapshot.WorkloadID(snapshot.Docker, run.id), snapshot.WorkloadID(snapshot.Podman, run.id)})
	settled = err == nil && n.Latest.Time > span.To
	for _, w := range lives {
		switch _, known := claim.counted[w.Instance]; {
		case known || !w.Span().Touches(span):
		case !w.Ended || w.Late:
			settled = false
		default:
			if claim.counted == nil {
				claim.counted = map[ledger.Instance]ledger.Finished{}
			}
			claim.counted[w.Instance] = w.CountIn(nil)[0]
			if c.claims[w.Instance]++; c.claims[w.Instance] == 1 {
				c.finished = w.CountIn(c.finished)
			}
		}
	}
	return settled
}

// finishedUnclaimed counts the workloads that have ended on an agent's node and that no record counts.
func (a *Accounts) finishedUnclaimed(n *fleet.Node, own []*host) []ledger.Finished {
	counts := slices.Clone(n.Finished)
	for _, h := range own {
		counts = h.containers.takeFrom(counts, a.fleet, n)
	}
	return counts
}
