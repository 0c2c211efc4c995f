package meter

import (
	"fmt"
	"runtime"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/fleetload/fleetload/aggregator/ledger"
	"github.com/fleetload/fleetload/aggregator/store"
	"github.com/fleetload/fleetload/aggregator/wire"
)

// join joins some pieces of one hour, with a part of the nodes on each processor.
func (m *Meter) join(pieces []ledger.Span, records Records, to Reader) error {
	hour := ledger.Around(pieces[0].From, ledger.HourMillis)
	siteOf, err := records(hour.Widen(ledger.ClaimSlack))
	if err != nil {
		return err
	}
	nodes, err := m.nodeHours(hour.From)
	if err != nil {
		return fmt.Errorf("read use: %w", err)
	}
	shortestIdle := m.ShortestIdle
	if to.Idle == nil {
		shortestIdle = ledger.NoIdle
	}
	var group errgroup.Group
	for part := range slices.Chunk(nodes, len(nodes)/runtime.GOMAXPROCS(0)+1) {
		group.Go(func() error {
			j, b, scratch := ledger.NewJoiner(pieces, shortestIdle), &block{start: hour.From}, &block{start: hour.From}
			for _, n := range part {
				if err := n.decode(b, scratch); err != nil {
					return fmt.Errorf("read the use of %s: %w", n.node, err)
				}
				j.Join(siteOf(n.node, &b.Hour), &b.Hour)
			}
			to.take(j)
			return nil
		})
	}
	return group.Wait()
}

func (to Reader) take(j *ledger.Joiner) {
	to.turn.Lock()
	defer to.turn.Unlock()
	for _, piece := range j.Pieces {
		if to.GPUs != nil {
			to.GPUs(piece.Span, piece.GPUs)
		}
		for account, usage := range piece.Usage {
			if to.Usage != nil {
				to.Usage(piece.Span, &account, usage)
			}
		}
	}
	for i := range j.Idle {
		to.Idle(&j.Idle[i])
	}
}

// nodeHour is a node's block for an hour, encoded, and an addition that may not be in it yet. It has one or both.
type nodeHour struct{ node, stored, addition string }

func (n nodeHour) decode(b, scratch *block) error {
	if n.stored == "" {
		return wire.Decode(n.addition, b, formatBlock)
	}
	err := wire.Decode(n.stored, b, formatBlock)
	if err == nil && n.addition != "" {
		if err = wire.Decode(n.addition, scratch, formatBlock); scratch.stamp != b.stamp {
			b.Merge(&scratch.Hour)
		}
	}
	return err
}

func (m *Meter) nodeHours(start int64) (nodes []nodeHour, err error) {
	r, additions := m.view(start)
	defer r.Close()
	prefix := hourKey(start, "")
	err = r.Scan(prefix, nil, func(key, value []byte) error {
		node := string(key[len(prefix):])
		nodes = append(nodes, nodeHour{node, string(value), additions[node]})
		delete(additions, node)
		return nil
	})
	for node, addition := range additions {
		nodes = append(nodes, nodeHour{node: node, addition: addition})
	}
	return nodes, err
}

// view returns a reader, and the encoded additions to an hour that may not be in it, by node.
func (m *Meter) view(start int64) (*store.Reader, map[string]string) {
	m.mu.RLock()
	defer m.mu.RUnlock()
	additions := map[string]string{}
	var buffer []byte
	for node, blocks := range m.unflushed {
		for _, b := range blocks {
			if b.start == start {
				buffer = wire.Append(buffer[:0], b, formatBlock)
				additions[node] = string(buffer)
			}
		}
	}
	return m.store.Read(), additions
}
