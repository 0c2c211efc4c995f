package auth

import (
	"fmt"
	"maps"
	"slices"
)

// Reserved returns the nodes for which a token was made. Until that is revoked,
// no shared token speaks for them, and nor does one bound from it.
func (t *Tokens) Reserved() []string {
	t.mu.RLock()
	defer t.mu.RUnlock()
	return slices.Collect(maps.Keys(t.reserved))
}

// CheckOpen returns an error if a node is reserved.
func (t *Tokens) CheckOpen(node string) error {
	t.mu.RLock()
	defer t.mu.RUnlock()
	if t.reserved[node] > 0 {
		return fmt.Errorf("the node %s has a token of its own, so a shared one cannot speak for it", node)
	}
	return nil
}
