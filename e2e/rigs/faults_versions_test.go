//go:build e2e

package rigs_test

import (
	"encoding/binary"
	"encoding/json"
	"slices"
	"testing"
	"time"

	"github.com/fxamacker/cbor/v2"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fleetload/fleetload/agent/spool"
	"github.com/fleetload/fleetload/aggregator/api"
	"github.com/fleetload/fleetload/aggregator/refusal"
	"github.com/fleetload/fleetload/e2e/harness"
	"github.com/fleetload/fleetload/shared/frame"
	"github.com/fleetload/fleetload/shared/receipt"
	"github.com/fleetload/fleetload/shared/snapshot"
)

// A later release may add any of these.
const (
	laterKind   frame.Kind   = 200
	laterColumn frame.Column = 63
	laterKey                 = 99
)

func asLaterRelease(items []snapshot.Item) []snapshot.Item {
	items = append(items, snapshot.Item{Key: frame.Key{Kind: laterKind, ID: "accelerator"}})
	for i := range items {
		items[i].Set(laterColumn, int64(i))
	}
	return items
}

// asEarlierRelease knows nothing of GPUs or filesystems, and has only the first columns of the host.
func asEarlierRelease(items []snapshot.Item) (kept []snapshot.Item) {
	for _, item := range items {
		limit, known := map[frame.Kind]frame.Column{
			snapshot.Stamp: snapshot.StampSpoolDropped, snapshot.Host: snapshot.HostMemoryTotalBytes, snapshot.Workload: snapshot.WorkloadGPUBusy,
		}[item.Kind]
		fewer := snapshot.Item{Key: item.Key, Facts: item.Facts}
		for column, value := range item.All() {
			if column < limit {
				fewer.Set(column, value)
			}
		}
		if known {
			kept = append(kept, fewer)
		}
	}
	return kept
}

// withLaterKeys adds a key to every CBOR map whose keys are numbers, as those of structs are.
func withLaterKeys(t *testing.T, data []byte) []byte {
	var add func(any)
	add = func(v any) {
		switch v := v.(type) {
		case []any:
			for _, element := range v {
				add(element)
			}
		case map[any]any:
			named := false
			for key, element := range v {
				_, named = key.(string)
				add(element)
			}
			if !named {
				v[uint64(laterKey)] = map[string][]int{"later": {1}}
			}
		}
	}
	var value any
	require.NoError(t, cbor.Unmarshal(data, &value))
	add(value)
	data, err := cbor.Marshal(value)
	require.NoError(t, err)
	return data
}

func withLaterInventory(t *testing.T, msg []byte) []byte {
	const headerBytes = 25
	size, n := binary.Uvarint(msg[headerBytes:])
	rest := msg[headerBytes+n:]
	inventory := withLaterKeys(t, rest[:size])
	return slices.Concat(msg[:headerBytes], binary.AppendUvarint(nil, uint64(len(inventory))), inventory, rest[size:])
}

func TestFaultsAgentsOfOtherReleases(t *testing.T) {
	t.Parallel()
	const later, earlier, upgraded, unreadable, count = 0, 1, 2, 3, 60
	s := newFaultSite(t, harness.Serve(t))
	fleet := s.simulate(s.Admin.NATS, busyNodes, 4, time.Time{})
	start := time.Now().Add(-count * busyNodes.Interval)
	for step := range count {
		for i, n := range fleet.nodes {
			taken := n.Next(start.Add(time.Duration(step) * busyNodes.Interval))
			items := make([]snapshot.Item, len(taken.Parts))
			for part := range items {
				items[part] = taken.Item(part)
			}
			if i == earlier || i == upgraded && step < count/2 {
				items = asEarlierRelease(items)
			} else {
				items = asLaterRelease(items)
			}
			taken = snapshot.New(taken.Header, taken.Agent, items)
			msg, err := taken.Encode()
			require.NoError(t, err)
			if i == later {
				msg = withLaterInventory(t, msg)
			}
			if i == unreadable {
				msg[0]++ // The format's version.
			} else {
				s.addSnapshot(n.Name, taken)
			}
			fleet.send(i, spool.Entry{Header: taken.Header, Message: msg})
		}
	}

	node := s.AwaitNode(fleet.nodes[earlier].Name, "is measured", func(n api.Node) bool { return n.Capacity["cpu"] > 0 })
	load, err := json.Marshal(node.Load)
	require.NoError(t, err)
	assert.Contains(t, string(load), `"memory":null`, "what an earlier release did not read is unknown")
	harness.Await(t, "a format that cannot be read is refused, with the remedy", func() bool {
		return mentions("upgrade the aggregator")(harness.Call(s.Aggregator, api.GetStatus, api.None{}).Refused[refusal.Malformed].LastError)
	})
	s.audit()
}

func TestFaultsReceiptsAndRecordsOfOtherReleases(t *testing.T) {
	t.Parallel()
	answer := receipt.Receipt{Nonce: 1, Arrived: 2, Answered: 3, Runs: map[uint64]receipt.Progress{}}
	read, err := receipt.Decode(withLaterKeys(t, receipt.Encode(answer)))
	require.NoError(t, err)
	assert.Equal(t, answer, read)
	question := receipt.Inquiry{Run: 1, Nonce: 2, About: []uint64{1}}
	asked, err := receipt.DecodeInquiry(withLaterKeys(t, receipt.Encode(question)))
	require.NoError(t, err)
	assert.Equal(t, question, asked)

	s := newFaultSite(t, harness.Serve(t))
	conn, err := s.Token("source").Connect("source")
	require.NoError(t, err)
	defer conn.Close()
	runs := endedRuns(s.rng, "source", 1)
	s.addRuns(runs)
	data, err := json.Marshal(runs[0])
	require.NoError(t, err)
	for text, reply := range map[string]string{
		`{"later": {"a": [1]}, ` + string(data[1:]): `"seq"`,
		`{"kind": "later"}`:                         "is not allocation, queue, node or poll",
	} {
		got, err := conn.Request("fleetload.v1.allocation.source", []byte(text), harness.Patience)
		require.NoError(t, err)
		assert.Contains(t, string(got.Data), reply)
	}
	s.audit()
}
