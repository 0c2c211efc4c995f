package accounts

import (
	"cmp"
	"slices"
	"time"

	"github.com/fleetload/fleetload/aggregator/ledger"
	"github.com/fleetload/fleetload/aggregator/store"
	"github.com/fleetload/fleetload/aggregator/wire"
	"github.com/fleetload/fleetload/shared/record"
)

// live is the origin of a record that came from no import.
const live = 0

// statements are all the records of one thing. What was said is kept apart from
// when, so that a source which repeats itself at each poll costs a few bytes a time.
type statements struct {
	contents []string
	stamps   []stamp // By time, content and origin.
}

type stamp struct {
	updated int64 // -1 for none.
	content int
	origin  uint64
}

func formatStatements(c *wire.Codec, s *statements) {
	wire.Slice(c, &s.contents, wire.String)
	var last int64
	wire.Slice(c, &s.stamps, func(c *wire.Codec, one *stamp) {
		c.Since(last, &one.updated)
		wire.Uint(c, &one.content)
		wire.Uint(c, &one.origin)
		c.Require(0 <= one.content && one.content < len(s.contents))
		last = one.updated
	})
}

// getter is a store.Reader or a store.Lookup.
type getter interface {
	Get(key []byte, f func(value []byte) error) error
}

func readStatements(r getter, key []byte) (s statements, err error) {
	err = r.Get(key, func(value []byte) error { return wire.Decode(string(value), &s, formatStatements) })
	return s, err
}

func (s *statements) stage(b *store.Batch, key []byte) {
	if len(s.stamps) > manyStamps {
		s.stamps = slices.Collect(s.ends)
	}
	if len(s.stamps) == 0 {
		b.Delete(key)
	} else {
		b.Set(key, wire.Append(make([]byte, 0, len(s.contents[0])+32), s, formatStatements))
	}
}

// Beyond this many stamps, those that only repeat the ones on both sides are dropped.
const manyStamps = 4096

// add reports whether the statement was already there: from this origin, and from any.
func (s *statements) add(content string, updated time.Time, origin uint64) (stamped, said bool) {
	one := stamp{max(updated.UnixMilli(), -1), slices.Index(s.contents, content), origin}
	if one.content < 0 {
		one.content, s.contents = len(s.contents), append(s.contents, content)
	}
	i, stamped := slices.BinarySearchFunc(s.stamps, one, func(a, b stamp) int {
		return cmp.Or(cmp.Compare(a.updated, b.updated), cmp.Compare(s.contents[a.content], s.contents[b.content]), cmp.Compare(a.origin, b.origin))
	})
	said = slices.ContainsFunc(s.stamps[max(i-1, 0):min(i+1, len(s.stamps))], func(other stamp) bool { return other.updated == one.updated && other.content == one.content })
	if !stamped {
		s.stamps = slices.Insert(s.stamps, i, one)
	}
	return stamped, said
}

// ends yields the first and the last of each series of stamps that say the same.
func (s *statements) ends(yield func(stamp) bool) {
	repeats := func(i, j int) bool {
		return 0 <= j && j < len(s.stamps) && s.stamps[i].content == s.stamps[j].content && s.stamps[i].origin == s.stamps[j].origin
	}
	for i, one := range s.stamps {
		if (!repeats(i, i-1) || !repeats(i, i+1)) && !yield(one) {
			return
		}
	}
}

// withdraw removes what came from an origin, and reports whether there was any.
func (s *statements) withdraw(origin uint64) bool {
	all := *s
	*s = statements{}
	moved := map[int]int{} // One more than each content's new position.
	for _, one := range all.stamps {
		if one.origin == origin {
			continue
		}
		if moved[one.content] == 0 {
			s.contents = append(s.contents, all.contents[one.content])
			moved[one.content] = len(s.contents)
		}
		s.stamps = append(s.stamps, stamp{one.updated, moved[one.content] - 1, one.origin})
	}
	return len(s.stamps) < len(all.stamps)
}

func (s stamp) time() time.Time {
	if s.updated < 0 {
		return time.Time{}
	}
	return time.UnixMilli(s.updated).UTC()
}

// isLive reports whether any statement came from no import.
func (s *statements) isLive() bool {
	return slices.ContainsFunc(s.stamps, func(one stamp) bool { return one.origin == live })
}

// decode returns the records that were stated, oldest first. It passes finish each one's time.
func decode[T any](s *statements, format func(*wire.Codec, *T), finish func(*T, time.Time)) ([]*T, error) {
	var records []*T
	for one := range s.ends {
		r := new(T)
		if err := wire.Decode(s.contents[one.content], r, format); err != nil {
			return nil, err
		}
		finish(r, one.time())
		records = append(records, r)
	}
	return records, nil
}

// runs folds the statements of an allocation.
func (s *statements) runs(id string) ([]ledger.Run, error) {
	records, err := decode(s, wire.Allocation, func(a *record.Allocation, updated time.Time) { a.ID, a.Updated = id, updated })
	slices.SortStableFunc(records, ledger.Order)
	return ledger.Fold(records), err
}
