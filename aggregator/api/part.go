package api

import (
	"context"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/fleetload/fleetload/aggregator/fleet"
	"github.com/fleetload/fleetload/aggregator/history"
	"github.com/fleetload/fleetload/aggregator/ledger"
	"github.com/fleetload/fleetload/shared/frame"
	"github.com/fleetload/fleetload/shared/snapshot"
)

// Part names one part of a node. At most one field is set.
type Part struct {
	Host       bool   `json:"host,omitempty"`       // Its swap, traffic and pressure.
	GPU        string `json:"gpu,omitempty"`        // An index, or the UUID of a GPU or MIG instance.
	Filesystem string `json:"filesystem,omitempty"` // A mount point.
	Workload   string `json:"workload,omitempty"`   // KIND/ID, an id, or the start of a container's id.
}

func (s *Service) resolve(ctx context.Context, node string, p Part, span history.Span) (frame.Key, error) {
	switch p {
	case Part{Host: true}:
		return frame.Key{Kind: snapshot.Host}, nil
	case Part{Filesystem: p.Filesystem}:
		return frame.Key{Kind: snapshot.Filesystem, ID: path.Clean(p.Filesystem)}, nil
	case Part{GPU: p.GPU}:
		return s.resolveGPU(ctx, node, p.GPU)
	case Part{Workload: p.Workload}:
		return s.resolveWorkload(node, p.Workload, span)
	default:
		return frame.Key{}, invalid("give only one of host, gpu, filesystem and workload")
	}
}

func (s *Service) resolveGPU(ctx context.Context, node, name string) (frame.Key, error) {
	number, err := strconv.ParseInt(name, 10, 64)
	if strings.HasPrefix(name, "MIG-") {
		return frame.Key{Kind: snapshot.MIGInstance, ID: name}, nil
	} else if err != nil {
		return frame.Key{Kind: snapshot.GPU, ID: name}, nil //nolint:nilerr // Then it is a UUID.
	}
	gpus, err := s.gpus(ctx, Filter{Node: node})
	if err != nil {
		return frame.Key{}, err
	}
	i := slices.IndexFunc(gpus, func(g GPU) bool { return index(g.GPUReport) == number })
	if i < 0 {
		return frame.Key{}, notFound("%s has no GPU %d: `fleetload gpus %s` lists them", node, number, node)
	}
	return frame.Key{Kind: snapshot.GPU, ID: gpus[i].UUID}, nil
}

// ShortID is how much of a container's id Docker shows.
const ShortID = 12

func (s *Service) resolveWorkload(node, name string, span history.Span) (frame.Key, error) {
	workloads, err := s.Fleet.Workloads(&ledger.Span{From: span.From, To: span.To}, func(g fleet.Glimpse) bool { return g.Node == node })
	if err != nil {
		return frame.Key{}, err
	}
	var matches []string
	for _, a := range workloads {
		if isCalled(a, name) {
			matches = append(matches, a.Workload)
		}
	}
	slices.Sort(matches)
	switch matches = slices.Compact(matches); len(matches) {
	case 0:
		return frame.Key{}, notFound("%s had no workload %q in that period: `fleetload jobs --node %s` with the same period lists them", node, name, node)
	case 1:
		return frame.Key{Kind: snapshot.Workload, ID: matches[0]}, nil
	default:
		return frame.Key{}, invalid("%q could be %s: give one of those", name, strings.Join(matches, " or "))
	}
}

// checkExists tells a mistyped part from one that merely has no history in a period.
func (s *Service) checkExists(node string, part frame.Key) error {
	nodes, err := s.hosts(Filter{Node: node})
	if err != nil {
		return err
	}
	var ids []string
	for _, item := range nodes[0].Agent.Latest.Items(part.Kind) {
		ids = append(ids, item.ID)
	}
	if !slices.Contains(ids, part.ID) {
		return notFound("%s has no %s %q, now or in that period; it has %q", node, kindNames[part.Kind], part.ID, ids)
	}
	return nil
}
