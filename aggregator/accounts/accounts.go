// Package accounts stores records, and answers for the allocations in them.
//
// Every record is kept, with where it came from. What an id's records imply is
// posted as entries, and when those records change the old entries are reversed
// and new ones posted. Each figure is therefore a function of the set of records:
// a repeat changes nothing, and undoing an import restores the totals exactly.
// A change is on disk, and visible, when Apply returns.
package accounts

import (
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/fleetload/fleetload/aggregator/fleet"
	"github.com/fleetload/fleetload/aggregator/ledger"
	"github.com/fleetload/fleetload/aggregator/meter"
	"github.com/fleetload/fleetload/aggregator/store"
	"github.com/fleetload/fleetload/aggregator/wire"
	"github.com/fleetload/fleetload/shared/record"
	"github.com/fleetload/fleetload/shared/resource"
)

// Limits on what all records together may name.
const (
	MaxAccounts        = 2_000_000 // Combinations of cluster, queue, user, partition, pipeline and GPU model.
	MaxCustomResources = 1024
)

// Settings are the records that come from configuration. Any other record of the same thing prevails.
type Settings struct {
	Queues []record.Queue
	Nodes  []record.Node
}

// Accounts is safe for concurrent use.
type Accounts struct {
	store *store.Store
	meter *meter.Meter
	fleet *fleet.Fleet

	writing sync.Mutex // Held through a change, and enough to read by.
	numbers map[ledger.Account]*account
	custom  map[resource.Name]bool
	tails   map[shelf]tail

	mu        sync.RWMutex // Also held while a change is written, so that memory and the store are seen to agree.
	revision  uint64       // Rises with each write.
	accounts  []*account   // By number. Only appended to.
	earliest  int64        // No entry is older.
	latest    int64        // When the last change arrived.
	owners    ledger.Tallies
	hosts     directory
	open      map[string][]*OpenRun // By id.
	openRuns  func() []*OpenRun     // Called under the lock.
	openJobs  func() []openJob
	queues    map[ledger.Owner]record.Queue
	settings  Settings
	sources   map[string]Source // By cluster.
	imports   map[uint64]Import
	decisions map[Decision]int64

	recent sync.Map // The last *Host made for each agent.
}

// account is an interned ledger.Account. Entries store its number.
type account struct {
	ledger.Account
	number int
	tally  *ledger.Tally // Its owner's, once anything has been posted.
}

// Open loads what is kept in memory, and adds up the entries.
func Open(s *store.Store, m *meter.Meter, f *fleet.Fleet, settings Settings, now time.Time) (*Accounts, error) {
	a := &Accounts{
		store: s, meter: m, fleet: f, settings: settings, earliest: ledger.Open, latest: now.UnixMilli(),
		numbers: map[ledger.Account]*account{}, custom: map[resource.Name]bool{}, tails: map[shelf]tail{},
		owners: ledger.Tallies{}, hosts: directory{}, open: map[string][]*OpenRun{},
		queues: map[ledger.Owner]record.Queue{}, sources: map[string]Source{}, imports: map[uint64]Import{}, decisions: map[Decision]int64{},
	}
	a.listOpen()
	r := s.Read()
	defer r.Close()
	for _, load := range []func(*store.Reader) error{
		a.loadAccounts, a.loadEntries, a.loadOpen, a.loadNodes, a.loadQueues, a.loadSources, a.loadImports, a.loadDecisions,
	} {
		if err := load(r); err != nil {
			return nil, fmt.Errorf("load the ledger: %w", err)
		}
	}
	return a, nil
}

func (a *Accounts) loadAccounts(r *store.Reader) error {
	return r.Scan(store.Accounts.Key(""), nil, func(_, value []byte) error {
		one := &account{number: len(a.accounts)}
		err := wire.Decode(string(value), &one.Account, wire.Account)
		a.accounts, a.numbers[one.Account] = append(a.accounts, one), one
		return err
	})
}

func (a *Accounts) loadEntries(r *store.Reader) error {
	return r.Scan(store.Entries.Key(""), nil, func(key, value []byte) error {
		where, number := parseShelfKey(key)
		a.tails[where] = tail{number: number + 1}
		readPostings(string(value), where, a.accounts, func(p *posting) {
			p.loadDetail()
			a.post(p)
		})
		return nil
	})
}

// post brings the tallies up to date with a posting.
func (a *Accounts) post(p *posting) {
	recently := a.latest - ledger.ClaimSlack
	own := a.accounts[p.number]
	if own.tally == nil {
		own.tally = a.owners.Of(own.Owner)
	}
	if p.ofJob {
		own.tally.PostJob(p.State, p.sign)
		return
	}
	if p.To > 0 {
		a.earliest = min(a.earliest, p.Queued)
	}
	own.tally.Post(&p.Entry, &p.Resources, p.sign)
	for i := range p.Places {
		h := a.hosts.add(own.Cluster, p.Places[i].Node)
		h.tally.Post(&p.Entry, &p.Places[i].Resources, p.sign)
		if p.To != ledger.Open && p.To > recently {
			h.linger(p, recently)
		}
	}
	for _, custom := range p.Resources.Custom {
		if !a.custom[custom.Name] {
			a.custom[resource.Name(strings.Clone(string(custom.Name)))] = true
		}
	}
}

// Earliest returns the time of the first thing in the ledger, or ledger.Open.
func (a *Accounts) Earliest() int64 {
	a.mu.RLock()
	defer a.mu.RUnlock()
	return min(a.earliest, a.meter.First())
}
