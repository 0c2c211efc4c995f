package accounts

import (
	"github.com/fleetload/fleetload/aggregator/ledger"
	"github.com/fleetload/fleetload/aggregator/store"
	"github.com/fleetload/fleetload/aggregator/wire"
)

// Decision is an operator's mark on something. It holds from when it arrived until it is revoked.
type Decision struct{ Kind, Subject string }

// Decommission is the kind of decision that ends a node's capacity and alerts. Its subject is the node's name.
const Decommission = "decommission"

func formatDecision(c *wire.Codec, d *Decision) { c.Strings(&d.Kind, &d.Subject) }

func (d Decision) key() []byte { return wire.Append(store.Decisions.Key(""), &d, formatDecision) }

func (a *Accounts) loadDecisions(r *store.Reader) error {
	return store.Records(r, store.Decisions, nil, func(name string, since *int64) error {
		var d Decision
		err := wire.Decode(name, &d, formatDecision)
		a.decisions[d] = *since
		return err
	})
}

func (t *txn) decide() error {
	outdate := func(d Decision, since int64) {
		if d.Kind == Decommission {
			t.outdated = append(t.outdated, ledger.Span{From: since, To: ledger.Open})
		}
	}
	for _, d := range t.change.Decide {
		if _, holds := t.decisions[d]; !holds {
			since := t.change.Arrived.UnixMilli()
			outdate(d, since)
			t.batch.SetRecord(d.key(), since)
			t.effects = append(t.effects, func() { t.decisions[d] = since })
		}
	}
	for _, d := range t.change.Revoke {
		if since, holds := t.decisions[d]; holds {
			outdate(d, since)
			t.batch.Delete(d.key())
			t.effects = append(t.effects, func() { delete(t.decisions, d) })
		}
	}
	return nil
}

// Decisions returns, for each subject of a kind of decision, since when it has held.
func (a *Accounts) Decisions(kind string) map[string]int64 {
	a.mu.RLock()
	defer a.mu.RUnlock()
	subjects := map[string]int64{}
	for d, since := range a.decisions {
		if d.Kind == kind {
			subjects[d.Subject] = since
		}
	}
	return subjects
}

// until returns when a node was decommissioned, or ledger.Open. The caller holds the lock.
func (a *Accounts) until(node string) int64 {
	if since, ended := a.decisions[Decision{Decommission, node}]; ended {
		return since
	}
	return ledger.Open
}
