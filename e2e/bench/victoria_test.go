package bench

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"io"
	"math"
	"net/http"
	"net/url"
	"os/exec"
	"strconv"
	"strings"
	"testing"

	"github.com/klauspost/compress/snappy"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/fleetload/fleetload/e2e/harness"
	"github.com/fleetload/fleetload/shared/snapshot"
)

// victoria is a running VictoriaMetrics.
type victoria struct {
	*harness.Process
	b        *testing.B
	dir, url string
	clients  []*http.Client // One connection each.
}

func startVictoria(b *testing.B, connections int, flags ...string) *victoria {
	b.Helper()
	address := freeAddress(b)
	v := &victoria{b: b, dir: b.TempDir(), url: "http://" + address}
	for range connections {
		v.clients = append(v.clients, &http.Client{Transport: &http.Transport{}})
	}
	binary := install(b, "github.com/VictoriaMetrics/VictoriaMetrics/app/victoria-metrics@v1.151.0")
	v.Process = harness.Start(b, exec.Command(binary, append(flags, "-storageDataPath", v.dir, "-httpListenAddr", address)...))
	harness.Await(b, "VictoriaMetrics is ready", func() bool {
		_, err := v.call(0, "/health", nil)
		return err == nil
	})
	return v
}

func (v *victoria) call(connection int, path string, body []byte) ([]byte, error) {
	response, err := v.clients[connection].Post(v.url+path, "application/x-protobuf", bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	reply, err := io.ReadAll(response.Body)
	if response.StatusCode >= http.StatusMultipleChoices {
		return nil, fmt.Errorf("%s: %s: %s", path, response.Status, reply)
	}
	return reply, err
}

func (v *victoria) get(path string) []byte {
	reply, err := v.call(0, path, nil)
	require.NoError(v.b, err)
	return reply
}

// write sends the i'th request on connection i, four at a time.
func (v *victoria) write(requests ...[]byte) {
	var senders errgroup.Group
	senders.SetLimit(4)
	for i, request := range requests {
		senders.Go(func() error {
			_, err := v.call(i, "/api/v1/write", snappy.Encode(nil, request))
			return err
		})
	}
	require.NoError(v.b, senders.Wait())
}

// metric totals the lines of the server's own metrics that start with a prefix.
func (v *victoria) metric(prefix string) (total float64) {
	for line := range strings.Lines(string(v.get("/metrics"))) {
		if fields := strings.Fields(line); strings.HasPrefix(line, prefix) {
			value, err := strconv.ParseFloat(fields[len(fields)-1], 64)
			require.NoError(v.b, err)
			total += value
		}
	}
	return total
}

// flush requires that the server then holds so many values.
func (v *victoria) flush(values int) {
	harness.Await(v.b, "VictoriaMetrics has every value", func() bool {
		v.get("/internal/force_flush")
		return v.metric(`vm_rows{type="storage/`) == float64(values)
	})
}

func (v *victoria) merge() {
	v.get("/internal/force_merge")
	harness.Await(v.b, "VictoriaMetrics has merged", func() bool {
		return strings.Contains(v.Log(), "forced merge for partition_prefix=\"\" has been successfully finished")
	})
}

// byDimension reads the last value of each series in a query's reply.
func byDimension(b *testing.B, reply []byte) map[string]float64 {
	b.Helper()
	var decoded struct {
		Data struct {
			Result []struct {
				Metric map[string]string
				Value  []any
				Values [][]any
			}
		}
	}
	require.NoError(b, json.Unmarshal(reply, &decoded))
	last := map[string]float64{}
	for _, series := range decoded.Data.Result {
		if n := len(series.Values); n > 0 {
			series.Value = series.Values[n-1]
		}
		value, err := strconv.ParseFloat(series.Value[1].(string), 64)
		require.NoError(b, err)
		last[series.Metric["dimension"]] = value
	}
	return last
}

func queryPath(endpoint string, pairs ...string) string {
	query := url.Values{}
	for i := 0; i < len(pairs); i += 2 {
		query.Set(pairs[i], pairs[i+1])
	}
	return "/api/v1/" + endpoint + "?" + query.Encode()
}

type sample struct {
	time  int64
	value float64
}

// appendSeries adds a series to a remote-write request. Labels are names and values in turn.
func appendSeries(request []byte, samples []sample, labels ...string) []byte {
	field := func(dst []byte, number protowire.Number, value []byte) []byte {
		return protowire.AppendBytes(protowire.AppendTag(dst, number, protowire.BytesType), value)
	}
	series, scratch := make([]byte, 0, 256), make([]byte, 0, 128)
	for i := 0; i < len(labels); i += 2 {
		if labels[i+1] != "" {
			series = field(series, 1, field(field(scratch, 1, []byte(labels[i])), 2, []byte(labels[i+1])))
		}
	}
	for _, s := range samples {
		encoded := binary.LittleEndian.AppendUint64(protowire.AppendTag(scratch, 1, protowire.Fixed64Type), math.Float64bits(s.value))
		series = field(series, 2, protowire.AppendVarint(protowire.AppendTag(encoded, 2, protowire.VarintType), uint64(s.time)))
	}
	return field(request, 1, series)
}

// appendSnapshot adds each of a snapshot's values as a series. Their names and
// labels are shorter than any exporter's, which favours the peer.
func appendSnapshot(request []byte, node string, s *snapshot.Snapshot) []byte {
	for i, part := range s.Parts {
		for column, value := range s.At(i).All() {
			name := "k" + strconv.Itoa(int(part.Kind)) + "_" + strconv.Itoa(int(column))
			request = appendSeries(request, []sample{{s.Time, float64(value)}}, "__name__", name, "id", part.ID, "node", node)
		}
	}
	return request
}
