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
	MaxRecords         = 10_000 // Different ones of one id. Its end is always taken.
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
	custom  map[resource.Name]int64 // How many entries have each.
	tails   map[shelf]tail

	mu        sync.RWMutex // Also held while a change is written, so that memory and the store are seen to agree.
	revision  uint64       // Rises with each write.
	accounts  []*account   // By number. Only appended to.
	shelves   map[shelf]*stock
	eras      map[era]uint64 // The revision at which each last changed.
	latest    int64          // When the last change arrived.
	owners    ledger.Tallies
	hosts     directory
	nowhere   host                         // Keeps the claims of entries that name no node.
	open      map[string][]*OpenRun        // By id.
	openRuns  func() []*OpenRun            // Called under the lock.
	unplaced  func() map[string][]*OpenRun // Those that name a workload and no node, by workload.
	openJobs  func() []openJob
	queues    map[ledger.Owner]record.Queue
	settings  Settings
	sources   map[string]Source // By cluster.
	imports   map[uint64]Import
	decisions map[Decision]int64

	recent  sync.Map // The last *Host made for each agent.
	digests sync.Map // The last *digest made for each era.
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
		store: s, meter: m, fleet: f, settings: settings, latest: now.UnixMilli(),
		numbers: map[ledger.Account]*account{}, custom: map[resource.Name]int64{}, shelves: map[shelf]*stock{}, tails: map[shelf]tail{},
		eras: map[era]uint64{}, owners: ledger.Tallies{}, hosts: directory{}, open: map[string][]*OpenRun{},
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
	if p.To != ledger.Open && p.To > 0 {
		a.stock(p)
	}
	if p.To != ledger.Open && p.To > recently && len(p.Places) == 0 && p.Workload != "" {
		a.nowhere.linger(p, recently)
	}
	own.tally.Post(&p.Entry, &p.Resources, p.sign)
	for i := range p.Places {
		h := a.hosts.add(own.Cluster, p.Places[i].Node)
		h.earliest = min(h.earliest, p.Queued)
		h.containers.post(p)
		h.tally.Post(&p.Entry, &p.Places[i].Resources, p.sign)
		if p.To != ledger.Open && p.To > recently {
			h.linger(p, recently)
		}
	}
	for _, custom := range p.Resources.Custom {
		name := resource.Name(strings.Clone(string(custom.Name)))
		if a.custom[name] += p.sign; a.custom[name] == 0 {
			delete(a.custom, name)
		}
	}
}

// stock is what stands on a shelf.
type stock struct{ entries, earliest int64 }

func (a *Accounts) stock(p *posting) {
	where := shelfOf(p)
	if where.level == 0 {
		a.eras[era(where.slot/shelvesPerEra)] = a.revision
	}
	s := a.shelves[where]
	if s == nil {
		s = &stock{earliest: ledger.Open}
		a.shelves[where] = s
	}
	if s.entries, s.earliest = s.entries+p.sign, min(s.earliest, p.Queued); s.entries == 0 {
		delete(a.shelves, where)
	}
}

// Earliest returns the time of the first thing in the ledger, or ledger.Open.
func (a *Accounts) Earliest() int64 {
	a.mu.RLock()
	defer a.mu.RUnlock()
	earliest := a.meter.First()
	for _, s := range a.shelves {
		earliest = min(earliest, s.earliest)
	}
	for _, run := range a.openRuns() {
		earliest = min(earliest, run.postings[0].Queued)
	}
	return earliest
}
