package bench

import (
	"hash/crc32"
	"maps"
	"math"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/fleetload/fleetload/aggregator/estimate"
	"github.com/fleetload/fleetload/shared/resource"
)

// BenchmarkRequests replays public logs of recurring jobs. Each run gets a time
// limit and memory from the runs before it, and keeps the cores that it had.
func BenchmarkRequests(b *testing.B) {
	dir := os.Getenv("FLEETLOAD_TESTDATA")
	if dir == "" {
		b.Skip("FLEETLOAD_TESTDATA does not name a folder of public job logs")
	}
	sets := map[string][]estimate.Trial{}
	for source, allocations := range (seriesReader{b, dir}).recurring() {
		for _, p := range estimate.Find(allocations, nil) {
			trials := p.Trials(math.MaxInt, estimate.Defaults)
			sets[source], sets["all"] = append(sets[source], trials...), append(sets["all"], trials...)
			// The margins were chosen on the other pipelines.
			if source == "fau" || crc32.ChecksumIEEE([]byte(p.Name))%2 == 1 {
				sets["held-out"] = append(sets["held-out"], trials...)
			}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(sets)) {
		b.Run(name, func(b *testing.B) {
			trials := sets[name]
			figures := map[string]float64{"runs": float64(len(trials))}
			scoreRequests(figures, "", trials, func(t estimate.Trial) estimate.Request { return t.Request })
			scoreRequests(figures, "peer-", trials, krrRequest)
			if !slices.ContainsFunc(trials, func(t estimate.Trial) bool { return t.Run.TimeLimit == 0 }) {
				scoreRequests(figures, "asked-", trials, asAsked)
			}
			if figures["failed"] > 0 {
				figures["x-peer"] = figures["peer-failed"] / figures["failed"]
			}
			report(b, figures)
		})
	}
}

// asAsked allows for the grace that Slurm gives a run past its limit.
func asAsked(t estimate.Trial) estimate.Request {
	q := estimate.Request{Resources: t.Run.Asked, TimeLimit: t.Run.TimeLimit}
	if t.Run.Outcome == estimate.Completed {
		q.TimeLimit = max(q.TimeLimit, t.Run.Duration)
	}
	return q
}

// krrRequest is KRR's rule for memory, with its floor, and the same rule for time, in Slurm's whole minutes.
func krrRequest(t estimate.Trial) estimate.Request {
	q := estimate.Request{Resources: resource.Vector{}}
	for _, r := range t.Earlier {
		q.TimeLimit = max(q.TimeLimit, time.Duration(math.Ceil(1.15*r.Duration.Minutes()))*time.Minute)
		if peak, ok := r.Peak[resource.Memory]; ok {
			q.Resources[resource.Memory] = max(q.Resources[resource.Memory], peak*115/100, 100<<20)
		}
	}
	return q
}

// scoreRequests adds up a rule's failed runs and its waste: the core-hours booked beyond
// a run's end, and the memory above its peak. A failed run wastes all that it was given.
func scoreRequests(figures map[string]float64, prefix string, trials []estimate.Trial, rule func(estimate.Trial) estimate.Request) {
	var failed, coreHours float64
	for _, t := range trials {
		t.Request = rule(t)
		r, nodes := t.Run, float64(t.Run.Nodes)
		booked, memory := t.Request.TimeLimit, t.Request.Resources[resource.Memory]
		peak, measured := r.Peak[resource.Memory]
		if t.Fits() {
			booked, memory = booked-r.Duration, memory-peak
		} else {
			failed++
		}
		coreHours += booked.Hours() * nodes * float64(r.Asked[resource.CPU]) / resource.Milli
		if _, given := t.Request.Resources[resource.Memory]; measured && given {
			figures[prefix+"wasted-GiB-h"] += min(r.Duration, t.Request.TimeLimit).Hours() * nodes * float64(memory) / (1 << 30)
		}
	}
	figures[prefix+"failed"], figures[prefix+"wasted-core-h"] = failed, coreHours
}
