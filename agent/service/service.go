// Package service reads what the service on a node says of itself, from its
// Prometheus endpoint: how many requests and writes it has served, the
// generation of its configuration, and whether it is taking traffic.
//
// Read returns by its deadline. A figure that is not on the page is unknown,
// and a page that is cut short or damaged gives no figure at all.
package service

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"net/http"
	"net/url"
	"slices"

	"github.com/fleetload/fleetload/shared/frame"
	"github.com/fleetload/fleetload/shared/snapshot"
)

const (
	maxPageBytes = 32 << 20
	maxLineBytes = 1 << 20
	// maxValue leaves room for the scaling of a counter.
	maxValue = 1 << 53
)

// Config names an endpoint, and the series on it as selectors such as
// http_requests_total{method="GET"}. Any selector may be left out.
type Config struct {
	URL        string `yaml:"url"`
	Requests   string `yaml:"requests"`
	Writes     string `yaml:"writes"`
	Generation string `yaml:"generation"`
	InService  string `yaml:"in-service"`
}

// figure is how one column is made from the series that its selector matches.
type figure struct {
	setting, text string
	column        frame.Column
	combine       func(a, b float64) float64
	convert       func(float64) float64

	selector series
}

func sum(a, b float64) float64      { return a + b }
func thousandths(v float64) float64 { return math.Round(1000 * v) }
func flag(v float64) float64        { return min(math.Ceil(v), 1) }

// Reader reads one endpoint.
type Reader struct {
	url       string
	figures   []figure
	transport http.Transport // Not a Client: it is to use no proxy and follow no redirect.
}

// NewReader checks a configuration without reaching the endpoint.
func NewReader(cfg Config) (*Reader, error) {
	if u, err := url.Parse(cfg.URL); err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Host == "" || u.User != nil {
		return nil, errors.New("url must be an address with no password, such as http://localhost:8000/metrics")
	}
	r := &Reader{url: cfg.URL, transport: http.Transport{DisableCompression: true}}
	r.figures = slices.DeleteFunc([]figure{
		{setting: "requests", text: cfg.Requests, column: snapshot.ServiceRequests, combine: sum, convert: thousandths},
		{setting: "writes", text: cfg.Writes, column: snapshot.ServiceWrites, combine: sum, convert: thousandths},
		// A node is as far behind as its oldest process, and serves only if they all do.
		{setting: "generation", text: cfg.Generation, column: snapshot.ServiceGeneration, combine: math.Min, convert: math.Floor},
		{setting: "in-service", text: cfg.InService, column: snapshot.ServiceInService, combine: math.Min, convert: flag},
	}, func(f figure) bool { return f.text == "" })
	if len(r.figures) == 0 {
		return nil, errors.New("name a series for at least one of requests, writes, generation and in-service")
	}
	for i := range r.figures {
		f := &r.figures[i]
		var ok bool
		if f.selector, ok = parseSelector(f.text); !ok {
			return nil, fmt.Errorf(`%s: %q is not a name with optional labels, such as http_requests_total{method="GET"}`, f.setting, f.text)
		}
	}
	return r, nil
}

// Read returns the Service item.
func (r *Reader) Read(ctx context.Context) snapshot.Item {
	item := snapshot.Item{Key: frame.Key{Kind: snapshot.Service}}
	values, err := r.scrape(ctx)
	if err != nil {
		item.State, item.Detail = snapshot.Failed, fmt.Sprintf("read its metrics: %.300v; check the service, and its url in the agent's settings", err)
		if ctx.Err() != nil {
			item.State = snapshot.Stuck
		}
		return item
	}
	for _, f := range r.figures {
		if v, found := values[f.column]; found && v >= 0 && v < maxValue {
			item.Set(f.column, int64(f.convert(v)))
		} else {
			item.State, item.Detail = snapshot.Failed, fmt.Sprintf("its metrics have no usable %s; check %s in the agent's settings", f.text, f.setting)
		}
	}
	return item
}

func (r *Reader) scrape(ctx context.Context) (map[frame.Column]float64, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, r.url, nil)
	if err != nil {
		return nil, err
	}
	request.Header.Set("Accept", "text/plain;version=0.0.4")
	response, err := r.transport.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("the reply is %s", response.Status)
	}
	return r.parse(http.MaxBytesReader(nil, response.Body, maxPageBytes))
}

// parse looks closely only at the lines that start with a wanted name.
func (r *Reader) parse(page io.Reader) (map[frame.Column]float64, error) {
	values := map[frame.Column]float64{}
	lines := bufio.NewScanner(page)
	lines.Buffer(nil, maxLineBytes)
	for number := 1; lines.Scan(); number++ {
		for _, f := range r.figures {
			if !f.selector.starts(lines.Bytes()) {
				continue
			}
			s, value, ok := parseSample(lines.Text())
			if !ok {
				return nil, cmp.Or(lines.Err(), fmt.Errorf("line %d is not in Prometheus's text format", number))
			}
			if !f.selector.matches(s) {
				continue
			}
			if earlier, found := values[f.column]; found {
				value = f.combine(earlier, value)
			}
			values[f.column] = value
		}
	}
	return values, lines.Err()
}
