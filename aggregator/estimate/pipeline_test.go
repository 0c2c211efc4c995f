package estimate

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fleetload/fleetload/shared/record"
)

func TestStem(t *testing.T) {
	for want, names := range map[string][]string{
		"train": {
			"train", "train-2026-03-01", "train_20260301", "train20260301", "2026-03-01_train", "train-2026-03-01T02:00:00Z",
			"train.17", "train #4", "train(3)", "train_run12", "train-01Mar2026", "train_mar_01", "train-3f9a2c1",
			"train-123e4567-e89b-12d3-a456-426614174000", "train_ID000002",
		},
		"etl_load.sh":   {"etl_7_load.sh", "etl_2026-03-01_load.sh"},
		"resnet50":      {"resnet50-3"},
		"llama-70b":     {"llama-70b-20260301"},
		"bench-a100":    {"bench-a100"},
		"batch1024":     {"batch1024"},
		"grammar2":      {"grammar2"},
		"übung":         {"übung-4"},
		"4711":          {"4711"},
		"3594a1a3e1db2": {"3594a1a3e1db2"},
	} {
		for _, name := range names {
			assert.Equal(t, want, stem(name), name)
		}
	}
}

func TestFind(t *testing.T) {
	pod := func(job, name string) change {
		return func(a *Allocation) { a.User, a.Workload, a.Job, a.Name = "", "kubernetes/"+a.ID, job, name }
	}
	runs := map[Key]int{}
	for _, p := range Find([]*Allocation{
		nightly(0), nightly(1),
		nightly(2, func(a *Allocation) { a.User = "bo" }),
		nightly(3, func(a *Allocation) { a.Cluster = "far" }),
		nightly(4, func(a *Allocation) { a.Pipeline = "named" }),
		nightly(5, func(a *Allocation) { a.Pipeline, a.User = "named", "bo" }),
		nightly(6, pod("ml/fit-q7x2k:1", "fit-q7x2k-z9vbn")), nightly(7, pod("ml/fit:2", "fit-0-b4c5d")),
		nightly(8, func(a *Allocation) { a.Name = "" }),
		nightly(9, func(a *Allocation) { a.Started = time.Time{} }),
	}, nil) {
		runs[p.Key] = len(p.Runs)
	}
	assert.Equal(t, map[Key]int{{"", "ada/train"}: 2, {"", "bo/train"}: 1, {"far", "ada/train"}: 1, {"", "named"}: 2, {"", "ml/fit"}: 2}, runs)
}

// part returns an allocation of the first night's job, from one minute to another.
func part(id string, from, to time.Duration, changes ...change) *Allocation {
	return nightly(0, append([]change{func(a *Allocation) {
		a.ID, a.Started, a.Ended = id, monday.Add(from*time.Minute), monday.Add(to*time.Minute)
	}}, changes...)...)
}

func TestRunsOfOneJob(t *testing.T) {
	outcomes := func(parts ...*Allocation) (all []Outcome) {
		for _, r := range only(t, parts).Runs {
			all = append(all, r.Outcome)
		}
		return all
	}
	running := func(a *Allocation) { a.State, a.Ended = record.Running, time.Time{} }
	assert.Equal(t, []Outcome{Completed}, outcomes(part("a", 0, 5, failing("")), part("b", 6, 9)), "a retried pod")
	assert.Equal(t, []Outcome{OutOfMemory}, outcomes(part("a", 0, 5, failing(record.OutOfMemory)), part("b", 0, 9)))
	assert.Equal(t, []Outcome{Failed, Completed}, outcomes(part("a", 0, 5, failing("")), part("a", 6, 9)), "requeued")
	assert.Equal(t, []Outcome{Completed, Completed}, outcomes(part("a", 0, 5), part("b", 60, 65)), "a name used again")
	assert.Equal(t, []Outcome{Unfinished}, outcomes(part("a", 0, 0, running), part("b", 60, 65)))
	assert.Equal(t, []Outcome{Empty}, outcomes(part("a", 0, 0)))
	assert.Equal(t, []Outcome{Empty}, outcomes(part("a", 0, 5, holding("cpu=0"))))
}

func TestAnExclusionIsOfOneRun(t *testing.T) {
	p := only(t, []*Allocation{part("a", 0, 5), part("a", 5, 9)}, Exclusion{Job: "100", At: monday.Add(5 * time.Minute)}, Exclusion{"far", "100", monday})
	assert.False(t, p.Runs[0].Excluded)
	assert.True(t, p.Runs[1].Excluded)
}

func TestSchedule(t *testing.T) {
	period := func(unit time.Duration, at ...float64) time.Duration {
		p := &Pipeline{}
		for _, n := range at {
			p.Runs = append(p.Runs, &Run{Submitted: monday.Add(time.Duration(n * float64(unit)))})
		}
		if s, ok := p.Schedule(); ok {
			return s.Period
		}
		return 0
	}
	assert.Equal(t, day, period(day, 0, 1.01, 1.995, 3, 4.02))
	assert.Equal(t, day, period(day, 0, 1, 2, 3, 4, 7, 8, 9, 10, 11, 14), "weekdays")
	assert.Equal(t, day, period(day, 0, 1, 2, 3, 3.4, 4, 5, 6, 7, 8), "one run by hand")
	assert.Equal(t, day, period(time.Hour, 0, 24, 47, 71, 95), "summer time")
	assert.Equal(t, time.Hour, period(time.Second, 0, 1, 2, 3600, 3601, 7200, 7202, 10800), "arrays")
	assert.Equal(t, 90*time.Minute, period(time.Minute, 0, 90.1, 180, 270.2))
	assert.Zero(t, period(time.Hour, 0, 5, 7, 20, 21.5, 60))
	assert.Zero(t, period(day, 0, 1, 2), "too few")

	s, ok := only(t, slices.Concat(nights(9), []*Allocation{nightly(9, func(a *Allocation) { a.Submitted = a.Submitted.Add(-7 * time.Hour) })})).Schedule()
	require.True(t, ok)
	assert.Equal(t, monday.AddDate(0, 0, 21), s.Next(monday.AddDate(0, 0, 20)))
}
