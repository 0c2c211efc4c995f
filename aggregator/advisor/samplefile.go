package advisor

import (
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/fleetload/fleetload/aggregator/load"
	"github.com/fleetload/fleetload/aggregator/tabular"
	"github.com/fleetload/fleetload/shared/record"
	"github.com/fleetload/fleetload/shared/snapshot"
)

// Loads a little over 1 are measuring error. Beyond this they are percentages.
const highestLoad = 1.5

// readSamples returns the nodes of a file of samples, and its last time.
func readSamples(file io.Reader) (nodes map[string]*sampled, last int64, err error) {
	text, err := tabular.Text(file)
	if err != nil {
		return nil, 0, err
	}
	table, err := tabular.Open(text, "time", "node")
	if err != nil {
		return nil, 0, err
	}
	r := sampleReader{Table: table, columns: map[string]int{}}
	nodes = map[string]*sampled{}
	for {
		if r.row, err = table.Next(); errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, 0, err
		}
		at := r.addTo(nodes)
		if last = max(last, at); r.err != nil {
			return nil, 0, fmt.Errorf("row %d: %w", r.row.Line, r.err)
		}
	}
	if !r.anyLoad {
		return nil, 0, errors.New("there is no load in it: give rows under the header time,node,cpu,memory,disk,gpu,gpu_memory")
	}
	return nodes, last, nil
}

// sampleReader reads the cells of one row after another, and keeps the first error.
type sampleReader struct {
	*tabular.Table
	columns map[string]int
	row     tabular.Row
	anyLoad bool
	err     error
}

func (r *sampleReader) addTo(nodes map[string]*sampled) int64 {
	at, err := record.ParseTime(r.cell("time"), time.UTC)
	r.fail("time", err)
	name := strings.ToLower(r.cell("node"))
	if name == "" {
		r.fail("node", errors.New("it is empty: name the node"))
	}
	n := nodes[name]
	if n == nil {
		n = &sampled{}
		nodes[strings.Clone(name)] = n
	}
	n.group = max(n.group, r.cell("group"))

	var system, own load.Load
	for d := range load.Dimensions {
		r.readLoad(string(d.Resource()), d, &system)
	}
	r.readLoad("service_memory", load.Memory, &own)
	r.readLoad("service_disk", load.Disk, &own)

	s := sample{time: at.UnixMilli(), generation: -1, unsteady: r.denies("in_service") || r.denies("stable")}
	for d := range load.Dimensions {
		s.millionths[d] = -1
		if ratio, known := own.Or(system).Get(d); known {
			s.millionths[d] = int32(math.Round(ratio * snapshot.Whole))
		}
	}
	requests, hasRequests := r.number("requests", r.cell("requests"))
	writes, hasWrites := r.number("writes", r.cell("writes"))
	s.requests, s.writes, s.hasRates = float32(requests), float32(writes), hasRequests || hasWrites
	if generation, known := r.number("generation", r.cell("generation")); known {
		s.generation = int64(generation)
	}
	n.samples = append(n.samples, s)
	return s.time
}

func (r *sampleReader) fail(column string, err error) {
	if r.err == nil && err != nil {
		r.err = fmt.Errorf("%s: %w", column, err)
	}
}

func (r *sampleReader) cell(column string) string {
	i, ok := r.columns[column]
	if !ok {
		i = r.Column(column)
		r.columns[column] = i
	}
	if i < 0 {
		return ""
	}
	return r.row.Cells[i]
}

var spellingsOfUnknown = []string{"", "-", "na", "n/a", "#n/a", "nan", "null", "none"}

func (r *sampleReader) number(column, text string) (v float64, known bool) {
	if slices.Contains(spellingsOfUnknown, strings.ToLower(text)) {
		return 0, false
	}
	v, err := r.Float(text)
	if err == nil && (v < 0 || v > 1e15) {
		err = fmt.Errorf("%g is out of range: leave the cell empty if the value is unknown", v)
	}
	r.fail(column, err)
	return v, err == nil
}

func (r *sampleReader) readLoad(column string, d load.Dimension, into *load.Load) {
	text, percent := strings.CutSuffix(r.cell(column), "%")
	ratio, known := r.number(column, strings.TrimSpace(text))
	if percent {
		ratio /= 100
	}
	if ratio > highestLoad {
		r.fail(column, fmt.Errorf("%s is more than a full node: write loads as ratios such as 0.85, or as 85%%", r.cell(column)))
	} else if known {
		into.Set(d, ratio)
		r.anyLoad = true
	}
}

func (r *sampleReader) denies(column string) bool {
	switch text := r.cell(column); strings.ToLower(text) {
	case "0", "0.0", "false", "no":
		return true
	case "", "1", "1.0", "true", "yes":
	default:
		r.fail(column, fmt.Errorf("%.40q is neither true nor false: write 1 or 0", text))
	}
	return false
}
