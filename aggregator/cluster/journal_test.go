package cluster

import (
	"bytes"
	"fmt"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/rs/zerolog"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fleetload/fleetload/aggregator/accounts"
	"github.com/fleetload/fleetload/aggregator/auth"
	"github.com/fleetload/fleetload/aggregator/ingest"
	"github.com/fleetload/fleetload/aggregator/meter"
	"github.com/fleetload/fleetload/aggregator/store"
	"github.com/fleetload/fleetload/aggregator/stream/streamtest"
	"github.com/fleetload/fleetload/shared/record"
	"github.com/fleetload/fleetload/shared/resource"
)

// join returns a member that the test moves step by step. Its store is new, or from a backup.
func join(t *testing.T, conn *nats.Conn, backup []byte) (*Member, error) {
	dir := filepath.Join(t.TempDir(), "data")
	if backup != nil {
		require.NoError(t, store.Restore(bytes.NewReader(backup), dir, zerolog.Nop()))
	}
	db, err := store.Open(dir, 0, zerolog.Nop())
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, db.Close()) })
	cfg := Config{Conn: conn, Replicas: 1, StreamBytes: 64 << 20, Address: dir, Ingest: ingest.Config{Conn: conn, Store: db}}
	cfg.Accounts, err = accounts.Open(db, meter.Open(db, 1000), nil, accounts.Settings{}, time.Now())
	require.NoError(t, err)
	cfg.Tokens, err = auth.OpenTokens(db)
	require.NoError(t, err)
	return Join(t.Context(), cfg)
}

func backUp(t *testing.T, m *Member) []byte {
	var backup bytes.Buffer
	require.NoError(t, m.store().Backup(&backup))
	return backup.Bytes()
}

// seize takes the lease without waiting for it to lapse, as if its holder's clock had stood still.
func seize(t *testing.T, m *Member) {
	c, err := m.readLease(t.Context())
	require.NoError(t, err)
	require.NoError(t, m.lease.write(t.Context(), c, false))
	_, err = m.journal.append(t.Context(), takeover, nil)
	require.NoError(t, err)
	require.True(t, m.Active())
}

func pair(t *testing.T) (active, standby *Member) {
	conn := streamtest.Connect(t)
	active, err := join(t, conn, nil)
	require.NoError(t, err)
	seize(t, active)
	standby, err = join(t, conn, backUp(t, active))
	require.NoError(t, err)
	return active, standby
}

func decide(t *testing.T, m *Member, subject string) error {
	_, err := m.Apply(t.Context(), &accounts.Change{Arrived: time.Now(), Decide: []accounts.Decision{{Kind: "test", Subject: subject}}})
	return err
}

func requireDecisions(t *testing.T, want []string, members ...*Member) {
	for _, m := range members {
		require.NoError(t, m.journal.sync(t.Context()))
		var got []string
		for subject := range m.Accounts.Decisions("test") {
			got = append(got, subject)
		}
		require.ElementsMatch(t, want, got)
	}
}

func TestAHolderThatDoesNotKnowItWasDeposedCannotWrite(t *testing.T) {
	a, b := pair(t)
	require.ErrorIs(t, decide(t, b, "by a standby"), ErrUnavailable)
	require.NoError(t, decide(t, a, "before"))
	seize(t, b)
	require.True(t, a.Active())
	require.ErrorIs(t, decide(t, a, "late"), ErrUnavailable)
	assert.False(t, a.Active())
	require.NoError(t, decide(t, b, "after"))
	requireDecisions(t, []string{"before", "after"}, a, b)
}

func TestAnEntryWhoseAcknowledgementWasLostIsWrittenOnce(t *testing.T) {
	a, _ := pair(t)
	j := a.journal
	e := entry{id: 7, after: j.last, kind: takeover}
	seq, err := j.publish(t.Context(), e)
	require.NoError(t, err)
	j.awaited, j.outcome = e.id, nil
	require.NoError(t, j.deliver(t.Context(), e))
	last, err := j.tail.Last(t.Context())
	require.NoError(t, err)
	assert.Equal(t, seq, last)
}

func TestAnEntryThatWasCutOffAndStrayMessagesChangeNothing(t *testing.T) {
	a, b := pair(t)
	cutOff := entry{id: 7, after: a.journal.last, kind: ledgerChange, body: "more than one piece"}.pieces(10)
	for _, msg := range [][]byte{nil, []byte("stray"), cutOff[0]} {
		_, err := a.js.Publish(t.Context(), journalSubject, msg)
		require.NoError(t, err)
	}
	require.NoError(t, decide(t, a, "next"))
	requireDecisions(t, []string{"next"}, a, b)
}

func TestAChangePastALimitIsRefusedByAllAndStopsNone(t *testing.T) {
	a, b := pair(t)
	change := accounts.Change{Arrived: time.Now()}
	for i := range accounts.MaxCustomResources + 1 {
		change.Records.Allocations = append(change.Records.Allocations,
			record.Allocation{ID: fmt.Sprint(i), Resources: resource.Vector{resource.Name(fmt.Sprint("r", i)): 1}})
	}
	_, err := a.Apply(t.Context(), &change)
	require.ErrorIs(t, err, accounts.ErrLimit)
	require.NoError(t, decide(t, a, "next"))
	requireDecisions(t, []string{"next"}, a, b)
	assert.Empty(t, b.Accounts.Open())
}

func TestAChangeThatNoTransactionHoldsStopsNone(t *testing.T) {
	a, b := pair(t)
	run := record.Allocation{ID: "resized every week", Started: time.Now().AddDate(-1, 0, 0)}
	for i := range 2000 {
		run.Nodes = append(run.Nodes, fmt.Sprintf("n%0200d", i))
	}
	change := accounts.Change{Arrived: time.Now()}
	for week := range 30 {
		run.Updated, run.Resources = run.Started.AddDate(0, 0, 7*week), resource.Vector{resource.GPU: int64(week+1) * 2000 * resource.Milli}
		change.Records.Allocations = append(change.Records.Allocations, run)
	}
	change.Records.Allocations[29].Ended = run.Updated
	require.NoError(t, change.Records.Normalize())
	_, err := a.Apply(t.Context(), &change)
	require.Error(t, err)
	require.NoError(t, decide(t, a, "next"))
	requireDecisions(t, []string{"next"}, a, b)
}

func TestAFolderFromBeforeTheJournalCannotFollowIt(t *testing.T) {
	conn := streamtest.Connect(t)
	a, err := join(t, conn, nil)
	require.NoError(t, err)
	early := backUp(t, a)
	seize(t, a)
	_, err = join(t, conn, early)
	require.ErrorIs(t, err, ErrTooFarBehind)
}

func TestAStandbyStopsAtWhatItCannotFollow(t *testing.T) {
	a, b := pair(t)
	require.NoError(t, a.resume(t.Context(), assert.AnError))
	assert.False(t, a.Active())
	seize(t, a)
	require.ErrorIs(t, b.journal.sync(t.Context()), ErrTooFarBehind, "the active one has read past a break")

	a, b = pair(t)
	require.NoError(t, Leave(b.store()))
	require.NoError(t, decide(t, a, "next"))
	_, err := join(t, a.Conn, backUp(t, b))
	require.ErrorIs(t, err, ErrTooFarBehind, "it has been served on its own")

	_, err = a.journal.publish(t.Context(), entry{id: 7, after: a.journal.last, kind: 99})
	require.NoError(t, err)
	require.ErrorContains(t, b.journal.sync(t.Context()), "upgrade this aggregator")
}

func FuzzAssemble(f *testing.F) {
	f.Add([]byte{firstPiece, 1}, "body", uint8(3))
	f.Fuzz(func(t *testing.T, stray []byte, body string, size uint8) {
		want := entry{id: 1, after: 2, kind: tokenEdit, body: body}
		var got *entry
		partial, _ := assemble(nil, stray)
		for piece := range slices.Values(want.pieces(2 + int(size))) {
			require.Nil(t, got)
			partial, got = assemble(partial, piece)
		}
		require.Equal(t, &want, got)
	})
}
