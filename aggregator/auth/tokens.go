// Package auth holds the aggregator's certificates and its tokens.
//
// Only a hash of each secret is stored. Creating, rotating or revoking a token
// is on disk, and in force, when the call returns. An expired token is kept
// until it is revoked, so that its holder can be told why it stopped working.
// Certificates are renewed, or read again, without a restart.
package auth

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/fleetload/fleetload/aggregator/store"
	"github.com/fleetload/fleetload/shared/subject"
	"github.com/fleetload/fleetload/shared/token"
)

// Errors that callers tell apart.
var (
	ErrBadToken = errors.New("the token is missing, unknown or revoked")
	ErrNotFound = errors.New("no such token")
)

// Tokens is safe for concurrent use.
type Tokens struct {
	store *store.Store

	changing sync.Mutex       // Held while the disk syncs, which checks must not wait for.
	owner    string           // The secret that Owner last returned.
	commit   func(Edit) error // Apply, or something that leads to it.

	mu       sync.RWMutex
	grants   map[string]Grant // By the hash of the secret.
	reserved map[string]int   // How many of them each node has.
}

// OpenTokens loads the tokens.
func OpenTokens(s *store.Store) (*Tokens, error) {
	t := &Tokens{store: s, grants: map[string]Grant{}, reserved: map[string]int{}}
	t.commit = t.Apply
	r := s.Read()
	defer r.Close()
	err := store.Records(r, store.Tokens, nil, func(hash string, g *Grant) error {
		t.remember(hash, *g)
		return nil
	})
	if err != nil {
		return nil, fmt.Errorf("load the tokens: %w", err)
	}
	return t, nil
}

// Create makes a token with the role, node, note and lifetime of a grant. Its secret cannot be had again.
func (t *Tokens) Create(like Grant) (g Grant, secret string, err error) {
	t.changing.Lock()
	defer t.changing.Unlock()
	g, secret = mint(like)
	edit := Edit{{Hash: []byte(token.Hash(secret)), Grant: &g}}
	if g.Node != "" {
		edit = append(edit, change{Hash: shutOutKey(g.Node)})
	}
	return g, secret, t.commit(edit)
}

// Rotate makes a successor to a token, given its id or the token itself. The
// old one expires after the overlap, unless it would have done so sooner.
func (t *Tokens) Rotate(idOrToken string, overlap time.Duration) (g Grant, secret string, err error) {
	t.changing.Lock()
	defer t.changing.Unlock()
	key, old, err := t.find(idOrToken)
	if err != nil {
		return Grant{}, "", err
	}
	g, secret = mint(old)
	old.ReplacedBy = g.ID
	if end := g.Created.Add(overlap).Truncate(time.Second); !old.Expired(end) {
		old.Expires = end
	}
	return g, secret, t.commit(Edit{{Hash: []byte(key), Grant: &old}, {Hash: []byte(token.Hash(secret)), Grant: &g}})
}

// Owner returns the secret of an admin token that never expires: the one given,
// or else the one returned last, or else a new one. So a caller that cannot
// save the secret may keep asking without making more tokens. A new one is not shared.
func (t *Tokens) Owner(known string) (string, error) {
	t.changing.Lock()
	defer t.changing.Unlock()
	for _, secret := range []string{known, t.owner} {
		if g, err := t.Check(secret); err == nil && g.Role == Admin && g.Expires.IsZero() {
			t.owner = secret
			return secret, nil
		}
	}
	g, secret := mint(Grant{Role: Admin, Note: "in the data folder"})
	t.owner = secret
	return secret, t.Apply(Edit{{Hash: []byte(token.Hash(secret)), Grant: &g}})
}

// Check returns the grant for a whole token or a bare secret. For one that was
// bound from a shared token, that is the shared grant narrowed to its node.
func (t *Tokens) Check(presented string) (Grant, error) {
	switch g, boundTo, ok := t.lookUp(presented); {
	case !ok:
		return Grant{}, ErrBadToken
	case g.Expired(time.Now()):
		return Grant{}, fmt.Errorf("token %s expired at %s", g.ID, g.Expires.Format(time.RFC3339))
	case boundTo != "":
		g.Node = boundTo
		return g, t.CheckOpen(g.Node)
	default:
		return g, nil
	}
}

// lookUp returns the grant behind a token and, if that was bound from a shared one, its node.
func (t *Tokens) lookUp(presented string) (g Grant, boundTo string, ok bool) {
	secret := secretOf(presented)
	key := token.Hash(secret)
	binding, bound := token.ParseBinding(secret)
	if bound {
		key, boundTo = binding.Hash, binding.Node
	}
	t.mu.RLock()
	g, ok = t.grants[key]
	t.mu.RUnlock()
	if ok && bound {
		// Another spelling of a reserved name would pass for an open one.
		normal, err := subject.NodeName(boundTo)
		ok = err == nil && normal == boundTo && binding.Verify(g.PublicKey)
	}
	return g, boundTo, ok
}

// List returns the grants, oldest first.
func (t *Tokens) List() []Grant {
	t.mu.RLock()
	defer t.mu.RUnlock()
	return slices.SortedFunc(maps.Values(t.grants), func(a, b Grant) int {
		return cmp.Or(a.Created.Compare(b.Created), cmp.Compare(a.ID, b.ID), cmp.Compare(a.Node, b.Node))
	})
}

// Expired returns the grants whose time is up, by id.
func (t *Tokens) Expired() map[string]Grant {
	t.mu.RLock()
	defer t.mu.RUnlock()
	expired, now := map[string]Grant{}, time.Now()
	for _, g := range t.grants {
		if g.Expired(now) {
			expired[g.ID] = g
		}
	}
	return expired
}

func mint(like Grant) (g Grant, secret string) {
	g = Grant{
		ID: strings.ToLower(rand.Text()[:10]), Role: like.Role, Node: like.Node, Note: like.Note, Lifetime: like.Lifetime,
		Created: time.Now().UTC().Truncate(time.Second), // Times are stored in whole seconds.
	}
	if g.Lifetime > 0 {
		g.Expires = g.Created.Add(g.Lifetime).Truncate(time.Second)
	}
	if secret = rand.Text(); g.Role == Agent && g.Node == "" {
		g.PublicKey = token.PublicKey(secret)
	}
	return g, secret
}

func (t *Tokens) find(idOrToken string) (key string, g Grant, err error) {
	wanted := token.Hash(secretOf(idOrToken))
	t.mu.RLock()
	defer t.mu.RUnlock()
	for key, g := range t.grants {
		if key == wanted || g.ID == idOrToken && !g.ShutOut {
			return key, g, nil
		}
	}
	return "", Grant{}, ErrNotFound
}

func secretOf(presented string) string {
	if whole, err := token.Parse(presented); err == nil {
		return whole.Secret
	}
	return presented
}
