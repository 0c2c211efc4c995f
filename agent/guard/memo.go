package guard

import (
	"context"
	"maps"
	"sync"
	"time"
)

// Memo remembers the answers to look-ups that may hang. Unlike a reading, such
// an answer seldom changes, so one that comes late serves the next collection.
//
// The zero value is ready. Start and Wait are for one goroutine at a time.
type Memo[K comparable, V any] struct {
	call    Call[struct{}]
	started bool

	mu    sync.Mutex
	known map[K]answer[V]
}

type answer[V any] struct {
	value   V
	expires time.Time
}

// Start passes those keys whose answers are missing or old to lookUp, in the
// background, unless an earlier look-up is still running. It is to call Learn.
func (m *Memo[K, V]) Start(keys []K, lookUp func(due []K)) {
	due := m.due(keys)
	if m.started = len(due) > 0; m.started {
		m.call.Start(func() struct{} {
			lookUp(due)
			return struct{}{}
		})
	}
}

// due also forgets the old answers that are no longer wanted.
func (m *Memo[K, V]) due(keys []K) (due []K) {
	m.mu.Lock()
	defer m.mu.Unlock()
	now, listed := time.Now(), map[K]bool{}
	for _, key := range keys {
		if now.After(m.known[key].expires) && !listed[key] {
			due, listed[key] = append(due, key), true
		}
	}
	if len(due) > 0 {
		maps.DeleteFunc(m.known, func(key K, a answer[V]) bool { return now.After(a.expires) && !listed[key] })
	}
	return due
}

// Wait waits for the look-up that Start began, if any, as Call.Wait does.
func (m *Memo[K, V]) Wait(ctx context.Context) {
	if m.started {
		m.call.Wait(ctx)
	}
}

// Learn records an answer, which is due again after its lifetime.
func (m *Memo[K, V]) Learn(key K, value V, lifetime time.Duration) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.known == nil {
		m.known = map[K]answer[V]{}
	}
	m.known[key] = answer[V]{value, time.Now().Add(lifetime)}
}

// Get returns the latest answer, however old, and whether there is one.
func (m *Memo[K, V]) Get(key K) (V, bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	a, ok := m.known[key]
	return a.value, ok
}
