package accounts

import (
	"cmp"
	"context"
	"strings"

	"github.com/fleetload/fleetload/aggregator/ledger"
	"github.com/fleetload/fleetload/aggregator/store"
)

// TasksOf returns the runs of the tasks of a Slurm array, such as 101_4, or of the parts of a heterogeneous job, such as 101+1.
func (a *Accounts) TasksOf(ctx context.Context, job string) ([]ledger.Run, error) {
	if strings.Trim(job, "0123456789") != "" {
		return nil, nil
	}
	r := a.store.Read()
	defer r.Close()
	var ids []string
	note := func(key, _ []byte) error {
		if ids = append(ids, string(key[1:])); len(ids) > MaxRuns {
			return ErrTooMany
		}
		return nil
	}
	if err := cmp.Or(r.Scan(store.Allocations.Key(job+"_"), nil, note), r.Scan(store.Allocations.Key(job+"+"), nil, note)); err != nil {
		return nil, err
	}
	return readRuns(ctx, r, ids, func(*ledger.Run) bool { return true })
}
