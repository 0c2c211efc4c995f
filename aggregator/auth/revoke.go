package auth

import (
	"fmt"
	"time"
)

// Revoke deletes a token, given its id or the token itself. A node that this
// leaves with none of its own is shut out, so that no older one works again.
func (t *Tokens) Revoke(idOrToken string) (Grant, error) {
	t.changing.Lock()
	defer t.changing.Unlock()
	if _, node, ok := t.lookUp(idOrToken); ok && node != "" {
		if len(t.madeFor(node)) > 0 { // That has ended the bound one already.
			return Grant{}, fmt.Errorf("%w that works: the node %s has one of its own in its place", ErrNotFound, node)
		}
		mark := shutOut(node)
		return *mark.Grant, t.commit(Edit{mark})
	}
	key, g, err := t.find(idOrToken)
	if err != nil {
		return Grant{}, err
	}
	edit := Edit{{Hash: []byte(key)}}
	if g.Node != "" && len(t.madeFor(g.Node)) == 1 {
		edit = append(edit, shutOut(g.Node))
	}
	return g, t.commit(edit)
}

// ShutOut revokes all that speaks for a node, until a token is made for it.
func (t *Tokens) ShutOut(node string) (Grant, error) {
	t.changing.Lock()
	defer t.changing.Unlock()
	var edit Edit
	for _, key := range t.madeFor(node) {
		edit = append(edit, change{Hash: []byte(key)})
	}
	mark := shutOut(node)
	return *mark.Grant, t.commit(append(edit, mark))
}

// madeFor returns the keys of a node's own tokens.
func (t *Tokens) madeFor(node string) (keys []string) {
	t.mu.RLock()
	defer t.mu.RUnlock()
	for key, g := range t.grants {
		if g.Node == node && !g.ShutOut {
			keys = append(keys, key)
		}
	}
	return keys
}

// shutOut keeps a node reserved while it has no token.
func shutOut(node string) change {
	return change{shutOutKey(node), &Grant{
		Role: Agent, Node: node, ShutOut: true, Note: "shut out until a token is made for it", Created: time.Now().UTC().Truncate(time.Second),
	}}
}

// shutOutKey is the hash of no secret.
func shutOutKey(node string) []byte { return []byte("shut out " + node) }
