package workload

import (
	"cmp"
	"context"
	"os"
	"os/user"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/fleetload/fleetload/agent/guard"
)

const (
	// namePatience is how long a collection waits for the directory service.
	namePatience = 250 * time.Millisecond
	// nameLifetime is how long an answer, or the lack of one, is trusted.
	nameLifetime = 10 * time.Minute
)

// names turns uids into user names. A look-up can hang on a dead LDAP server,
// so it runs in the background, and a late answer serves the next collection.
type names struct {
	lookup func(uid string) string // Returns "" if it finds no name.
	call   guard.Call[struct{}]

	mu    sync.Mutex
	known map[string]name
}

type name struct {
	text    string
	expires time.Time
}

func newNames(root string) *names {
	lookup := func(uid string) string {
		u, err := user.LookupId(uid)
		if err != nil {
			return ""
		}
		return u.Username
	}
	if filepath.Clean(root) != "/" { // Our own name service knows other users.
		lookup = func(uid string) string {
			passwd, _ := os.ReadFile(filepath.Join(root, "etc/passwd"))
			return nameInPasswd(string(passwd), uid)
		}
	}
	return &names{lookup: lookup, known: map[string]name{}}
}

// resolve replaces each uid that has a name by that name, and skips empty ones.
func (n *names) resolve(ctx context.Context, uids []string) {
	if due := n.due(uids); len(due) > 0 {
		ctx, cancel := context.WithTimeout(ctx, namePatience)
		defer cancel()
		n.call.Start(func() struct{} {
			for uid := range due {
				n.learn(uid, n.lookup(uid))
			}
			return struct{}{}
		})
		n.call.Wait(ctx)
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	for i, uid := range uids {
		uids[i] = cmp.Or(n.known[uid].text, uid)
	}
}

// due returns the set of those uids that need looking up.
func (n *names) due(uids []string) map[string]bool {
	n.mu.Lock()
	defer n.mu.Unlock()
	due, now := map[string]bool{}, time.Now()
	for _, uid := range uids {
		if uid != "" && now.After(n.known[uid].expires) {
			due[uid] = true
		}
	}
	return due
}

// learn keeps the old name if there is no new one, since an outage of the
// directory looks just like a deleted user.
func (n *names) learn(uid, text string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.known[uid] = name{cmp.Or(text, n.known[uid].text), time.Now().Add(nameLifetime)}
}

func nameInPasswd(passwd, uid string) string {
	for line := range strings.Lines(passwd) {
		if fields := strings.SplitN(line, ":", 4); len(fields) == 4 && fields[2] == uid {
			return fields[0]
		}
	}
	return ""
}
