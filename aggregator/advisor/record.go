package advisor

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/fleetload/fleetload/aggregator/history"
	"github.com/fleetload/fleetload/aggregator/sizing"
	"github.com/fleetload/fleetload/aggregator/store"
)

// Past is what happened to a pool, oldest first.
type Past struct {
	Decisions []sizing.Advice `json:"decisions"`
	Events    sizing.Events   `json:"events"`
}

// record is what is stored of a pool. Its slices are replaced, never changed.
type record struct {
	Past
	Loads  sizing.Loads `json:"loads"` // The latest under the present layout.
	Stored time.Time    `json:"stored"`
}

// Change is advice that differs from what was last decided for its pool.
type Change struct {
	sizing.Advice
	Was sizing.Status `json:"was,omitempty"`
}

const (
	keptDecisions = 50
	// A record in which only the loads have changed is stored no more often than this.
	storePeriod = 5 * time.Minute
)

// Open loads the pools' records.
func Open(s *store.Store, h *history.History, pools []Pool) (*Advisor, error) {
	a := &Advisor{store: s, history: h, pools: pools, records: map[string]record{}}
	r := s.Read()
	defer r.Close()
	err := r.Scan(store.Advice.Key(""), nil, func(key, value []byte) error {
		var stored record
		err := json.Unmarshal(value, &stored)
		a.records[string(key[1:])] = stored
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("open the pools' records: %w", err)
	}
	return a, nil
}

func (a *Advisor) record(pool string) record {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.records[pool]
}

// Past returns a pool's stored decisions and scaling events, even if the pool is gone.
func (a *Advisor) Past(pool string) (past Past, found bool) {
	r := a.record(strings.ToLower(pool))
	return Past{append([]sizing.Advice{}, r.Decisions...), append(sizing.Events{}, r.Events...)}, !r.Stored.IsZero()
}

// Changes returns, once, the changes of advice that have been stored.
func (a *Advisor) Changes() (changes []Change) {
	a.mu.Lock()
	defer a.mu.Unlock()
	changes, a.changes = a.changes, nil
	return changes
}

func (a *Advisor) remember(cases []poolCase, now time.Time) error {
	var batch store.Batch
	var changes []Change
	records := map[string]record{}
	for i := range cases {
		r, advice := cases[i].record, &cases[i].advice
		due := now.Sub(r.Stored).Abs() >= storePeriod || !slices.EqualFunc(r.Events, a.record(advice.Pool).Events, sameEvent)
		if advice.NodesMeasured > 0 {
			r.Loads = advice.Loads
		}
		var last sizing.Advice
		if n := len(r.Decisions); n > 0 {
			last = r.Decisions[n-1]
		}
		// An outage says nothing of what size the pool should be.
		if advice.Reason != sizing.NoData && advice.Differs(&last) {
			r.Decisions = slices.Concat(r.Decisions[max(len(r.Decisions)+1-keptDecisions, 0):], []sizing.Advice{*advice})
			changes, due = append(changes, Change{*advice, last.Status}), true
		}
		if due {
			r.Stored = now
			data, err := json.Marshal(r)
			if batch.Set(store.Advice.Key(advice.Pool), data); err == nil && batch.Full() {
				err = a.store.Write(&batch)
			}
			if err != nil {
				return err
			}
		}
		records[advice.Pool] = r
	}
	if err := a.store.Write(&batch); err != nil {
		return err
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	maps.Copy(a.records, records)
	a.changes = append(a.changes, changes...)
	return nil
}

func sameEvent(a, b sizing.Event) bool {
	return a.Started.Equal(b.Started) && a.Completed.Equal(b.Completed) && a.Layout.Like(b.Layout)
}
