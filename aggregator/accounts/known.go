package accounts

import (
	"maps"
	"slices"
	"time"

	"github.com/fleetload/fleetload/aggregator/ledger"
)

// Known returns the owners and the GPU models that records, settings and agents have named. The models are sorted.
func (a *Accounts) Known(now time.Time) (owners []ledger.Owner, models []string) {
	seen, named := map[ledger.Owner]bool{}, map[string]bool{}
	for _, n := range a.fleet.Nodes(now, nil) {
		for i := range n.Running {
			seen[n.Running[i].Owner()] = true
		}
		for _, f := range n.Finished {
			seen[f.Owner] = true
		}
	}
	for _, m := range a.fleet.Machines() {
		named[m.GPUModel] = true
	}
	a.mu.RLock()
	defer a.mu.RUnlock()
	limits := a.limits()
	homes := ledger.NewHomes(limits)
	for i := range limits {
		seen[ownerOf(&limits[i])] = true
	}
	for _, one := range a.accounts {
		seen[homes.Move(&one.Account).Owner], named[one.GPUModel] = true, true
	}
	for h := range a.hosts.all {
		named[h.gpuModel()] = true
	}
	delete(named, "")
	return slices.Collect(maps.Keys(seen)), slices.Sorted(maps.Keys(named))
}
