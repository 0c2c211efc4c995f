package auth

import "github.com/fleetload/fleetload/aggregator/store"

// Edit is a change to the tokens. It holds no secret, and making it again changes nothing.
type Edit []change

type change struct {
	Hash  []byte `cbor:"1,keyasint"`
	Grant *Grant `cbor:"2,keyasint"` // Nil revokes.
}

// ShareThrough has every later Create, Rotate and Revoke go through a log, which must Apply it. Call it before any of them.
func (t *Tokens) ShareThrough(log func(Edit) error) { t.commit = log }

// Apply returns once an edit is on disk and in force.
func (t *Tokens) Apply(edit Edit) error {
	var batch store.Batch
	for _, one := range edit {
		if key := store.Tokens.Key(string(one.Hash)); one.Grant == nil {
			batch.Delete(key)
		} else {
			batch.SetRecord(key, one.Grant)
		}
	}
	if err := t.store.Write(&batch); err != nil {
		return err
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, one := range edit {
		if one.Grant == nil {
			t.forget(string(one.Hash))
		} else {
			t.remember(string(one.Hash), *one.Grant)
		}
	}
	return nil
}

func (t *Tokens) remember(hash string, g Grant) {
	g.Created, g.Expires = g.Created.UTC(), g.Expires.UTC() // They are decoded in the local zone.
	t.forget(hash)
	if t.grants[hash] = g; g.Node != "" {
		t.reserved[g.Node]++
	}
}

func (t *Tokens) forget(hash string) {
	node := t.grants[hash].Node
	delete(t.grants, hash)
	if t.reserved[node]--; t.reserved[node] <= 0 {
		delete(t.reserved, node)
	}
}
