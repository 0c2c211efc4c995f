// Package account knows the node's users: their names, homes and groups.
//
// A look-up can hang on a dead LDAP server. Resolve waits for one only briefly
// and only once, and an outage never takes away a name that was known.
package account

import (
	"context"
	"os/user"
	"path/filepath"
	"strconv"
	"time"

	"github.com/fleetload/fleetload/agent/guard"
	"github.com/fleetload/fleetload/shared/snapshot"
)

const (
	// patience is how long a collection waits for the directory service.
	patience = 250 * time.Millisecond
	// lifetime is how long an answer, or the lack of one, is trusted.
	lifetime = 10 * time.Minute
)

// database is where users are defined. Its calls may block for ever.
type database interface {
	find(nameOrUID string) *user.User // Nil if there is none.
	groups(*user.User) []string       // The primary group first.
}

// Users are those of one machine.
type Users struct {
	database
	owners guard.Memo[string, owner]
}

type owner struct {
	name   string
	groups []string
}

// New returns the users of the machine under root, normally "/".
func New(root string) *Users {
	if filepath.Clean(root) != "/" { // Our own name service knows other users.
		return &Users{database: files(filepath.Join(root, "etc"))}
	}
	return &Users{database: nameService{}}
}

// IsPersonal reports whether a uid is in the range that distributions give to people.
func IsPersonal(uid string) bool {
	// Between these lie systemd's dynamic users, and nobody.
	const first, firstReserved, lastReserved = 1000, 61184, 65535
	n, _ := strconv.Atoi(uid)
	return n >= first && (n < firstReserved || n > lastReserved)
}

// Find returns a user, or nil. It is safe for concurrent use, and may block for ever.
func (u *Users) Find(nameOrUID string) *user.User { return u.find(nameOrUID) }

// Resolve gives each item whose User is a known uid or name that user's name
// and groups. It is for one goroutine at a time.
func (u *Users) Resolve(ctx context.Context, items []snapshot.Item) {
	var ids []string
	for i := range items {
		if items[i].User != "" {
			ids = append(ids, items[i].User)
		}
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	u.owners.Start(ids, u.lookUp)
	u.owners.Wait(ctx)

	for i := range items {
		if o, _ := u.owners.Get(items[i].User); o.name != "" {
			items[i].User, items[i].Groups = o.name, o.groups
		}
	}
}

func (u *Users) lookUp(ids []string) {
	for _, id := range ids {
		// The old answer stays if there is no new one, since an outage of the
		// directory looks just like a deleted user.
		o, _ := u.owners.Get(id)
		if found := u.find(id); found != nil {
			groups := u.groups(found)
			o = owner{found.Username, groups[:min(len(groups), snapshot.MaxGroups)]}
		}
		u.owners.Learn(id, o, lifetime)
	}
}
