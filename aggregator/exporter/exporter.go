// Package exporter serves the aggregator's figures to Prometheus. They are the
// answers of the operations, and docs/prometheus.md lists them.
//
// A reading that is unknown has no series. No series names a job or a user
// unless the scrape asks for it. A scrape changes nothing, and is whole or fails.
package exporter

import (
	"bufio"
	"context"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/klauspost/compress/gzhttp"
	"github.com/klauspost/compress/gzip"
	"golang.org/x/sync/errgroup"

	"github.com/fleetload/fleetload/aggregator/api"
)

// A group is metrics that are scraped together. It reads its figures, and returns what writes them.
type group func(context.Context, *api.Service) (func(*bufio.Writer), error)

// groupOf returns the group that writes an operation's answer for the whole fleet.
func groupOf[In, Out any](op api.Operation[In, Out], write func(*bufio.Writer, Out)) group {
	return func(ctx context.Context, s *api.Service) (func(*bufio.Writer), error) {
		var everything In
		out, err := op.Run(s, ctx, everything)
		return func(w *bufio.Writer) { write(w, out) }, err
	}
}

var (
	groups = map[string]group{
		"fleet":    readFleet,
		"nodes":    groupOf(api.ListNodes, writeNodes),
		"gpus":     groupOf(api.ListGPUs, writeGPUs),
		"hardware": groupOf(api.ListGPUs, writeHardware),
		"holders":  groupOf(api.ListGPUs, writeHolders),
		"queues":   groupOf(api.ListQueues, writeQueues),
		"pools":    readPools,
		"process":  readProcess,
	}
	defaultGroups = []string{"fleet", "nodes", "gpus", "queues", "pools", "process"}
)

// groupParameter chooses the groups, and is spelled as node_exporter's is.
const groupParameter = "collect[]"

// Handler serves the metrics in Prometheus's text format.
func Handler(s *api.Service) http.Handler {
	compress, err := gzhttp.NewWrapper(gzhttp.CompressionLevel(gzip.BestSpeed))
	if err != nil {
		panic(err) // The options are constant.
	}
	return compress(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		names, err := chosenGroups(r)
		if err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		writers, err := read(r.Context(), s, names)
		if err != nil {
			http.Error(w, err.Error(), http.StatusInternalServerError)
			return
		}
		w.Header().Set("Content-Type", "text/plain; version=0.0.4; charset=utf-8")
		out := bufio.NewWriterSize(w, 64<<10)
		for _, write := range writers {
			write(out)
		}
		_ = out.Flush() // Fails only if the client has gone.
	}))
}

func chosenGroups(r *http.Request) ([]string, error) {
	query := r.URL.Query()
	for key := range query {
		if key != groupParameter {
			return nil, fmt.Errorf("there is no parameter %.40q: choose groups of metrics with %s", key, groupParameter)
		}
	}
	names := query[groupParameter]
	for _, name := range names {
		if groups[name] == nil {
			return nil, fmt.Errorf("there is no group %.40q: give %s once for each of %s that you want",
				name, groupParameter, strings.Join(slices.Sorted(maps.Keys(groups)), ", "))
		}
	}
	if len(names) == 0 {
		return defaultGroups, nil
	}
	slices.Sort(names)
	return slices.Compact(names), nil
}

// read gets all the figures before any is written, while a failure can still be the reply.
func read(ctx context.Context, s *api.Service, names []string) ([]func(*bufio.Writer), error) {
	writers := make([]func(*bufio.Writer), len(names))
	all, ctx := errgroup.WithContext(ctx)
	for i, name := range names {
		all.Go(func() (err error) {
			writers[i], err = groups[name](ctx, s)
			return err
		})
	}
	return writers, all.Wait()
}
