package cli

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/url"
	"strings"

	"github.com/gorilla/schema"

	"github.com/fleetload/fleetload/aggregator/api"
)

// download writes an operation's JSON result as CSV.
type download func(w io.Writer, query url.Values, result []byte) error

func downloadOf[In, Out any](describe func(In, Out) sheet) download {
	return func(w io.Writer, query url.Values, result []byte) error {
		var in In
		var out Out
		decoder := schema.NewDecoder()
		decoder.SetAliasTag("json")
		if err := errors.Join(decoder.Decode(&in, query), json.Unmarshal(result, &out)); err != nil {
			return err
		}
		return describe(in, out).writeCSV(w)
	}
}

var downloads = map[string]download{
	api.ListNodes.Name:     downloadOf(nodesSheet),
	api.ListJobs.Name:      downloadOf(jobsSheet),
	api.ListIdle.Name:      downloadOf(idleSheet),
	api.GetUsage.Name:      downloadOf(usageSheet),
	api.GetFleetUsage.Name: downloadOf(fleetUsageSheet),
}

// withDownloads answers a request that accepts only text/csv with what `--format csv` prints.
func withDownloads(operations http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		write := downloads[strings.TrimPrefix(r.URL.Path, "/api/v1/")]
		if write == nil || r.Header.Get("Accept") != "text/csv" {
			operations.ServeHTTP(w, r)
			return
		}
		r.Header.Del("Accept-Encoding")
		held := &heldResult{ResponseWriter: w}
		if operations.ServeHTTP(held, r); held.failed {
			return
		}
		w.Header().Set("Content-Type", "text/csv; charset=utf-8")
		if err := write(w, r.URL.Query(), held.result.Bytes()); err != nil {
			panic(http.ErrAbortHandler) // Part of it may have been sent, and must not look whole.
		}
	})
}

// heldResult keeps a result back, and lets a failure through.
type heldResult struct {
	http.ResponseWriter
	result bytes.Buffer
	failed bool
}

func (h *heldResult) WriteHeader(status int) {
	if h.failed = status != http.StatusOK; h.failed {
		h.ResponseWriter.WriteHeader(status)
	}
}

func (h *heldResult) Write(data []byte) (int, error) {
	if h.failed {
		return h.ResponseWriter.Write(data)
	}
	return h.result.Write(data)
}
