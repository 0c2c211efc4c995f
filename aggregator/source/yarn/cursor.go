package yarn

import (
	"encoding/json"
	"time"

	"github.com/fleetload/fleetload/aggregator/source"
	"github.com/fleetload/fleetload/shared/record"
)

const cursorLabel = "yarn/charged"

// cursor is what a source needs, beside the open records, to carry on an account.
// It is a label of the application's own record, so it is stored with what it describes.
type cursor struct {
	At      time.Time `json:"at"`
	Settled time.Time `json:"settled"`
	Charged amounts   `json:"charged"` // Up to At.
}

func (c cursor) String() string {
	text, _ := json.Marshal(c) // The amounts are finite, and times out of range leave it empty.
	return string(text)
}

// restore returns the accounts of the applications that are open in the ledger.
func restore(r record.Resume) map[string]*account {
	accounts, cursors := map[string]*account{}, map[string]time.Time{}
	for _, a := range r.Open.Allocations {
		if !appID.MatchString(a.ID) {
			continue
		}
		b := newAccount()
		b.app, b.seen, accounts[a.ID] = a, source.Latest(r.Heard, a.Updated), b
		if c := (cursor{Charged: amounts{}}); json.Unmarshal([]byte(a.Labels[cursorLabel]), &c) == nil {
			b.cursor, b.settled, cursors[a.ID] = a.Labels[cursorLabel], c.Settled, c.At
			b.charged.add(c.Charged, 1)
		}
	}
	for _, a := range r.Open.Allocations {
		if b := accounts[a.Job]; b != nil && a.ID != a.Job {
			b.open[a.ID] = &part{Allocation: a, through: source.Latest(a.Started, cursors[a.Job])}
		}
	}
	return accounts
}
