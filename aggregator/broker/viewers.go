package broker

import (
	"context"
	"math"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"

	"github.com/fleetload/fleetload/shared/subject"
)

// The server tells no one of a new subscription, so it is asked this often.
const lookInterval = 200 * time.Millisecond

// viewers follows the subscriptions to views.
type viewers struct {
	server  *server.Server
	present atomic.Bool

	mu     sync.Mutex
	tokens map[string]*server.Account // Those that may read views and may be connected.
}

type subscription struct {
	connection  uint64
	id, subject string
}

func (v *viewers) add(token string, account *server.Account) {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.tokens[token] = account
}

// greet asks for a refresh on behalf of each new subscription, until ctx ends.
func (v *viewers) greet(ctx context.Context, conn *nats.Conn) {
	var known map[subscription]bool
	for ticks := time.Tick(lookInterval); ; {
		select {
		case <-ctx.Done():
			return
		case <-ticks:
		}
		current := v.look()
		v.present.Store(len(current) > 0)
		for s := range current {
			if !known[s] && conn.Publish(subject.Refresh, []byte(s.subject)) != nil {
				delete(current, s) // To be tried again.
			}
		}
		known = current
	}
}

func (v *viewers) look() map[subscription]bool {
	v.mu.Lock()
	tokens := v.tokens
	v.tokens = map[string]*server.Account{}
	v.mu.Unlock()

	found := map[subscription]bool{}
	for token, account := range tokens {
		options := &server.ConnzOptions{User: token, SubscriptionsDetail: true, Limit: math.MaxInt32}
		// The global account has connections that are still being set up, and listing it races with that.
		if account != v.server.GlobalAccount() {
			options.Account = account.Name
		}
		list, _ := v.server.Connz(options) // Only options that contradict each other make it fail.
		if len(list.Conns) > 0 {
			v.add(token, account)
		}
		for _, c := range list.Conns {
			for _, s := range c.SubsDetail {
				if server.SubjectsCollide(s.Subject, subject.AllViews) {
					found[subscription{c.Cid, s.Sid, s.Subject}] = true
				}
			}
		}
	}
	return found
}
