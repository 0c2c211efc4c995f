package history_test

import (
	"context"
	"testing"
	"time"

	"github.com/rs/zerolog"
	"github.com/stretchr/testify/require"

	"github.com/fleetload/fleetload/aggregator/block"
	"github.com/fleetload/fleetload/aggregator/history"
	"github.com/fleetload/fleetload/aggregator/store"
	"github.com/fleetload/fleetload/shared/frame"
	"github.com/fleetload/fleetload/shared/snapshot"
)

const (
	second int64 = 1000
	minute       = 60 * second
	hour         = 60 * minute
	day          = 24 * hour
	// The tests' history starts at a midnight.
	epoch = 20_000 * day
)

// fixture is a History on a real store, with a clock that the test sets.
type fixture struct {
	*history.History
	t         *testing.T
	store     *store.Store
	dir       string
	retention history.Retention
	now       int64
	minFree   int64
}

func newFixture(t *testing.T, retention history.Retention) *fixture {
	t.Helper()
	f := &fixture{t: t, dir: t.TempDir(), retention: retention, now: epoch}
	f.reopen()
	t.Cleanup(func() { require.NoError(t, f.store.Close()) })
	return f
}

// reopen loses whatever was not flushed.
func (f *fixture) reopen() {
	if f.store != nil {
		require.NoError(f.t, f.store.Close())
	}
	var err error
	f.store, err = store.Open(f.dir, f.minFree, zerolog.Nop())
	require.NoError(f.t, err)
	f.History, err = history.Open(f.store, f.retention, func() time.Time { return time.UnixMilli(f.now) })
	require.NoError(f.t, err)
}

func (*fixture) Stage(*store.Reader, *store.Batch, string) error { return nil }
func (*fixture) Stored(string)                                   {}

func (f *fixture) add(node string, rows ...block.Row) {
	for _, row := range rows {
		if f.Append(node, row) {
			require.NoError(f.t, f.Flush([]string{node}, f))
		}
	}
}

// runUntil lets time pass, while the node "other" reports once an hour.
func (f *fixture) runUntil(end int64) {
	for f.now < end {
		f.now += hour
		f.add("other", gpuRow(f.now-epoch, minute, 50))
	}
	f.flush()
}

func (f *fixture) flush() { require.NoError(f.t, f.Flush(f.Nodes(), f)) }

func (f *fixture) merge() {
	f.flush()
	require.NoError(f.t, f.Merge(context.Background()))
}

func (f *fixture) steps(node string, part frame.Key, from, to, step int64) []history.Bucket {
	buckets, err := f.Steps(node, part, history.Span{From: epoch + from, To: epoch + to}.Grid(step))
	require.NoError(f.t, err)
	return buckets
}

func (f *fixture) snapshots(node string, part frame.Key) (buckets []history.Bucket) {
	require.NoError(f.t, f.Snapshots(node, part, history.Span{To: 2 * epoch}, func(b history.Bucket) error {
		buckets = append(buckets, b)
		return nil
	}))
	return buckets
}

// keys counts the keys in a table that have a prefix.
func (f *fixture) keys(table store.Table, prefix ...byte) (n int) {
	r := f.store.Read()
	defer r.Close()
	require.NoError(f.t, r.Scan(table.Key(string(prefix)), nil, func(_, _ []byte) error { n++; return nil }))
	return n
}

func rowOf(s *snapshot.Snapshot) block.Row {
	return block.Row{ID: block.ID{Time: s.Time, Run: s.Run, Seq: s.Seq}, Frame: s.Frame}
}

// gpuRow is a snapshot that speaks for the span before a time, with GPUs that are so many percent busy.
func gpuRow(at, span int64, percents ...int64) block.Row {
	items := []snapshot.Item{{Key: frame.Key{Kind: snapshot.Stamp}}}
	items[0].Set(snapshot.StampSpanMillis, span)
	for i, percent := range percents {
		gpu := snapshot.Item{Key: gpuKey(i)}
		gpu.Set(snapshot.GPUBusy, percent*snapshot.Whole/100)
		items = append(items, gpu)
	}
	return rowOf(snapshot.New(snapshot.Header{Run: 1, Seq: uint64(at), Time: epoch + at}, snapshot.Agent{}, items))
}

func gpuKey(i int) frame.Key { return frame.Key{Kind: snapshot.GPU, ID: string(rune('a' + i))} }
