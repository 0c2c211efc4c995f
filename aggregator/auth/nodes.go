package auth

import (
	"fmt"
	"maps"
	"slices"
)

// Reserved returns the nodes that have a token made for them, or are shut out. No shared
// token speaks for them ever again, and nor does one bound from it, since it may have leaked.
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
		return fmt.Errorf("the node %s is shut out or has a token of its own, so a shared one cannot speak for it", node)
	}
	return nil
}
