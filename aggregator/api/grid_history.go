package api

import (
	"context"
	"math"
	"runtime"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/fleetload/fleetload/aggregator/fleet"
	"github.com/fleetload/fleetload/aggregator/history"
	"github.com/fleetload/fleetload/shared/frame"
	"github.com/fleetload/fleetload/shared/snapshot"
)

// GridHistoryInput asks how busy the GPUs of some nodes were, by default in the last six hours.
type GridHistoryInput struct {
	Nodes []string `json:"nodes"` // At most 100. One that has no agent is left out.
	Period
}

// GridHistory is a few dozen steps of each GPU's utilization.
type GridHistory struct {
	From        time.Time    `json:"from"`
	StepSeconds float64      `json:"step_seconds"`
	GPUs        []GPUHistory `json:"gpus"`
}

// GPUHistory has a GPU's mean utilization in each step, or null where it was not observed.
type GPUHistory struct {
	Node        string     `json:"node"`
	UUID        string     `json:"uuid"`
	Utilization []*float64 `json:"utilization"`
}

const gridSteps = 36

func (s *Service) gridHistory(ctx context.Context, in GridHistoryInput) (GridHistory, error) {
	if len(in.Nodes) > maxGridNodes {
		return GridHistory{}, invalid("that is %d nodes: ask for %d or fewer at a time", len(in.Nodes), maxGridNodes)
	}
	span, err := in.orSince("6h").span(s.Now())
	if err != nil {
		return GridHistory{}, err
	}
	grid := coarseGrid(span, s.History.Resolution(span.From))
	out := GridHistory{From: utc(grid.From), StepSeconds: seconds(grid.Step), GPUs: []GPUHistory{}}
	for _, n := range s.Fleet.Nodes(s.Now(), func(n *fleet.Node) bool { return slices.Contains(in.Nodes, n.Name) }) {
		for i := range n.Latest.OfKind(snapshot.GPU) {
			out.GPUs = append(out.GPUs, GPUHistory{Node: n.Name, UUID: n.Latest.Parts[i].ID})
		}
	}
	var readers errgroup.Group
	readers.SetLimit(max(runtime.GOMAXPROCS(0)/2, 1)) // The rest are left for ingest.
	for i := 0; i < len(out.GPUs) && ctx.Err() == nil; i++ {
		readers.Go(func() error { return out.GPUs[i].read(s.History, grid) })
	}
	if err := readers.Wait(); err != nil {
		return GridHistory{}, err
	}
	return out, ctx.Err()
}

// coarseGrid covers a span with about gridSteps steps of whole minutes or hours, which roll-ups can answer.
func coarseGrid(span history.Span, resolution int64) history.Grid {
	step, unit := (span.To-span.From)/gridSteps, time.Minute.Milliseconds()
	if hour := time.Hour.Milliseconds(); step > hour/2 || resolution >= hour {
		unit = hour
	}
	step = roundUp(max(step, 1), unit)
	to := roundUp(span.To, step)
	return history.Span{From: max(to-roundUp(span.To-span.From, step), 0), To: to}.Grid(step)
}

func (g *GPUHistory) read(h *history.History, grid history.Grid) error {
	buckets, err := h.Steps(g.Node, frame.Key{Kind: snapshot.GPU, ID: g.UUID}, grid)
	g.Utilization = make([]*float64, len(buckets))
	for i, b := range buckets {
		if busy := b.Figures[0]; busy.Observed > 0 {
			g.Utilization[i] = new(math.Round(busy.Mean*1000) / 1000)
		}
	}
	return err
}
