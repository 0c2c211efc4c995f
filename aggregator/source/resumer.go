package source

import "github.com/fleetload/fleetload/shared/record"

// Resumer is a Scheduler whose records depend on those that it has sent before.
type Resumer interface {
	// Resume must be given each answer of Ledger.Resume, before the next Poll.
	Resume(record.Resume)
}
