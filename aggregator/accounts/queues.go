package accounts

import (
	"maps"
	"slices"
	"time"

	"github.com/fleetload/fleetload/aggregator/ledger"
	"github.com/fleetload/fleetload/aggregator/store"
	"github.com/fleetload/fleetload/aggregator/wire"
	"github.com/fleetload/fleetload/shared/record"
)

func ownerOf(q *record.Queue) ledger.Owner {
	return ledger.Owner{Cluster: q.Cluster, Queue: q.Queue, User: q.User, Partition: q.Partition}
}

func queueName(q *record.Queue) string {
	return string(wire.Append(nil, &ledger.Account{Owner: ownerOf(q)}, wire.Account))
}

func (a *Accounts) loadQueues(r *store.Reader) error {
	return r.Scan(store.QueueRecords.Key(""), nil, func(key, value []byte) error {
		var s statements
		if err := wire.Decode(string(value), &s, formatStatements); err != nil {
			return err
		}
		set, err := a.queueSetter(string(key[1:]), &s)
		set()
		return err
	})
}

// queueSetter returns the function that makes the newest statement a queue's limits.
func (a *Accounts) queueSetter(name string, s *statements) (func(), error) {
	var named ledger.Account
	wire.Account(wire.Read(name), &named)
	records, err := decode(s, wire.Queue, func(q *record.Queue, updated time.Time) { q.Updated = updated })
	return func() {
		if delete(a.queues, named.Owner); len(records) > 0 && !records[len(records)-1].Removed {
			a.queues[named.Owner] = *records[len(records)-1]
		}
	}, err
}

func (t *txn) addQueues() error {
	byName := map[string][]record.Queue{}
	for _, q := range t.change.Records.Queues {
		byName[queueName(&q)] = append(byName[queueName(&q)], q)
	}
	for name, queues := range byName {
		err := t.reviseQueue(name, func(s *statements) (changed bool) {
			for _, q := range queues {
				changed = t.stateLasting(s, string(wire.Append(nil, &q, wire.Queue)), q.Updated) || changed
			}
			return changed
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (t *txn) reviseQueue(name string, edit func(*statements) bool) error {
	key := store.QueueRecords.Key(name)
	s, err := readStatements(t.r, key)
	if err != nil || !edit(&s) {
		return err
	}
	s.stage(&t.batch, key)
	set, err := t.queueSetter(name, &s)
	if t.effects = append(t.effects, set); err != nil {
		return err
	}
	return t.commitIfFull()
}

// Homes returns the map from the queues that records name to those that their clusters declare.
func (a *Accounts) Homes() ledger.Homes {
	a.mu.RLock()
	defer a.mu.RUnlock()
	return ledger.NewHomes(a.limits())
}

// limits returns the record that holds for each queue. The caller holds the lock.
func (a *Accounts) limits() []record.Queue {
	limits := slices.Collect(maps.Values(a.queues))
	reported := map[ledger.Owner]bool{}
	for owner, q := range a.queues {
		if len(q.Limit)+len(q.Guaranteed) > 0 && len(a.settings.Queues) > 0 {
			reported[owner] = true
			owner.Cluster = ""
			reported[owner] = true
		}
	}
	for _, q := range a.settings.Queues {
		if !reported[ownerOf(&q)] {
			limits = append(limits, q)
		}
	}
	return limits
}
