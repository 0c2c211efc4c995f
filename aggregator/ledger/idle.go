package ledger

import (
	"cmp"
	"slices"
)

// Holder is an allocation, or a workload that no record claims.
type Holder struct {
	Account
	ID, Job string
}

// Stretch is a time in which a GPU was held and idle.
type Stretch struct {
	Holder
	Node, UUID string
	Index      int64
	Held       int64 // Thousandths of the device.
	Span
	Inferred bool // The holder has one of the node's GPUs, and this is the one that was left.
}

// Connect joins the stretches that continue one another. It reorders and reuses its argument.
func Connect(stretches []Stretch) []Stretch {
	type key struct {
		uuid, node, cluster, id string
		held                    int64
	}
	slices.SortStableFunc(stretches, func(a, b Stretch) int { return cmp.Compare(a.From, b.From) })
	latest, joined := map[key]int{}, stretches[:0]
	for _, s := range stretches {
		k := key{s.UUID, s.Node, s.Cluster, s.ID, s.Held}
		if i, ok := latest[k]; ok && s.From <= joined[i].To+jitter && s.Account == joined[i].Account {
			joined[i].To, joined[i].Inferred = max(joined[i].To, s.To), joined[i].Inferred && s.Inferred
			continue
		}
		latest[k], joined = len(joined), append(joined, s)
	}
	return joined
}

// KeepIdle connects the stretches of a span, and drops those that are shorter
// than a length and cannot continue beyond the span.
func KeepIdle(stretches []Stretch, length int64, span Span) []Stretch {
	return slices.DeleteFunc(Connect(stretches), func(s Stretch) bool {
		return s.Len() < length && s.From > span.From+jitter && s.To < span.To-jitter
	})
}
