package stream

import (
	"context"
	"strings"
	"testing"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fleetload/fleetload/aggregator/stream/streamtest"
)

type fixture struct {
	*testing.T
	*Tail
}

// newFixture returns a Tail that has read a and b, and reads past no break.
func newFixture(t *testing.T) fixture {
	js, err := jetstream.New(streamtest.Connect(t))
	require.NoError(t, err)
	f := fixture{t, &Tail{
		JetStream: js, Config: jetstream.StreamConfig{Name: "S", Subjects: []string{"s"}, Storage: jetstream.MemoryStorage},
		Broken: func(_ context.Context, how error) error { return how },
	}}
	require.NoError(t, f.Attach(t.Context()))
	f.publish("a", "b")
	require.Equal(t, []string{"a", "b"}, f.readAll())
	return f
}

func (f fixture) publish(texts ...string) {
	for _, text := range texts {
		_, err := f.JetStream.Publish(f.Context(), "s", []byte(text))
		require.NoError(f, err)
	}
}

func (f fixture) readAll() (texts []string) {
	last, err := f.Last(f.Context())
	for err == nil && f.Read() < last {
		_, err = f.Fetch(func(m Message) error {
			texts = append(texts, string(m.Data))
			return nil
		})
	}
	require.NoError(f, err)
	return texts
}

func TestABreakIsReportedAndMayBeReadPast(t *testing.T) {
	replaceWith := func(texts ...string) func(fixture) {
		return func(f fixture) {
			require.NoError(f, f.JetStream.DeleteStream(f.Context(), "S"))
			_, err := f.JetStream.CreateStream(f.Context(), f.Config)
			require.NoError(f, err)
			f.publish(texts...)
		}
	}
	for name, c := range map[string]struct {
		damage      func(fixture)
		how, resume string
	}{
		"shorter":               {replaceWith("c"), "was replaced", "c"},
		"the same numbers anew": {replaceWith("c", "d", "e"), "was replaced", "cde"},
		"a message is missing": {func(f fixture) {
			f.publish("c", "d")
			require.NoError(f, f.stream.DeleteMsg(f.Context(), 3))
		}, "dropped 1 messages", "d"},
		"all are gone": {func(f fixture) {
			f.publish("c", "d")
			require.NoError(f, f.stream.Purge(f.Context()))
		}, "dropped 2 messages", ""},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			c.damage(f)
			require.ErrorContains(t, f.Attach(t.Context()), c.how)
			assert.EqualValues(t, 2, f.At.Seq)

			f.Broken = func(context.Context, error) error { return nil }
			require.NoError(t, f.Attach(t.Context()))
			f.publish("z")
			assert.Equal(t, c.resume+"z", strings.Join(f.readAll(), ""))
		})
	}
}

func TestDroppingWhatWasReadIsNoBreak(t *testing.T) {
	f := newFixture(t)
	require.NoError(t, f.stream.Purge(t.Context()))
	f.publish("c")
	require.NoError(t, f.Attach(t.Context()))
	assert.Equal(t, []string{"c"}, f.readAll())
}

func TestNoMessageIsPassedOverWhileAttached(t *testing.T) {
	f := newFixture(t)
	f.publish("c", "d")
	require.NoError(t, f.stream.DeleteMsg(t.Context(), 3))
	_, err := f.Fetch(func(m Message) error {
		t.Errorf("got %s", m.Data)
		return nil
	})
	require.ErrorContains(t, err, "message 4 came instead of 3")
	assert.False(t, f.Attached())
}

func TestAMessageThatFailedComesAgain(t *testing.T) {
	f := newFixture(t)
	f.publish("c", "d")
	_, err := f.Fetch(func(Message) error { return assert.AnError })
	require.ErrorIs(t, err, assert.AnError)
	require.NoError(t, f.Attach(t.Context()))
	assert.Equal(t, []string{"c", "d"}, f.readAll())
}

func TestABacklogComesInBatchesOfBoundedCountAndSize(t *testing.T) {
	f := newFixture(t)
	for _, c := range []struct{ count, size int }{{2*pullCount + 1, 1}, {40, 1_000_000}} {
		for range c.count {
			f.publish(strings.Repeat("x", c.size))
		}
		var batches, total int
		for more := true; more; batches++ {
			var err error
			more, err = f.Fetch(func(Message) error { total++; return nil })
			require.NoError(t, err)
		}
		assert.Equal(t, c.count, total)
		assert.Greater(t, batches, 1)
	}
}
