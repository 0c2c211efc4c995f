package kernfile_test

import (
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fleetload/fleetload/agent/host/kernfile"
	"github.com/fleetload/fleetload/agent/host/treetest"
)

const none = -1

func orNone(n int64, ok bool) int64 {
	if !ok {
		return none
	}
	return n
}

func TestInt(t *testing.T) {
	for text, want := range map[string]int64{
		"0": 0, " 42\n": 42, "9223372036854775807": 1<<63 - 1,
		"": none, "-1": none, "max": none, "1 2": none, "9223372036854775808": none,
	} {
		assert.Equal(t, want, orNone(kernfile.Int([]byte(text))), "%q", text)
	}
}

func TestField(t *testing.T) {
	data := []byte("oom_kill_disable 1\nunder_oom 7\noom_kill 2\nsize    4    8192\nsome avg10=0.00 total=17\nbad x")
	for key, want := range map[string]int64{"oom_kill": 2, "size": 8192, "some": 17, "oom": none, "bad": none} {
		assert.Equal(t, want, orNone(kernfile.Field(data, key)), key)
	}
}

func TestCountCPUs(t *testing.T) {
	for list, want := range map[string]int64{"0\n": 1, "0-3,8,10-11\n": 7, "\n": none, "3-1": none, "0-": none} {
		assert.Equal(t, want, orNone(kernfile.CountCPUs([]byte(list))), "%q", list)
	}
}

func TestReadFile(t *testing.T) {
	long := strings.Repeat("x", 10_000)
	dir := treetest.Write(t, t.TempDir(), treetest.Files{"long": long})
	var buf kernfile.Buffer
	assert.Equal(t, long, string(buf.ReadFile(filepath.Join(dir, "long"))))
	assert.Nil(t, buf.ReadFile(filepath.Join(dir, "missing")))
}

func FuzzParsers(f *testing.F) {
	f.Add([]byte("rss 1\ntotal_rss 2\n"), "rss")
	f.Add([]byte("0-3,8"), "")
	f.Add([]byte("18446744073709551615"), "1")
	f.Fuzz(func(t *testing.T, data []byte, key string) {
		want, err := strconv.ParseUint(strings.TrimSpace(string(data)), 10, 63)
		require.Equal(t, orNone(int64(want), err == nil), orNone(kernfile.Int(data)))

		field, _ := kernfile.Field(data, key)
		require.GreaterOrEqual(t, field, int64(0))

		cpus, ok := kernfile.CountCPUs(data)
		require.Equal(t, ok, cpus > 0)
	})
}
