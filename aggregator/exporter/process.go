package exporter

import (
	"bufio"
	"context"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/common/expfmt"

	"github.com/fleetload/fleetload/aggregator/api"
)

// readProcess gives the usual go_ and process_ metrics.
func readProcess(context.Context, *api.Service) (func(*bufio.Writer), error) {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	families, err := registry.Gather()
	return func(w *bufio.Writer) {
		for _, f := range families {
			_, _ = expfmt.MetricFamilyToText(w, f) // The writer keeps its error.
		}
	}, err
}
