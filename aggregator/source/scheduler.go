package source

import (
	"context"
	"time"

	"github.com/fleetload/fleetload/shared/record"
)

// Scheduler translates one kind of scheduler into records. It only reads.
type Scheduler interface {
	// Cluster returns the name that the scheduler gives its cluster.
	Cluster(context.Context) (string, error)

	// Poll returns every queue and node, every allocation that has not ended, and
	// at least those that have ended since a time. It returns all of that or an error.
	//
	// The caller sets each record's cluster, normalises it, stamps a change that has
	// no Updated time, drops what it has sent before, and ends what is missing.
	// It tells runs apart by ID and Submitted. A run's earlier states, each with
	// its Updated time, may come just before its present one.
	Poll(ctx context.Context, since time.Time) (record.Batch, error)
}

// Archive is a Scheduler that remembers what ended long ago.
type Archive interface {
	// Ended returns at least the allocations that ended from one time until another.
	Ended(ctx context.Context, from, to time.Time) ([]record.Allocation, error)
}

// Resumer is a Scheduler whose records depend on those that it has sent before.
type Resumer interface {
	// Resume must be given each answer of Ledger.Resume, before the next Poll.
	Resume(record.Resume)
}

// Ledger is the aggregator, as a source sees it.
type Ledger interface {
	Resume(ctx context.Context, cluster string) (record.Resume, error)
	// Publish returns once the records are on disk.
	Publish(ctx context.Context, records record.Batch) error
}
