package accounts

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/fleetload/fleetload/aggregator/ledger"
	"github.com/fleetload/fleetload/aggregator/store"
	"github.com/fleetload/fleetload/aggregator/wire"
	"github.com/fleetload/fleetload/shared/record"
	"github.com/fleetload/fleetload/shared/resource"
)

// Change is anything that alters the ledger. Applying it again changes nothing.
type Change struct {
	Arrived time.Time
	Records record.Batch // Normalised.
	Part    Part         // The import that the records belong to, if any.
	Undo    uint64       // An import to withdraw.
	Decide  []Decision
	Revoke  []Decision
}

// FormatChange is a change as it travels on a log.
func FormatChange(c *wire.Codec, change *Change) {
	wire.Time(c, &change.Arrived)
	wire.Batch(c, &change.Records)
	formatPart(c, &change.Part)
	wire.Uint(c, &change.Undo)
	wire.Slice(c, &change.Decide, formatDecision)
	wire.Slice(c, &change.Revoke, formatDecision)
}

// Result says what a change did.
type Result struct {
	Records int `json:"records"`
	New     int `json:"new"` // Those that the ledger did not have.
}

// Journal takes changes in one order.
type Journal interface {
	// Apply returns once the change is on disk and visible.
	Apply(context.Context, *Change) (Result, error)
}

// ErrLimit marks a change that was refused whole because it would pass one of the ledger's limits.
var ErrLimit = errors.New("the ledger is full")

// Apply implements Journal. A large change takes several transactions, and if
// the store fails between them, applying it again completes it.
func (a *Accounts) Apply(_ context.Context, change *Change) (Result, error) {
	a.writing.Lock()
	defer a.writing.Unlock()
	if err := a.checkRoom(change); err != nil {
		return Result{}, err
	}
	t := &txn{Accounts: a, change: change, postings: make([]posting, 0, min(2*len(change.Records.Allocations), 8192))}
	t.begin()
	defer func() { t.r.Close() }()
	for _, step := range []func() error{t.notePart, t.addQueues, t.addNodes, t.addAllocations, t.undo, t.hear, t.decide, t.finishPart, t.commit} {
		if err := step(); err != nil {
			return Result{}, err
		}
	}
	return Result{Records: change.Records.Len(), New: t.added}, nil
}

func (a *Accounts) checkRoom(change *Change) error {
	if change.Records.Len() > 0 {
		if err := a.store.Room(); err != nil {
			return err
		}
	}
	accounts, custom := map[ledger.Account]bool{}, map[resource.Name]bool{}
	perID := map[string]int{}
	nearLimit := len(a.accounts)+len(change.Records.Allocations) > MaxAccounts
	for i := range change.Records.Allocations {
		r := &change.Records.Allocations[i]
		if len(change.Records.Allocations) > MaxRecords {
			if perID[r.ID]++; perID[r.ID] > MaxRecords {
				return tooManyRecords(r.ID)
			}
		}
		if nearLimit && a.numbers[ledger.AccountOf(r)] == nil {
			accounts[ledger.AccountOf(r)] = true
		}
		for _, amount := range ledger.AmountsOf(r.Resources).Custom {
			if a.custom[amount.Name] == 0 {
				custom[amount.Name] = true
			}
		}
	}
	switch {
	case len(accounts) > 0 && len(a.accounts)+len(accounts) > MaxAccounts:
		return fmt.Errorf("%w: it keeps %d combinations of cluster, queue, user, partition and pipeline; check that pipelines do not name single runs", ErrLimit, MaxAccounts)
	case len(a.custom)+len(custom) > MaxCustomResources:
		return fmt.Errorf("%w: it keeps %d custom resources, and these records would make %d", ErrLimit, MaxCustomResources, len(a.custom)+len(custom))
	default:
		return nil
	}
}

func tooManyRecords(id string) error {
	return fmt.Errorf("%w: it keeps %d different records of one allocation, and %.64q has more; check that each has its own id", ErrLimit, MaxRecords, id)
}

// txn gathers the next part of a change. Memory is altered only once that is on disk.
type txn struct {
	*Accounts
	change *Change
	added  int
	index  *index // If the change is part of an import.

	r                    *store.Reader
	allocations, jobRows store.Lookup
	batch                store.Batch
	weight               int // Of what will join the batch at the commit.
	fresh                map[ledger.Account]*account
	postings             []posting
	jobs                 map[jobKey]*job
	touched              map[shelf]bool
	jobOrder             []*job // Badger writes keys that are near one another faster.
	outdated             []ledger.Span
	effects              []func()
}

func (t *txn) begin() {
	*t = txn{
		Accounts: t.Accounts, change: t.change, added: t.added, index: t.index, r: t.store.Read(),
		fresh: map[ledger.Account]*account{}, postings: t.postings[:0], jobs: map[jobKey]*job{}, touched: map[shelf]bool{},
	}
	t.allocations.Reader, t.jobRows.Reader = t.r, t.r
}

// commitIfFull keeps a transaction within Badger's limit.
func (t *txn) commitIfFull() error {
	switch size := t.batch.Size() + t.weight; {
	case size < 1<<20:
		return nil
	case size > 4<<20:
		return fmt.Errorf("%w: the history of one allocation may take about 4 MiB, or 100,000 nodes over all its records; give its parts ids of their own", ErrLimit)
	default:
		return t.commit()
	}
}

func (t *txn) commit() error {
	if err := t.stageJobs(); err != nil {
		return err
	}
	tails := t.stagePostings()
	fresh := make([]*account, len(t.fresh))
	for _, one := range t.fresh {
		fresh[one.number-len(t.accounts)] = one
		t.batch.Set(binary.BigEndian.AppendUint32(store.Accounts.Key(""), uint32(one.number)), wire.Append(nil, &one.Account, wire.Account))
	}

	t.mu.Lock()
	defer t.mu.Unlock()
	t.meter.Outdate(&t.batch, t.outdated)
	if err := t.store.Write(&t.batch); err != nil {
		return err
	}
	t.accounts, t.latest = append(t.accounts, fresh...), t.change.Arrived.UnixMilli()
	t.revision++
	maps.Copy(t.numbers, t.fresh)
	maps.Copy(t.tails, tails)
	for i := range t.postings {
		t.post(&t.postings[i])
	}
	for _, effect := range t.effects {
		effect()
	}
	t.r.Close()
	t.begin()
	return nil
}

func (t *txn) stagePostings() map[shelf]tail {
	tails := map[shelf]tail{}
	var scratch []byte
	for i := range t.postings {
		where := shelfOf(&t.postings[i])
		last, ok := tails[where]
		if !ok {
			last = t.tails[where]
			last.data = slices.Clip(last.data)
		}
		if len(last.data) >= fullBlock {
			t.batch.Set(where.key(last.number), last.data)
			last = tail{last.number + 1, make([]byte, 0, 4<<10)}
		}
		last.data = t.postings[i].appendTo(last.data, where, &scratch)
		tails[where] = last
	}
	for where, last := range tails {
		if t.batch.Set(where.key(last.number), last.data); len(last.data) >= fullTail {
			tails[where] = tail{number: last.number + 1}
		}
	}
	return tails
}

// intern returns the one copy of an account.
func (t *txn) intern(like ledger.Account) *account {
	if one := cmp.Or(t.numbers[like], t.fresh[like]); one != nil {
		return one
	}
	// Through its encoding, so that it does not keep a whole message in memory.
	one := &account{number: len(t.accounts) + len(t.fresh)}
	wire.Account(wire.Read(string(wire.Append(nil, &like, wire.Account))), &one.Account)
	t.fresh[one.Account], t.weight = one, t.weight+256
	return one
}
