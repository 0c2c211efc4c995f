package service

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fleetload/fleetload/agent/host/treetest"
	"github.com/fleetload/fleetload/shared/snapshot"
)

func read(ctx context.Context, t *testing.T, cfg Config, handler http.Handler) snapshot.Item {
	t.Helper()
	server := httptest.NewServer(handler)
	defer server.Close()
	cfg.URL = server.URL
	r, err := NewReader(cfg)
	require.NoError(t, err)
	return r.Read(ctx)
}

func page(text string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, text) }
}

func TestAServiceWithThePrometheusLibrary(t *testing.T) {
	registry := prometheus.NewRegistry()
	requests := promauto.With(registry).NewCounterVec(prometheus.CounterOpts{Name: "app:requests_total"}, []string{"method", "path"})
	requests.WithLabelValues("GET", "/").Add(2e9)
	requests.WithLabelValues("GET", "/a\"} 5,\n\\").Add(0.5)
	requests.WithLabelValues("PUT", "/").Add(7)
	promauto.With(registry).NewCounter(prometheus.CounterOpts{Name: "app:requests_total_bytes"}).Add(99)
	generation := promauto.With(registry).NewGaugeVec(prometheus.GaugeOpts{Name: "generation"}, []string{"worker"})
	generation.WithLabelValues("1").Set(12)
	generation.WithLabelValues("2").Set(11)
	promauto.With(registry).NewGauge(prometheus.GaugeOpts{Name: "workers_ready"}).Set(4)

	item := read(t.Context(), t, Config{
		Requests: `app:requests_total{method="GET"}`, Writes: `app:requests_total { path = "/", method="PUT" }`,
		Generation: "generation", InService: "workers_ready",
	}, promhttp.HandlerFor(registry, promhttp.HandlerOpts{}))
	assert.Zero(t, item.Facts)
	assert.Equal(t, treetest.Values{
		snapshot.ServiceRequests: 2e12 + 500, snapshot.ServiceWrites: 7000, snapshot.ServiceGeneration: 11, snapshot.ServiceInService: 1,
	}, treetest.ValuesOf(item))
}

func TestWhatCannotBeReadIsUnknown(t *testing.T) {
	cfg, outOfService := Config{Requests: "served", InService: "up"}, treetest.Values{snapshot.ServiceInService: 0}
	for name, c := range map[string]struct {
		handler http.Handler
		detail  string
		want    treetest.Values
	}{
		"absent":   {page("up 0 1700000000\r\n"), "no usable served", outOfService},
		"NaN":      {page("up 0\nserved NaN\n"), "no usable served", outOfService},
		"negative": {page("up 0\nserved -1\n"), "no usable served", outOfService},
		"damaged":  {page("up 0\nserved{a=\"b 1\n"), "line 2", treetest.Values{}},
		"endless":  {page("up 0\n" + strings.Repeat("x", 2*maxLineBytes)), "too long", treetest.Values{}},
		"moved":    {http.RedirectHandler("/elsewhere", http.StatusFound), "302", treetest.Values{}},
		"cut short": {http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Content-Length", "100")
			page("up 1\nserved 12")(w, r)
		}), "unexpected EOF", treetest.Values{}},
	} {
		item := read(t.Context(), t, cfg, c.handler)
		assert.Equal(t, snapshot.Failed, item.State, name)
		assert.Contains(t, item.Detail, c.detail, name)
		assert.Equal(t, c.want, treetest.ValuesOf(item), name)
	}

	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	hung := http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() })
	assert.Equal(t, snapshot.Stuck, read(ctx, t, cfg, hung).State)
}

func TestBadSettingsAreRefused(t *testing.T) {
	const url = "http://localhost:8000/metrics"
	for cfg, want := range map[Config]string{
		{URL: "localhost:8000", Requests: "a"}:        "url must be",
		{URL: "http://u:p@localhost/", Requests: "a"}: "no password",
		{URL: url}: "at least one",
		{URL: url, Requests: "rate(served_total[5m])"}: "requests: ",
		{URL: url, Writes: `served{code=~"2.."}`}:      "writes: ",
	} {
		_, err := NewReader(cfg)
		require.ErrorContains(t, err, want)
	}
}

func FuzzPage(f *testing.F) {
	f.Add(`a{b="c"}`, "# TYPE a counter\na{b=\"c\",d=\"\\\"\"} 1e3 5\n")
	f.Fuzz(func(t *testing.T, selector, text string) {
		r, err := NewReader(Config{URL: "http://localhost/", Requests: selector})
		if err != nil {
			return
		}
		if values, _ := r.parse(strings.NewReader(text)); len(values) > 0 {
			require.Contains(t, text, r.figures[0].selector.name)
		}
	})
}

// BenchmarkParse reads a page of 10,000 series, 100 of them wanted.
func BenchmarkParse(b *testing.B) {
	var text strings.Builder
	for i := range 10_000 {
		fmt.Fprintf(&text, "metric_%d_total{method=\"GET\",path=\"/v1/models/%d\",code=\"200\"} %d\n", i%100, i, i)
	}
	r, err := NewReader(Config{URL: "http://localhost/", Requests: `metric_7_total{code="200"}`, InService: "up"})
	require.NoError(b, err)
	b.ReportAllocs()
	for b.Loop() {
		_, err := r.parse(strings.NewReader(text.String()))
		require.NoError(b, err)
	}
}
