//go:build e2e

package rigs_test

import (
	"bytes"
	"context"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/klauspost/compress/zstd"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/fleetload/fleetload/aggregator/api"
	"github.com/fleetload/fleetload/aggregator/refusal"
	"github.com/fleetload/fleetload/e2e/harness"
	"github.com/fleetload/fleetload/shared/subject"
)

// A refusal may take this much. A program that asks the kernel for more memory dies.
const (
	refusalMemory = 768 << 20
	refusalCPU    = 3 * time.Second
)

// cappedSite is a site whose aggregator is under the cap, and has sound data flowing in.
func cappedSite(t *testing.T) *faultSite {
	t.Setenv("GOMAXPROCS", "2") // The cap counts each thread's stack, so it would depend on the machine.
	s := newFaultSite(t, harness.Serve(t))
	require.NoError(t, unix.Prlimit(s.PID(), unix.RLIMIT_DATA, &unix.Rlimit{Cur: refusalMemory, Max: refusalMemory}, nil))
	s.simulate(s.Admin.NATS, busyNodes, 1, time.Now()).follow()
	return s
}

// quickly checks the processor time that the aggregator spends during f.
func (s *faultSite) quickly(what string, f func()) {
	before := harness.CPU(s.t, s.PID())
	f()
	require.False(s.t, s.Exited(), "%s stopped the aggregator", what)
	assert.Less(s.t, harness.CPU(s.t, s.PID())-before, refusalCPU, what)
}

// filled returns text of about a size: a start, one piece again and again, and an end.
func filled(size int, start, piece, end string) []byte {
	return slices.Concat([]byte(start), bytes.Repeat([]byte(piece), size/len(piece)), []byte(end))
}

// badRecords are JSON of about a size, by what is wrong with each.
func badRecords(size int) map[string]func() []byte {
	const run = `{"id":"1","resources":{},`
	of := func(start, piece, end string) func() []byte {
		return func() []byte { return filled(size, start, piece, end) }
	}
	return map[string]func() []byte{
		"nested arrays":     of("", "[", ""),
		"nested objects":    of(run+`"later":`, `{"a":`, ""),
		"tiny elements":     of("[", "0,", "0]"),
		"empty records":     of("[", "{},", "{}]"),
		"endless nodes":     of(run+`"nodes":[`, `"",`, `""]}`),
		"an endless name":   of(run+`"name":"`, "a", `"}`),
		"an endless number": of(`{"id":"1","resources":{"cpu":`, "9", "}}"),
		"a huge exponent":   func() []byte { return []byte(`{"id":"1","resources":{"cpu":1e999999999}}`) },
		"no end":            of(run+`"name":"`, "a", ""),
		"zeros":             of("", "\x00", ""),
	}
}

func TestFaultsBadRequestsAreRefused(t *testing.T) {
	const underTheLimit = 32<<20 - 1024
	s := cappedSite(t)
	refuse := func(what, method, path string, body []byte) {
		s.quickly(what, func() {
			request, err := http.NewRequestWithContext(t.Context(), method, "http://"+s.Admin.HTTP+"/api/v1/"+path, bytes.NewReader(body))
			require.NoError(t, err)
			request.Header.Set("Authorization", "Bearer "+s.Admin.Secret)
			response, err := http.DefaultClient.Do(request)
			if err != nil {
				require.Regexp(t, "broken pipe|connection reset", err.Error(), what) // It was refused before it was all sent.
				return
			}
			defer response.Body.Close()
			message, _ := io.ReadAll(response.Body)
			assert.Equal(t, 4, response.StatusCode/100, "%s: %.200s", what, message)
			assert.Less(t, len(message), 2000, "%s: the message", what)
		})
	}
	for what, body := range badRecords(underTheLimit) {
		refuse(what, http.MethodPost, "records", body())
	}
	refuse("past the limit", http.MethodPost, "records", filled(2*underTheLimit, "[", " ", "]"))
	refuse("a nested order", http.MethodPost, "token/create", filled(60_000, `{"role":`, "[", ""))
	refuse("an endless query", http.MethodGet, string(filled(1<<20, "nodes?", "select=a&", "")), nil)
	refuse("a huge index", http.MethodGet, "nodes?select.2000000000=a", nil)
	refuse("endless steps of history", http.MethodGet, "history?from=1971-01-01&step=1s", nil)
	refuse("endless steps of usage", http.MethodGet, "usage?from=1971-01-01&step=1s", nil)
	for _, size := range []int{5 << 20, 23 << 20} {
		part, err := json.Marshal(api.ImportInput{ID: "1", Parts: 1, Records: append(binary.AppendUvarint(nil, uint64(size)), make([]byte, size)...)})
		require.NoError(t, err)
		refuse("an import of empty records", http.MethodPost, "import/part", part)
	}
	s.audit()
}

func TestFaultsBadMessagesAreRefused(t *testing.T) {
	const underTheLimit = 1<<20 - 8<<10
	s := cappedSite(t)
	conn, err := s.Admin.Connect("sender")
	require.NoError(t, err)
	defer conn.Close()
	for what, body := range badRecords(underTheLimit) {
		s.quickly(what, func() {
			reply, err := conn.Request("fleetload.v1.allocation.script", body(), harness.Patience)
			require.NoError(t, err, what)
			assert.Contains(t, string(reply.Data), `"code":400`, what)
		})
	}

	refused := func() int {
		return int(harness.Call(s.Aggregator, api.GetStatus, api.None{}).Refused[refusal.Malformed].Count)
	}
	noise := make([]byte, underTheLimit)
	for i := range noise {
		noise[i] = byte(s.rng.Uint32())
	}
	seq := uint64(0)
	for what, cbor := range map[string][]byte{
		"nested arrays":     filled(underTheLimit, "\xa1\x18\x63", "\x81", "\x00"),
		"nested maps":       filled(underTheLimit, "", "\xa1\x18\x63", "\x00"),
		"nested tags":       filled(underTheLimit, "", "\xc6", "\x00"),
		"an endless array":  filled(underTheLimit, "\xa1\x02\x9f", "\x00", "\xff"),
		"an array's length": []byte("\xa1\x02\x9b\x00\x00\x00\x10\x00\x00\x00\x00"),
		"a string's length": []byte("\xa1\x02\x5b\x00\x00\x00\x10\x00\x00\x00\x00"),
		"noise":             noise,
	} {
		seq++
		header := []byte{1}
		for _, field := range []uint64{1, seq, uint64(time.Now().UnixMilli())} {
			header = binary.BigEndian.AppendUint64(header, field)
		}
		s.quickly(what, func() {
			want := refused() + 2
			require.NoError(t, conn.Publish(subject.Snapshot.For("n1"), append(binary.AppendUvarint(header, uint64(len(cbor))), cbor...)))
			require.NoError(t, conn.Publish(subject.Inquiry.For("n1"), cbor))
			harness.Await(t, what+" is refused as a snapshot and as an inquiry", func() bool { return refused() == want })
		})
	}
	s.audit()
}

func TestFaultsBadFilesAreRefused(t *testing.T) {
	s, dir := cappedSite(t), t.TempDir()
	file := filepath.Join(dir, "file")
	write := func(data []byte) { require.NoError(t, os.WriteFile(file, data, 0o600)) }
	refuse := func(what string, cmd *exec.Cmd) {
		what = what + " for " + cmd.Args[1]
		ctx, cancel := context.WithTimeout(t.Context(), harness.Patience)
		defer cancel()
		capped := exec.CommandContext(ctx, "prlimit", append([]string{fmt.Sprint("--data=", refusalMemory), "--cpu=20", "--"}, cmd.Args...)...)
		capped.Env = cmd.Env
		message := harness.Failure(t, capped)
		t.Logf("%s: %.200s", what, message)
		assert.True(t, strings.HasPrefix(message, "fleetload") && len(message) < 2000, "%s: the message is not one short line", what)
		assert.Less(t, capped.ProcessState.UserTime()+capped.ProcessState.SystemTime(), refusalCPU, what)
	}
	serve := func() *exec.Cmd {
		return harness.Command(t, "fleetload", "serve", "--config", file, "--data-dir", dir, "--listen", "127.0.0.1:0", "--http", "127.0.0.1:0")
	}
	restore := func() *exec.Cmd { return harness.Command(t, "fleetload", "restore", file, "--data-dir", t.TempDir()) }

	for what, content := range badRecords(16 << 20) {
		write(content())
		refuse(what, s.Command("import", file))
	}
	for what, content := range map[string]func() []byte{
		"endless columns":   func() []byte { return filled(16<<20, "id", ",a", "\n") },
		"an unclosed quote": func() []byte { return filled(16<<20, "id,cpu\n\"", "a\n", "") },
	} {
		write(content())
		refuse(what, s.Command("import", file))
	}

	laughs := "teams:\n  - &a0 {name: a}\n"
	for i := range 12 {
		laughs += fmt.Sprintf("  - &a%d {<<: [%s]}\n", i+1, strings.Repeat(fmt.Sprintf("*a%d,", i), 9))
	}
	for what, content := range map[string][]byte{
		"nested lists": filled(100_000, "teams: ", "[", ""), "aliases of aliases": []byte(laughs), "endless lists": filled(16<<20, "teams: [", "0,", "0]"),
	} {
		write(content)
		refuse(what, serve())
	}

	var bomb bytes.Buffer
	compressor, err := zstd.NewWriter(&bomb, zstd.WithEncoderLevel(zstd.SpeedFastest))
	require.NoError(t, err)
	_, _ = compressor.Write([]byte("\x82\x41k\x5b\x00\x00\x00\x10\x00\x00\x00\x00")) // A value of 64 GiB.
	zeros := make([]byte, 1<<20)
	for range 1024 {
		_, _ = compressor.Write(zeros)
	}
	require.NoError(t, compressor.Close())
	write(append([]byte("fleetload backup 2\n"), bomb.Bytes()...))
	refuse("an endless value", restore())

	write(nil)
	require.NoError(t, os.Truncate(file, 4<<30))
	for _, cmd := range []*exec.Cmd{
		s.Command("import", file), s.Command("import", "--sacct", file), serve(), restore(),
		harness.Command(t, "fleetload-agent", "run", "--token-file", file, "--state-dir", dir),
	} {
		refuse("4 GiB of zeros", cmd)
	}
	s.audit()
}
