package estimate

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/fleetload/fleetload/aggregator/ledger"
	"github.com/fleetload/fleetload/shared/record"
)

func TestLargest(t *testing.T) {
	named := func(name string) change { return func(a *Allocation) { a.Name = name } }
	oneJob := func(a *Allocation) { a.Job = "one" }
	all := map[Key]*Activity{}
	for _, a := range slices.Concat(
		nights(4, named("gpu"), holding("cpu=2,gpu=1")),
		nights(4, named("wide"), holding("cpu=16")),
		nights(4, named("small"), holding("cpu=4")),
		nights(4, named("reused"), holding("cpu=2"), oneJob),
		nights(2, named("young"), holding("cpu=512")),
		nights(1, named("once")),
		slices.Repeat(nights(1, named("many-pods"), oneJob), 4),
		nights(4, named("service"), failing("")),
	) {
		key, _ := KeyOf(&a.Allocation)
		one := &Activity{}
		for _, e := range ledger.Fold([]*record.Allocation{&a.Allocation})[0].Entries(func(a ledger.Account) *ledger.Account { return &a }) {
			one.Post(&e, 1)
		}
		if all[key] != nil {
			one.Merge(all[key])
		}
		all[key] = one
	}
	assert.Equal(t, []Key{{Name: "ada/gpu"}}, Largest(all, Defaults, 1))
	assert.Equal(t, []Key{{Name: "ada/gpu"}, {Name: "ada/wide"}, {Name: "ada/small"}, {Name: "ada/reused"}, {Name: "ada/young"}}, Largest(all, Defaults, 10))
}
