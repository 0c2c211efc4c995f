package accounts

import (
	"cmp"
	"slices"
	"time"

	"github.com/fleetload/fleetload/aggregator/ledger"
	"github.com/fleetload/fleetload/aggregator/store"
	"github.com/fleetload/fleetload/aggregator/wire"
	"github.com/fleetload/fleetload/shared/record"
)

func nodeName(cluster, name string) string {
	return string(append(wire.Append(nil, &cluster, wire.String), name...))
}

func parseNodeName(key []byte) (cluster, name string) {
	c := wire.Read(string(key[1:]))
	wire.String(c, &cluster)
	return cluster, c.Rest()
}

func nodeRecords(s *statements) ([]*record.Node, error) {
	return decode(s, wire.Node, func(n *record.Node, updated time.Time) { n.Updated = updated })
}

func (a *Accounts) loadNodes(r *store.Reader) error {
	for i, n := range a.settings.Nodes {
		a.hosts.add(n.Cluster, n.Name).configured = &a.settings.Nodes[i]
	}
	err := r.Scan(store.NodeRecords.Key(""), nil, func(key, value []byte) error {
		var s statements
		err := wire.Decode(string(value), &s, formatStatements)
		if err == nil {
			a.hosts.add(parseNodeName(key)).records, err = nodeRecords(&s)
		}
		return err
	})
	return cmp.Or(err, r.Scan(store.NodeFigures.Key(""), nil, func(key, value []byte) error {
		return wire.Decode(string(value), &a.hosts.add(parseNodeName(key)).figures, formatFigures)
	}))
}

func (t *txn) addNodes() error {
	byName := map[string][]*record.Node{}
	for i, n := range t.change.Records.Nodes {
		byName[nodeName(n.Cluster, n.Name)] = append(byName[nodeName(n.Cluster, n.Name)], &t.change.Records.Nodes[i])
	}
	for name, nodes := range byName {
		newest := slices.MaxFunc(nodes, func(a, b *record.Node) int { return t.timeOf(a.Updated).Compare(t.timeOf(b.Updated)) })
		if err := t.setFigures(name, figures{t.timeOf(newest.Updated), newest.Figures}); err != nil {
			return err
		}
		err := t.reviseNode(name, func(s *statements) (changed bool) {
			for _, n := range nodes {
				changed = t.stateLasting(s, string(wire.Append(nil, n, wire.Node)), n.Updated) || changed
			}
			return changed
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (t *txn) setFigures(name string, f figures) error {
	if len(f.values) == 0 {
		return nil
	}
	var old figures
	key := store.NodeFigures.Key(name)
	err := t.r.Get(key, func(value []byte) error { return wire.Decode(string(value), &old, formatFigures) })
	if err == nil && !f.updated.Before(old.updated) {
		t.batch.Set(key, wire.Append(nil, &f, formatFigures))
		t.effects = append(t.effects, func() { t.hosts.add(parseNodeName(key)).figures = f })
	}
	return err
}

func (t *txn) timeOf(updated time.Time) time.Time {
	if updated.IsZero() {
		return t.change.Arrived
	}
	return updated
}

// stateLasting is state for a queue or a node. A record with no time holds
// from when it arrives, unless it says what its origin last said.
func (t *txn) stateLasting(s *statements, content string, updated time.Time) bool {
	at := t.timeOf(updated)
	if n := len(s.stamps); n > 0 && updated.IsZero() {
		last := s.stamps[n-1]
		if s.contents[last.content] == content && last.origin == t.change.Part.Import {
			return false
		}
		if last.time().Equal(at) || last.time().After(at) && last.time().Sub(at) < time.Second {
			at = last.time().Add(time.Millisecond) // Of two that arrive together, the second holds.
		}
	}
	return t.state(s, content, at)
}

func (t *txn) reviseNode(name string, edit func(*statements) bool) error {
	key := store.NodeRecords.Key(name)
	s, err := readStatements(t.r, key)
	if err != nil {
		return err
	}
	before, err := nodeRecords(&s)
	if err != nil || !edit(&s) {
		return err
	}
	s.stage(&t.batch, key)
	after, err := nodeRecords(&s)
	if err != nil {
		return err
	}
	for was, is := outages(before), outages(after); len(was)+len(is) > 0; was, is = was[1:], is[1:] {
		if len(was) == 0 || len(is) == 0 || was[0].From != is[0].From {
			t.outdated = slices.Concat(t.outdated, was, is)
			break
		} else if a, b := was[0].To, is[0].To; a != b {
			t.outdated = append(t.outdated, ledger.Span{From: min(a, b), To: max(a, b)})
		}
	}
	t.effects = append(t.effects, func() { t.hosts.add(parseNodeName(key)).records = after })
	return t.commitIfFull()
}

// outages returns the times in which a node was down or drained.
func outages(history []*record.Node) (spans []ledger.Span) {
	for _, n := range history {
		out, wasOut := n.State == record.Down || n.State == record.Drained, len(spans) > 0 && spans[len(spans)-1].To == ledger.Open
		if since := max(n.Updated.UnixMilli(), 0); out && !wasOut {
			spans = append(spans, ledger.Span{From: since, To: ledger.Open})
		} else if wasOut && !out {
			spans[len(spans)-1].To = since
		}
	}
	return spans
}
