package estimate

import (
	"strconv"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/fleetload/fleetload/shared/record"
	"github.com/fleetload/fleetload/shared/resource"
)

var monday = time.Date(2026, 3, 2, 2, 0, 0, 0, time.UTC)

const gib = 1 << 30

func vector(text string) resource.Vector {
	v, err := resource.ParseVector(text)
	if err != nil {
		panic(err)
	}
	return v
}

type change func(*Allocation)

// nightly returns the run of one day: an hour on 8 cores and 64 GiB.
func nightly(n int, changes ...change) *Allocation {
	start, id := monday.AddDate(0, 0, n), strconv.Itoa(100+n)
	a := &Allocation{Allocation: record.Allocation{
		ID: id, Job: id, Name: "train-" + start.Format(time.DateOnly), User: "ada", Queue: "root.vision", State: record.Completed,
		Submitted: start, Started: start, Ended: start.Add(time.Hour), TimeLimit: record.Seconds(day), Resources: vector("cpu=8,memory=64Gi"),
	}}
	for _, c := range changes {
		c(a)
	}
	return a
}

func nights(count int, changes ...change) (all []*Allocation) {
	for n := range count {
		all = append(all, nightly(n, changes...))
	}
	return all
}

func holding(text string) change { return func(a *Allocation) { a.Resources = vector(text) } }

func lasting(d time.Duration) change { return func(a *Allocation) { a.Ended = a.Started.Add(d) } }

func failing(reason string) change {
	return func(a *Allocation) { a.State, a.Reason = record.Failed, reason }
}

// reported gives the scheduler's figures.
func reported(mean, peak string) change {
	return func(a *Allocation) { a.MeanUse, a.PeakUse = vector(mean), vector(peak) }
}

// seen gives an agent's figures for equal parts of the run.
func seen(parts ...string) change {
	return func(a *Allocation) {
		each := a.duration() / time.Duration(len(parts))
		var series []Use
		for i, text := range parts {
			if from := a.Started.Add(time.Duration(i) * each); text != "" {
				series = append(series, Use{From: from, Observed: each, Amounts: vector(text)})
			}
		}
		a.Used = append(a.Used, series)
	}
}

func only(t require.TestingT, allocations []*Allocation, exclusions ...Exclusion) *Pipeline {
	pipelines := Find(allocations, exclusions)
	require.Len(t, pipelines, 1)
	return pipelines[0]
}

func advise(t require.TestingT, allocations ...*Allocation) Advice {
	advice, err := only(t, allocations).Advise(Defaults)
	require.NoError(t, err)
	return advice
}
