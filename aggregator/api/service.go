package api

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/fleetload/fleetload/aggregator/accounts"
	"github.com/fleetload/fleetload/aggregator/auth"
	"github.com/fleetload/fleetload/aggregator/fleet"
	"github.com/fleetload/fleetload/aggregator/history"
	"github.com/fleetload/fleetload/aggregator/ledger"
	"github.com/fleetload/fleetload/aggregator/refusal"
	"github.com/fleetload/fleetload/aggregator/sizing"
	"github.com/fleetload/fleetload/aggregator/store"
	"github.com/fleetload/fleetload/shared/token"
)

// Service is what operations work on.
type Service struct {
	Store    *store.Store
	History  *history.History
	Fleet    *fleet.Fleet
	Accounts *accounts.Accounts
	Journal  accounts.Journal
	Tokens   *auth.Tokens
	Refusals *refusal.Counter
	Ingest   interface {
		Flush(context.Context) error
		Paused() error
	}
	Broker interface {
		Disconnect(tokenID string) error
	}
	Address     token.Token // A token with no secret.
	Local       token.Token // The same, with the addresses by which this machine reaches itself.
	Certificate []byte      // What stock clients should trust, as PEM. Nil where the site has its own.
	Outlet      Outlet
	Role        func() string // Whether it is active or a standby. Nil with the embedded broker.
	Started     time.Time
	Now         func() time.Time

	Teams     ledger.Teams
	Prices    ledger.Prices
	IdleAfter time.Duration
	Advice    *Advice

	placing sync.Mutex                      // Held from reading free capacity until a placement is recorded.
	pools   atomic.Pointer[[]sizing.Advice] // The latest review, for the views.
}
