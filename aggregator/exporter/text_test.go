package exporter

import (
	"bufio"
	"math"
	"strings"
	"testing"

	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/fleetload/fleetload/aggregator/api"
	"github.com/fleetload/fleetload/shared/snapshot"
)

func written(write func(*bufio.Writer)) string {
	var text strings.Builder
	w := bufio.NewWriterSize(&text, 32) // Shorter than a line.
	write(w)
	_ = w.Flush() // A builder does not fail.
	return text.String()
}

func TestPrometheusReadsBackAnyLabelAndValue(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		piece := rapid.OneOf(rapid.SampledFrom([]string{`\`, `"`, "\n", "\r", "n", "}", ",", "\xff", "\x00"}), rapid.String())
		name := "x" + strings.Join(rapid.SliceOf(piece).Draw(t, "name"), "")
		value := rapid.OneOf(rapid.Float64(), rapid.SampledFrom([]float64{0, 1 << 63, -1 << 63, math.Inf(1)})).Draw(t, "value")
		text := written(func(w *bufio.Writer) { (&family{w: w, name: "m", help: "Help."}).add("", label("name", name), value) })

		parser := expfmt.NewTextParser(model.LegacyValidation)
		families, err := parser.TextToMetricFamilies(strings.NewReader(text))
		require.NoError(t, err)
		require.Len(t, families, 1)
		series := families["m"].GetMetric()
		require.Len(t, series, 1)
		require.Equal(t, strings.ToValidUTF8(name, "\uFFFD"), series[0].GetLabel()[0].GetValue())
		require.True(t, value == series[0].GetGauge().GetValue(), text) //nolint:testifylint // It must be exact.
	})
}

func TestGPUsWithNoIndexOfTheirOwnGoByUUID(t *testing.T) {
	gpu := func(node, uuid string, index *int64) api.GPU {
		return api.GPU{Node: node, GPUReport: snapshot.GPUReport{UUID: uuid, Index: index}}
	}
	zero := new(int64(0))
	gpus := []api.GPU{gpu("a", "GPU-1", nil), gpu("a", "GPU-2", zero), gpu("a", "GPU-3", zero), gpu("b", "GPU-4", zero)}
	assert.Equal(t, `# HELP fleetload_gpu_holders Allocations that hold the GPU.
# TYPE fleetload_gpu_holders gauge
fleetload_gpu_holders{node="a",gpu="GPU-1"} 0
fleetload_gpu_holders{node="a",gpu="0"} 0
fleetload_gpu_holders{node="a",gpu="GPU-3"} 0
fleetload_gpu_holders{node="b",gpu="0"} 0
`, written(func(w *bufio.Writer) { writeGPUs(w, gpus) }))
}
