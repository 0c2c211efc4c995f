package bench

import (
	"bytes"
	"compress/gzip"
	"io"
	"net/http"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/fleetload/fleetload/aggregator/api"
	"github.com/fleetload/fleetload/e2e/harness"
	"github.com/fleetload/fleetload/e2e/sim"
)

// BenchmarkScrape times a default scrape, compressed as Prometheus asks, of 10,000 nodes with 80,000 GPUs.
func BenchmarkScrape(b *testing.B) {
	const rounds = 7
	shape := sim.Shape{Seed: 1, GPUs: 8, Slots: 4, JobTime: time.Hour, Interval: 5 * time.Minute} // None goes silent meanwhile.
	a := harness.Serve(b)
	fleet := connect(b, a, shape, 10_000)
	for _, ago := range []time.Duration{2 * shape.Interval, shape.Interval} {
		require.NoError(b, fleet.Step(b.Context(), time.Now().Add(-ago)))
	}
	requireStored(b, a, fleet)
	require.Equal(b, 80_000, harness.Call(a, api.GetStatus, api.None{}).GPUs)

	request, err := http.NewRequestWithContext(b.Context(), http.MethodGet, "http://"+a.Admin.HTTP+"/metrics", nil)
	require.NoError(b, err)
	request.Header.Set("Authorization", "Bearer "+a.Token("reader").Encode())
	request.Header.Set("Accept-Encoding", "gzip")
	var sent []byte
	var cpu []time.Duration
	ms := medianOf(rounds, func() {
		before := harness.CPU(b, a.PID())
		response, err := http.DefaultClient.Do(request)
		require.NoError(b, err)
		defer response.Body.Close()
		sent, err = io.ReadAll(response.Body)
		require.NoError(b, err)
		cpu = append(cpu, harness.CPU(b, a.PID())-before)
	})
	slices.Sort(cpu)

	unzipped, err := gzip.NewReader(bytes.NewReader(sent))
	require.NoError(b, err)
	text, err := io.ReadAll(unzipped)
	require.NoError(b, err)
	report(b, map[string]float64{
		"scrape-ms": ms[0], "cpu-ms": float64(cpu[rounds/2].Milliseconds()), "series": float64(bytes.Count(text, []byte("\nfleetload_"))),
		"sent-MB": float64(len(sent)) / 1e6, "text-MB": float64(len(text)) / 1e6,
	})
}
