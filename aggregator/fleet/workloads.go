package fleet

import (
	"bytes"
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/fleetload/fleetload/aggregator/ledger"
	"github.com/fleetload/fleetload/aggregator/parallel"
	"github.com/fleetload/fleetload/aggregator/store"
)

// Glimpse is what can be told of a workload without decoding it.
type Glimpse struct {
	Node, Workload string
	stored         []byte // Nil if it is in memory.
}

// MayMention reports false only if none of the workload's names, such as its user's, has a text in it.
func (g Glimpse) MayMention(text string) bool {
	return g.stored == nil || bytes.Contains(g.stored, []byte(text))
}

// Any is the choice of every workload.
func Any(Glimpse) bool { return true }

// Workloads returns, in no order, those that want chooses: of those that
// have not ended if span is nil, and otherwise of those seen at any time in it.
func (f *Fleet) Workloads(span *ledger.Span, want func(Glimpse) bool) ([]*ledger.Workload, error) {
	// Memory is read first: a flush moves workloads from there to the store.
	all := f.inMemory(span, want)
	if span == nil {
		return all, nil
	}
	type identity struct {
		node string
		ledger.Instance
	}
	inMemory := make(map[identity]*ledger.Workload, len(all))
	for _, w := range all {
		inMemory[identity{w.Node, w.Instance}] = w
	}
	stored, err := f.endedSince(span.From, want)
	if err != nil {
		return nil, err
	}
	for _, w := range stored {
		if own := inMemory[identity{w.Node, w.Instance}]; own != nil {
			own.Merge(w)
		} else {
			all = append(all, w)
		}
	}
	return slices.DeleteFunc(all, func(w *ledger.Workload) bool {
		return w.Started >= span.To || w.Ended && w.Last.Time < span.From
	}), nil
}

func (f *Fleet) inMemory(span *ledger.Span, want func(Glimpse) bool) (all []*ledger.Workload) {
	f.mu.RLock()
	defer f.mu.RUnlock()
	for _, n := range f.sorted {
		for w := range n.book.All() {
			// One that has not ended may still be there until its node is silent, and no longer.
			timely := w.Ended && span != nil || !w.Ended && (span == nil || w.Last.Time+n.patience() >= span.From)
			if timely && want(Glimpse{Node: n.name, Workload: w.Workload}) {
				all = append(all, new(*w))
			}
		}
	}
	return all
}

func (f *Fleet) endedSince(since int64, want func(Glimpse) bool) ([]*ledger.Workload, error) {
	r := f.store.Read()
	defer r.Close()
	var values [][]byte
	idAt := len(endedKey(0, ""))
	err := r.Scan(store.Ended.Key(""), endedKey(since, ""), func(key, value []byte) error {
		node, rest, _ := strings.Cut(string(key[idAt:]), "/")
		if want(Glimpse{node, rest[:strings.LastIndexByte(rest, '/')], value}) {
			values = append(values, bytes.Clone(value))
		}
		return nil
	})
	all, errs := make([]*ledger.Workload, len(values)), make([]error, len(values))
	parallel.Each(len(values), func(i int) {
		all[i] = new(ledger.Workload)
		errs[i] = store.Decode(values[i], all[i])
	})
	return all, cmp.Or(err, cmp.Or(errs...))
}

// WorkloadsOn returns every workload of some nodes that has one of some ids, which are sorted.
func (f *Fleet) WorkloadsOn(nodes []string, ids []string) ([]*ledger.Workload, error) {
	byID := map[string]*ledger.Workload{}
	f.mu.RLock()
	for _, name := range nodes {
		if n := f.nodes[name]; n != nil {
			for w := range n.book.All() {
				if _, wanted := slices.BinarySearch(ids, w.Workload); wanted {
					byID[w.ID()] = new(*w)
				}
			}
		}
	}
	f.mu.RUnlock()
	r := f.store.Read()
	defer r.Close()
	add := func(key, _ []byte) error {
		w, err := storedEnded(r, string(key[1:]))
		if own := byID[string(key[1:])]; own != nil && err == nil {
			own.Merge(w)
		} else if err == nil {
			byID[w.ID()] = w
		}
		return err
	}
	for _, name := range nodes {
		for _, id := range ids {
			if err := r.Scan(store.EndTimes.Key(name+"/"+id+"/"), nil, add); err != nil {
				return nil, err
			}
		}
	}
	return slices.Collect(maps.Values(byID)), nil
}
