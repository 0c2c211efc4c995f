package yarn_test

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/fleetload/fleetload/aggregator/source"
	"github.com/fleetload/fleetload/shared/record"
	"github.com/fleetload/fleetload/shared/resource"
)

// ledger keeps the records of each id, in order of time.
type ledger map[string][]record.Allocation

func (l ledger) add(batch record.Batch) {
	for _, a := range batch.Allocations {
		l[a.ID] = append(l[a.ID], a)
		slices.SortStableFunc(l[a.ID], func(x, y record.Allocation) int {
			return cmp.Or(x.Updated.Compare(y.Updated), slices.Index(record.States, x.State)-slices.Index(record.States, y.State))
		})
	}
}

func (l ledger) open() (batch record.Batch) {
	for _, records := range l {
		if last := records[len(records)-1]; !last.State.Ended() {
			batch.Allocations = append(batch.Allocations, last)
		}
	}
	return batch
}

// charged returns the resource-seconds of a job's runs that have ended. A record
// holds from its time until the next, and the first of a run from the run's start.
func (l ledger) charged(job string) map[resource.Name]float64 {
	total := map[resource.Name]float64{}
	for _, records := range l {
		var run, from time.Time
		var held resource.Vector
		for _, a := range records {
			if a.Job != job || a.Started.IsZero() {
				continue
			}
			if !a.Started.Equal(run) {
				run, from, held = a.Started, a.Started, a.Resources
			}
			until := cmp.Or(a.Ended, a.Updated)
			for name, amount := range held {
				total[name] += float64(amount) * until.Sub(from).Seconds()
			}
			from, held = until, a.Resources
		}
	}
	return total
}

// life is a container's times in seconds, and its size.
type life struct{ from, to, cores, gpus int }

// simulate sets a ResourceManager's replies for one application, and returns YARN's totals for it.
func simulate(rm *server, lives []life, now, end int, recovering bool) (coreSeconds, gpuSeconds int) {
	var live []string
	for i, c := range lives {
		held := max(min(now, c.to)-c.from, 0)
		coreSeconds, gpuSeconds = coreSeconds+held*c.cores, gpuSeconds+held*c.gpus
		if c.from <= now && now < c.to && !recovering {
			live = append(live, fmt.Sprintf(`{"containerId": %q, "startedTime": %d, "allocatedMB": %d, "allocatedVCores": %d,
				"allocatedResources": {"entry": [{"key": "yarn.io/gpu", "value": %d}]}}`, containerID(i), ms(c.from), c.cores*1024, c.cores, c.gpus))
		}
	}
	state := `"state": "RUNNING"`
	if now >= end {
		state = fmt.Sprintf(`"state": "FINISHED", "finalStatus": "SUCCEEDED", "finishedTime": %d`, ms(end))
	} else if recovering || now < lives[0].from {
		state = `"state": "ACCEPTED"`
	}
	rm.set(containersPath, `{"containers": {"container": [`+strings.Join(live, ",")+`]}}`)
	rm.set(api+"/apps", fmt.Sprintf(`{"apps": {"app": [{"id": %q, %s, "startedTime": %d, "launchTime": %d, "elapsedTime": %d,
		"memorySeconds": %d, "vcoreSeconds": %d, "resourceSecondsMap": {"entry": {"key": "yarn.io/gpu", "value": "%d"}, "entry": {"key": "vcores", "value": "%[7]d"}}}]}}`,
		appID, state, ms(0), ms(lives[0].from), min(now, end)*1000, coreSeconds*1024, coreSeconds, gpuSeconds))
	return coreSeconds, gpuSeconds
}

func TestChargesAgreeWithYARNWhateverPollsMiss(t *testing.T) {
	rm := newServer(t)
	rapid.Check(t, func(t *rapid.T) {
		end := rapid.IntRange(20, 3000).Draw(t, "end")
		lives := []life{{from: 10, to: end, cores: 1}}
		for range rapid.IntRange(0, 12).Draw(t, "containers") {
			from := rapid.IntRange(10, end-1).Draw(t, "from")
			lives = append(lives, life{from, rapid.IntRange(from+1, end).Draw(t, "to"), rapid.IntRange(1, 8).Draw(t, "cores"), rapid.IntRange(0, 2).Draw(t, "gpus")})
		}
		var (
			stored, scheduler       = ledger{}, connect(t, rm.URL)
			heard                   time.Time
			coreSeconds, gpuSeconds int
		)
		for now, pollsAfterEnd := 0, 0; pollsAfterEnd < 2; {
			now += rapid.IntRange(end/20, end/3).Draw(t, "interval")
			mishap := rapid.SampledFrom([]string{"", "", "restart", "lost", "failover"}).Draw(t, "mishap")
			if mishap == "restart" {
				scheduler = connect(t, rm.URL)
				scheduler.(source.Resumer).Resume(record.Resume{Heard: heard, Open: stored.open()})
			}
			coreSeconds, gpuSeconds = simulate(rm, lives, now, end, mishap == "failover")
			if batch := poll(t, scheduler, heard); mishap != "lost" {
				stored.add(batch)
				if heard = time.UnixMilli(ms(now)); now >= end {
					pollsAfterEnd++
				}
			}
		}
		require.Empty(t, stored.open().Allocations)
		charged, rounding := stored.charged(appID), float64(end)/2/resource.Milli
		require.InDelta(t, coreSeconds, charged[resource.CPU]/resource.Milli, rounding)
		require.InDelta(t, gpuSeconds, charged[resource.GPU]/resource.Milli, rounding)
		require.InEpsilon(t, coreSeconds, charged[resource.Memory]/(1<<30), 1e-6)
	})
}
