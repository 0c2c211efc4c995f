// Package ledger says who holds what, and how much of it they use.
//
// Everything here is a function of a set of records and a set of snapshots.
// Their order does not matter, so no total can drift or go negative.
//
// Records fold into a [Run], and a run is posted as each [Entry] of its life.
// Entries add up to a [Tally] of the present and to the [Usage] of a period.
// Snapshots fill a [Book] of workloads and an [Hour] of use, which [Join]
// credits to the entries that claim them. Times are Unix milliseconds.
package ledger
