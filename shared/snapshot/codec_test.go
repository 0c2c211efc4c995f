package snapshot_test

import (
	"encoding/hex"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fleetload/fleetload/shared/frame"
	"github.com/fleetload/fleetload/shared/snapshot"
)

func example(memory int64, more ...snapshot.Item) *snapshot.Snapshot {
	host := snapshot.Item{Key: frame.Key{Kind: snapshot.Host}}
	host.Set(snapshot.HostMemoryTotalBytes, memory)
	host.Set(snapshot.HostCPUs, 0)
	gpu := snapshot.Item{Key: frame.Key{Kind: snapshot.GPU, ID: "GPU-1"}, Facts: snapshot.Facts{State: snapshot.Lost}}
	agent := snapshot.Agent{Interval: 10 * time.Second, Labels: map[string]string{"b": "2", "a": "1"}}
	return snapshot.New(snapshot.Header{Run: 7, Seq: 2, Time: 1000}, agent, append(more, gpu, host))
}

func encode(tb testing.TB, s *snapshot.Snapshot) []byte {
	tb.Helper()
	msg, err := s.Encode()
	require.NoError(tb, err)
	return msg
}

// Spools hold these bytes, so every later release must read them.
const version1 = "01" + "0000000000000007" + "0000000000000002" + "00000000000003e8" + "30" +
	"a201a2011b00000002540be40004a261616131616261320282840160190201a08403654750552d3100a101646c6f7374" + "00ac02"

func TestVersion1(t *testing.T) {
	msg := encode(t, example(300))
	assert.Equal(t, version1, hex.EncodeToString(msg))

	s, err := snapshot.Decode(msg, nil)
	require.NoError(t, err)
	assert.Equal(t, example(300).Frame, s.Frame)
	assert.Equal(t, example(300).Agent, s.Agent)
	assert.Equal(t, snapshot.Lost, s.Items(snapshot.GPU)[0].State)

	host := s.Find(frame.Key{Kind: snapshot.Host})
	_, zeroIsKnown := host.Get(snapshot.HostCPUs)
	_, absentIsKnown := host.Get(snapshot.HostSwapTotalBytes)
	assert.True(t, zeroIsKnown)
	assert.False(t, absentIsKnown)
}

func TestUnchangedInventoryIsShared(t *testing.T) {
	first, err := snapshot.Decode(encode(t, example(1)), nil)
	require.NoError(t, err)
	second, err := snapshot.Decode(encode(t, example(2)), first)
	require.NoError(t, err)
	assert.True(t, second.SharesParts(first.Frame))
	assert.Equal(t, []int64{0, 2}, second.Values)

	mount := snapshot.Item{Key: frame.Key{Kind: snapshot.Filesystem, ID: "/not\xffutf8"}}
	third, err := snapshot.Decode(encode(t, example(2, mount)), second)
	require.NoError(t, err)
	assert.Equal(t, mount.ID, third.Items(snapshot.Filesystem)[0].ID)
}

func TestBadMessagesAreRefused(t *testing.T) {
	good := encode(t, example(300))
	var crowd []snapshot.Item
	for i := range snapshot.MaxParts {
		crowd = append(crowd, snapshot.Item{Key: frame.Key{Kind: snapshot.Workload, ID: strconv.Itoa(i)}})
	}
	long := snapshot.Item{Key: frame.Key{Kind: snapshot.Filesystem, ID: strings.Repeat("x", 513)}}
	popular := snapshot.Item{Facts: snapshot.Facts{Groups: make([]string, 65)}}
	wordy := snapshot.Item{Facts: snapshot.Facts{Name: "n", Labels: map[string]string{"": strings.Repeat("x", 4096)}}}
	unordered, hasty := example(1), example(1)
	unordered.Parts[1].Kind = snapshot.Stamp
	hasty.Interval = 0

	for want, msg := range map[string][]byte{
		"too few":              nil,
		"not a snapshot":       []byte(`{"this is": "JSON, which agents do not send"}`),
		"newer format":         append([]byte{2}, good[1:]...),
		"the limit is 1044480": append(slices.Clip(good), make([]byte, 1<<20)...),
		"follow the last":      append(slices.Clip(good), 0),
		"negative":             encode(t, example(-1)),
		"max number of":        encode(t, example(1, crowd...)),
		"id of 513 bytes":      encode(t, example(1, long)),
		"65 groups":            encode(t, example(1, popular)),
		"4097 bytes of name":   encode(t, example(1, wordy)),
		"out of order":         encode(t, unordered),
		"interval 0s":          encode(t, hasty),
	} {
		_, err := snapshot.Decode(msg, nil)
		require.ErrorContains(t, err, want)
	}
	for n := range good {
		_, err := snapshot.Decode(good[:n], nil)
		require.Error(t, err, "cut to %d bytes", n)
	}
}

func FuzzDecode(f *testing.F) {
	f.Add(encode(f, example(300)))
	f.Fuzz(func(t *testing.T, msg []byte) {
		s, err := snapshot.Decode(msg, nil)
		if err != nil {
			return
		}
		again, err := snapshot.Decode(encode(t, s), nil)
		require.NoError(t, err)
		require.Equal(t, s.Frame, again.Frame)
	})
}
