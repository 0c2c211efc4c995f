package api

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/fleetload/fleetload/aggregator/history"
	"github.com/fleetload/fleetload/aggregator/load"
	"github.com/fleetload/fleetload/shared/frame"
	"github.com/fleetload/fleetload/shared/program"
)

// HistoryInput asks for the history of a node or one part of it, of the nodes
// with some labels, or, with neither, of the fleet.
type HistoryInput struct {
	Filter
	Part
	Period
	Step string `json:"step,omitempty"` // A duration, or raw. By default it suits the period.
}

// Point is one step of history, or one snapshot. A node, pool or fleet has a
// load; a part has use. In a gap, all is null.
type Point struct {
	Time time.Time  `json:"time"` // When the step starts.
	Load *load.Load `json:"load,omitempty"`
	Use  Measures   `json:"use,omitempty"`

	// For steps of one node.
	Peak     Measures `json:"peak,omitempty"` // The highest one-minute mean.
	Highest  Measures `json:"max,omitempty"`  // The highest snapshot.
	Coverage *float64 `json:"coverage,omitempty"`

	// For a pool or the fleet: how many nodes were observed, on average.
	NodesObserved *float64 `json:"nodes_observed,omitempty"`
}

// Measures holds a value, or nil, for each measure by name.
type Measures map[string]*float64

const maxSteps, maxSnapshots = 100_000, 500_000

func (s *Service) history(ctx context.Context, in HistoryInput) ([]Point, error) {
	in.Period = in.orSince("1h")
	span, err := in.span(s.Now())
	if err != nil {
		return nil, err
	}
	raw := strings.EqualFold(in.Step, "raw")
	if in.Node == "" && (raw || in.Part != Part{}) {
		return nil, invalid("name a node: raw snapshots and parts belong to one")
	}
	var nodes []string
	if in.Filter.given() {
		if nodes, err = s.names(in.Filter); err != nil {
			return nil, err
		}
	}
	part := history.NodeLoad
	if in.Part != (Part{}) {
		if part, err = s.resolve(ctx, nodes[0], in.Part, span); err != nil {
			return nil, err
		}
	}
	var points []Point
	if raw {
		if in.To == "" {
			span.To += time.Minute.Milliseconds() // A node's clock may be a little ahead.
		}
		points, err = s.snapshots(nodes[0], part, span)
	} else {
		points, err = s.means(ctx, in, nodes, part, span)
	}
	if err == nil && len(points) == 0 && (in.GPU != "" || in.Filesystem != "") {
		err = s.checkExists(nodes[0], part)
	}
	return points, err
}

func (s *Service) means(ctx context.Context, in HistoryInput, nodes []string, part frame.Key, span history.Span) ([]Point, error) {
	grid, err := s.grid(in, span)
	if err != nil {
		return nil, err
	}
	var buckets []history.Bucket
	switch {
	case in.Node != "":
		buckets, err = s.History.Steps(nodes[0], part, grid)
	case nodes != nil:
		buckets, err = s.History.PoolSteps(ctx, nodes, grid)
	default:
		buckets, err = s.History.FleetSteps(ctx, grid)
	}
	if err != nil {
		return nil, err
	}
	return s.steps(buckets, part, in.Node == ""), nil
}

var usualSteps = []time.Duration{time.Minute, 5 * time.Minute, 15 * time.Minute, time.Hour, 6 * time.Hour, 24 * time.Hour}

// grid chooses the step, and moves the ends of the span that the caller left
// open to where roll-ups can answer.
func (s *Service) grid(in HistoryInput, span history.Span) (history.Grid, error) {
	g := span.Grid(0)
	if in.Step == "" {
		for _, usual := range usualSteps {
			if g.Step = usual.Milliseconds(); (span.To-span.From)/g.Step <= 300 && g.Step >= s.History.Resolution(span.From) {
				break
			}
		}
		g.Origin -= g.From % min(g.Step, time.Hour.Milliseconds())
	} else {
		d, err := program.ParseDuration(in.Step)
		if g.Step = d.Milliseconds(); err != nil || d < time.Second {
			return g, invalid("step: %q is not raw or a duration of a second or more, such as 5m", in.Step)
		}
	}
	if in.Since != "" {
		g.From -= g.From % g.Step
		g.Origin = g.From
	}
	if in.To == "" {
		g.To = g.Origin + roundUp(g.To-g.Origin, g.Step)
	}
	if (g.To-g.From)/g.Step > maxSteps {
		return g, tooManyPoints(maxSteps)
	}
	return g, nil
}

func tooManyPoints(limit int) error {
	return invalid("that is more than %d points: choose a shorter period or a longer step", limit)
}

func (s *Service) snapshots(node string, part frame.Key, span history.Span) ([]Point, error) {
	points, measures := []Point{}, history.Measures(part)
	err := s.History.Snapshots(node, part, span, func(b history.Bucket) error {
		if len(points) == maxSnapshots {
			return tooManyPoints(maxSnapshots)
		}
		points = append(points, meanPoint(b, part, measures))
		return nil
	})
	return points, err
}

// steps starts at the first step with data, and ends at the present.
func (s *Service) steps(buckets []history.Bucket, part frame.Key, group bool) []Point {
	points, measures, now := []Point{}, history.Measures(part), s.Now().UnixMilli()
	for _, b := range buckets {
		observed := b.Figures
		if group {
			observed = observed[:load.GPU] // The rest count devices.
		}
		longest := slices.MaxFunc(observed, func(a, b history.Figures) int { return cmp.Compare(a.Observed, b.Observed) }).Observed
		if b.From >= now || len(points) == 0 && longest == 0 {
			continue
		}
		p, coverage := meanPoint(b, part, measures), float64(longest)/float64(min(b.To, now)-b.From)
		if group {
			p.NodesObserved = &coverage
		} else {
			p.Coverage = new(min(coverage, 1))
			p.Peak = pick(b, measures, func(f history.Figures) (float64, bool) { return f.Peak, f.HasPeak })
			p.Highest = pick(b, measures, func(f history.Figures) (float64, bool) { return f.Highest, true })
		}
		points = append(points, p)
	}
	return points
}

func meanPoint(b history.Bucket, part frame.Key, measures []history.Measure) Point {
	p := Point{Time: utc(b.From)}
	if part != history.NodeLoad {
		p.Use = pick(b, measures, func(f history.Figures) (float64, bool) { return f.Mean, true })
		return p
	}
	p.Load = new(load.Load)
	for d := range load.Dimensions {
		if f := b.Figures[d]; f.Observed > 0 {
			p.Load.Set(d, f.Mean)
		}
	}
	return p
}

func pick(b history.Bucket, measures []history.Measure, figure func(history.Figures) (float64, bool)) Measures {
	picked := make(Measures, len(measures))
	for m, measure := range measures {
		picked[measure.Name] = nil
		if v, ok := figure(b.Figures[m]); ok && b.Figures[m].Observed > 0 {
			picked[measure.Name] = &v
		}
	}
	return picked
}
