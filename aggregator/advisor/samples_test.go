package advisor_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/fleetload/fleetload/aggregator/advisor"
	"github.com/fleetload/fleetload/aggregator/load"
	"github.com/fleetload/fleetload/aggregator/sizing"
)

const flavors = `
flavors:
  - {name: g4, cpu: 8, memory: 32Gi, disk: 225G, gpu: 1, gpu_memory: 16Gi, price: 0.75}
  - {name: a10, cpu: 8, memory: 128Gi, disk: 225G, gpu: 1, gpu_memory: 24Gi, price: 1.2}
`

const inference = flavors + "pools: [{name: inference, select: {role: inference}, nodes: {min: 2, max: 12}, flavors: [g4]}]"

var midnight = time.Date(2026, 3, 1, 0, 0, 0, 0, time.UTC)

func readPools(tb testing.TB, text string) ([]advisor.Pool, error) {
	path := filepath.Join(tb.TempDir(), "pools.yaml")
	require.NoError(tb, os.WriteFile(path, []byte(text), 0o600))
	var s advisor.Settings
	if err := s.Sections().Read(path); err != nil {
		return nil, err
	}
	return s.Pools()
}

func pools(tb testing.TB, text string) []advisor.Pool {
	list, err := readPools(tb, text)
	require.NoError(tb, err)
	return list
}

func TestBadSettingsAreRefusedWithTheNumbers(t *testing.T) {
	for text, want := range map[string]string{
		"pools: [{name: a, nodes: {min: 9, max: 3}}]":                                          `pool "a": nodes has min 9 above max 3`,
		flavors + "pools: [{name: a, flavors: [g5]}]":                                          `no flavor "g5": add it under flavors, or choose from g4, a10`,
		"pools: [{name: a, kind: sharded, nodes: {min: 7, max: 7}, groups: {min: 2, max: 3}}]": "no number of nodes (7 to 7) makes equal groups (2 to 3)",
		flavors + "pools: [{name: a, flavors: [g4], resources: {min: {cpu: 16}}}]":             `flavor "g4" has 8 cpu`,
		"pools: [{name: a, resources: {min: {cpu: 4}, max: {cpu: 2}}}]":                        "min cpu of 4 above its max of 2",
		"pools: [{name: a, target: {gpu: 80}}]":                                                "the target for gpu is 80: it must be from 0.05 to 1",
		"pools: [{name: a, window: 1h}]":                                                       "from 2d to 90d, or short",
		"pools: [{name: a, kind: batchy}]":                                                     "choose stateless, sharded or batch",
		"pools: [{name: a, node: 3}]":                                                          `unknown key "node"`,
		"pools: [{name: a}, {name: A}]":                                                        "two pools have this name",
		"pools: [{kind: batch}]":                                                               "pool number 1: give it a name",
		"flavors: [{name: f, cpu: 8, memory: 32}]":                                             "give it a unit, as in 32Gi",
		"flavors: [{name: f, cpu: 8, memory: 32Gi, price: .nan}]":                              "its price is NaN",
	} {
		_, err := readPools(t, text)
		require.ErrorContains(t, err, want, text)
	}
}

// samples returns a file with a row for each node at each step. Cells gives what follows the node's name, or nothing for no row.
func samples(columns string, nodes int, step, length time.Duration, cells func(node int, at time.Duration) string) string {
	var text strings.Builder
	fmt.Fprintln(&text, "time,node,"+columns)
	for at := time.Duration(0); at < length; at += step {
		for node := range nodes {
			if row := cells(node, at); row != "" {
				fmt.Fprintf(&text, "%s,n%d,%s\n", midnight.Add(at).Format(time.RFC3339), node, row)
			}
		}
	}
	return text.String()
}

func fromSamples(t *testing.T, text string) sizing.Advice {
	t.Helper()
	a, err := advisor.FromSamples(&pools(t, inference)[0], strings.NewReader(text))
	require.NoError(t, err)
	return a
}

func peak(a sizing.Advice, d load.Dimension) float64 {
	ratio, _ := a.Peak.Get(d)
	return ratio
}

func TestSamplesShrinkOnlyAfterADay(t *testing.T) {
	idle := func(int, time.Duration) string { return "0.1,0.3,0.1,10%,0.9" }
	const columns = "cpu,memory,disk,gpu,gpu_memory"
	require.Equal(t, 8, fromSamples(t, samples(columns, 8, 5*time.Minute, 23*time.Hour, idle)).Target.Nodes)
	require.Equal(t, 3, fromSamples(t, samples(columns, 8, 5*time.Minute, 24*time.Hour, idle)).Target.Nodes)
	require.Equal(t, 8, fromSamples(t, samples(columns, 8, 24*time.Hour, 72*time.Hour, idle)).Target.Nodes, "three rows are not three days")
}

func TestSamplesPeakIsOfSteadyMinutesSinceThePoolGrew(t *testing.T) {
	a := fromSamples(t, samples("gpu,generation,in_service,stable,requests", 4, 30*time.Second, 2*time.Hour, func(node int, at time.Duration) string {
		switch minute := int(at.Minutes()); {
		case minute < 30 && node == 3:
			return ""
		case minute < 30:
			return "1,1,1,1,5"
		case minute == 40:
			return "1,1,no,1,5"
		case minute == 50:
			return "1,1,1,0,5"
		case minute < 60:
			return "0.2,1,1,1,5"
		case minute < 67:
			return "1,2,1,1,5" // Warming up.
		case at == 90*time.Minute:
			return "0.8,2,1,1,5"
		default:
			return "0.2,2,1,1,5"
		}
	}))
	require.InDelta(t, 0.5, peak(a, load.GPU), 1e-9)
	require.Equal(t, midnight.Add(30*time.Minute), a.From)
	require.InDelta(t, 20, a.Traffic.Requests, 1e-9)
	require.InDelta(t, 0.1, a.Traffic.GPUPerRequest, 1e-9)
}

func TestSamplesOfNodesThatHaveLeft(t *testing.T) {
	a := fromSamples(t, samples("gpu", 6, 5*time.Minute, 6*time.Hour, func(node int, at time.Duration) string {
		switch {
		case at <= 3*time.Hour:
			return "0.6"
		case node < 4:
			return "0.9"
		default:
			return ""
		}
	}))
	require.Equal(t, 4, a.Current.Nodes)
	require.InDelta(t, 0.9, peak(a, load.GPU), 1e-9)
	require.Equal(t, midnight.Add(3*time.Hour), a.From)
}

func TestBadSamplesNameTheCause(t *testing.T) {
	p := &pools(t, inference)[0]
	for text, want := range map[string]string{
		"time,node,gpu\n2026-03-01,n1,85\n":   "row 2: gpu: 85 is more than a full node",
		"time,node,gpu\n2026-03-01,n1,-1\n":   "row 2: gpu: -1 is out of range",
		"time,node,gpu\nnoon,n1,0.5\n":        `row 2: time: "noon" is not a time`,
		"time,node,gpu\n2026-03-01,,0.5\n":    "row 2: node: it is empty",
		"time,node,gpus\n2026-03-01,n1,0.5\n": "there is no load in it",
	} {
		_, err := advisor.FromSamples(p, strings.NewReader(text))
		require.ErrorContains(t, err, want)
	}
}

func FuzzSamples(f *testing.F) {
	p := &pools(f, inference)[0]
	f.Add("time,node,cpu,service_memory,requests,generation,stable,group\n2026-03-01T10:00:00Z,a,0.5,40%,3,1,1,x\n1772359260,b,,0.1,,2,no,y\n")
	f.Fuzz(func(t *testing.T, text string) {
		if a, err := advisor.FromSamples(p, strings.NewReader(text)); err == nil {
			require.NotEmpty(t, a.Summary)
			require.NotContains(t, a.Summary, "NaN")
		}
	})
}
