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

// dossier is what is stored of a pool. Its slices are replaced, never changed.
type dossier struct {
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
	// A dossier in which only the loads have changed is stored no more often than this.
	storePeriod = 5 * time.Minute
)

// Open loads the pools' dossiers.
func Open(s *store.Store, h *history.History, pools []Pool) (*Advisor, error) {
	a := &Advisor{store: s, history: h, pools: pools, dossiers: map[string]dossier{}}
	r := s.Read()
	defer r.Close()
	err := r.Scan(store.Advice.Key(""), nil, func(key, value []byte) error {
		var stored dossier
		err := json.Unmarshal(value, &stored)
		a.dossiers[string(key[1:])] = stored
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("open the pools' dossiers: %w", err)
	}
	return a, nil
}

func (a *Advisor) dossier(pool string) dossier {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.dossiers[pool]
}

// Past returns a pool's stored decisions and scaling events, even if the pool is gone.
func (a *Advisor) Past(pool string) (past Past, found bool) {
	r := a.dossier(strings.ToLower(pool))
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
	dossiers := map[string]dossier{}
	for i := range cases {
		r, advice := cases[i].dossier, &cases[i].advice
		due := now.Sub(r.Stored).Abs() >= storePeriod || !slices.EqualFunc(r.Events, a.dossier(advice.Pool).Events, sameEvent)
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
		dossiers[advice.Pool] = r
	}
	if err := a.store.Write(&batch); err != nil {
		return err
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	maps.Copy(a.dossiers, dossiers)
	a.changes = append(a.changes, changes...)
	return nil
}

func sameEvent(a, b sizing.Event) bool {
	return a.Started.Equal(b.Started) && a.Completed.Equal(b.Completed) && a.Layout.Like(b.Layout)
}
