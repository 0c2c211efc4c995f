// Package auth holds the aggregator's certificate authority and its tokens.
//
// Only a hash of each secret is stored. Creating or revoking a token is on disk,
// and in force, when the call returns.
package auth

import (
	"cmp"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/fleetload/fleetload/aggregator/store"
	"github.com/fleetload/fleetload/shared/token"
)

// Role is what a token may do.
type Role string

// The roles.
const (
	Agent  Role = "agent"  // Publishes snapshots and reads its own receipts.
	Source Role = "source" // Publishes allocation records.
	Reader Role = "reader" // Reads views and results.
	Admin  Role = "admin"  // Does everything.
)

// Roles lists every role.
var Roles = []Role{Agent, Source, Reader, Admin}

// May reports whether the role includes what another may do.
func (r Role) May(other Role) bool { return r == other || r == Admin }

// Grant is a token without its secret.
type Grant struct {
	ID      string    `json:"id"             cbor:"1,keyasint"`
	Role    Role      `json:"role"           cbor:"2,keyasint"`
	Node    string    `json:"node,omitempty" cbor:"3,keyasint,omitempty"`
	Note    string    `json:"note,omitempty" cbor:"4,keyasint,omitempty"`
	Created time.Time `json:"created"        cbor:"5,keyasint"`
}

// Errors that callers tell apart.
var (
	ErrBadToken = errors.New("the token is missing, unknown or revoked")
	ErrNotFound = errors.New("no such token")
)

// Tokens is safe for concurrent use.
type Tokens struct {
	store  *store.Store
	mu     sync.RWMutex
	grants map[string]Grant // By the hash of the secret.
}

// OpenTokens loads the tokens.
func OpenTokens(s *store.Store) (*Tokens, error) {
	t := &Tokens{store: s, grants: map[string]Grant{}}
	r := s.Read()
	defer r.Close()
	err := store.Records(r, store.Tokens, nil, func(hash string, g *Grant) error {
		g.Created = g.Created.UTC()
		t.grants[hash] = *g
		return nil
	})
	if err != nil {
		return nil, fmt.Errorf("load the tokens: %w", err)
	}
	return t, nil
}

func hash(secret string) string {
	sum := sha256.Sum256([]byte(secret))
	return string(sum[:])
}

// Create makes a token. Its secret cannot be had again.
func (t *Tokens) Create(role Role, node, note string) (g Grant, secret string, err error) {
	g = Grant{ID: strings.ToLower(rand.Text()[:10]), Role: role, Node: node, Note: note, Created: time.Now().UTC().Truncate(time.Second)}
	secret = rand.Text()
	var batch store.Batch
	batch.SetRecord(store.Tokens.Key(hash(secret)), g)
	if err := t.store.Write(&batch); err != nil {
		return Grant{}, "", err
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.grants[hash(secret)] = g
	return g, secret, nil
}

// Check returns the grant for a whole token or a bare secret.
func (t *Tokens) Check(presented string) (Grant, error) {
	if whole, err := token.Parse(presented); err == nil {
		presented = whole.Secret
	}
	t.mu.RLock()
	defer t.mu.RUnlock()
	g, ok := t.grants[hash(presented)]
	if !ok {
		return Grant{}, ErrBadToken
	}
	return g, nil
}

// List returns the grants, oldest first.
func (t *Tokens) List() []Grant {
	t.mu.RLock()
	defer t.mu.RUnlock()
	return slices.SortedFunc(maps.Values(t.grants), func(a, b Grant) int {
		return cmp.Or(a.Created.Compare(b.Created), cmp.Compare(a.ID, b.ID))
	})
}

// Revoke deletes a token, given its id or the token itself.
func (t *Tokens) Revoke(idOrToken string) (Grant, error) {
	if g, err := t.Check(idOrToken); err == nil {
		idOrToken = g.ID
	}
	key, g := t.find(idOrToken)
	if key == "" {
		return Grant{}, ErrNotFound
	}
	var batch store.Batch
	batch.Delete(store.Tokens.Key(key))
	if err := t.store.Write(&batch); err != nil {
		return Grant{}, err
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	delete(t.grants, key)
	return g, nil
}

func (t *Tokens) find(id string) (key string, g Grant) {
	t.mu.RLock()
	defer t.mu.RUnlock()
	for key, g := range t.grants {
		if g.ID == id {
			return key, g
		}
	}
	return "", Grant{}
}
