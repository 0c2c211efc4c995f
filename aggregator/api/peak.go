package api

import (
	"context"
	"time"

	"github.com/fleetload/fleetload/aggregator/history"
	"github.com/fleetload/fleetload/aggregator/load"
)

// Peak is the load model's peak of a set of nodes: for each dimension, the
// mean over the nodes of each one's highest one-minute mean.
type Peak struct {
	From          time.Time `json:"from"`
	To            time.Time `json:"to"`
	Nodes         int       `json:"nodes"`
	NodesMeasured int       `json:"nodes_measured"`
	Peak          load.Load `json:"peak"`
}

func (s *Service) peak(ctx context.Context, in NodesInput) (Peak, error) {
	names, err := s.names(in.Filter)
	if err != nil {
		return Peak{}, err
	}
	span, peaks, err := s.peaks(ctx, names, in.orSince("24h"))
	out := Peak{From: utc(span.From), To: utc(span.To), Nodes: len(names)}
	var mean load.Mean
	for _, peak := range peaks {
		if mean.Add(peak); peak != (load.Load{}) {
			out.NodesMeasured++
		}
	}
	out.Peak = mean.Load()
	return out, err
}

func (s *Service) peaks(ctx context.Context, names []string, p Period) (history.Span, []load.Load, error) {
	span, err := p.span(s.Now())
	if err != nil {
		return span, nil, err
	}
	// A peak is of whole minutes, or of whole hours where minutes have expired.
	unit := time.Minute.Milliseconds()
	if p.Since != "" {
		unit = max(unit, s.History.Resolution(span.From))
	}
	span = history.Span{From: span.From - span.From%unit, To: roundUp(span.To, time.Minute.Milliseconds())}
	read := span
	if p.To == "" {
		read.To = roundUp(span.To, time.Hour.Milliseconds()) // Nothing lies ahead, and whole hours are cheapest.
	}
	peaks, err := s.History.Peaks(ctx, names, read)
	return span, peaks, err
}

func roundUp(v, unit int64) int64 { return (v + unit - 1) / unit * unit }
