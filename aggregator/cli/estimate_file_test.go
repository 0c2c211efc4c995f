package cli

import (
	"bytes"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fleetload/fleetload/aggregator/estimate/solver"
)

func TestRunsFileAsTyped(t *testing.T) {
	f, err := readRuns(strings.NewReader("\uFEFF{\r\n \"Alpha\": \"0.5\", \"name\": \"x\", \"runs\": [[3.0, \"9\", 1e2], []]}\r\n"))
	require.NoError(t, err)
	assert.Equal(t, runsFile{solver.Prices{Alpha: 0.5, Beta: 0.1}, [][]int64{{3, 9, 100}, {}}, []string{"name"}}, f)
}

func TestFaultyRunsFiles(t *testing.T) {
	for text, message := range map[string]string{
		"":                               "empty",
		"[[1]]":                          "not a JSON object",
		"{\n\"runs\": [[1],\n]}":         "line 3 is not JSON",
		`{"run": [[1]]}`:                 "has no runs",
		`{"runs": 4}`:                    "not a list of runs",
		`{"runs": [1, 2]}`:               "run 1, \"1\", is not a list",
		`{"runs": [[1], [2, null]]}`:     "run 2 has null in slot 2",
		`{"runs": [[1.5]]}`:              "whole number",
		`{"runs": [[1e300]]}`:            "whole number",
		`{"beta": "0,1", "runs": [[1]]}`: `beta: "0,1" is not a number`,
		`{"runs": [[` + strings.Repeat("1,", solver.MaxSlots) + `1]]}`: "past the limit",
	} {
		_, err := readRuns(strings.NewReader(text))
		assert.ErrorContains(t, err, message)
	}
}

func FuzzRunsFile(f *testing.F) {
	f.Add([]byte(`{"alpha": 0.3, "beta": 1, "runs": [[3, 9, 4], [100000000, 0], []]}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		file, err := readRuns(bytes.NewReader(data))
		if err != nil {
			return
		}
		if s, err := solver.Solve(t.Context(), file.runs, file.prices); err == nil {
			require.GreaterOrEqual(t, s.Cost, 0.0)
			for _, containers := range s.Plan {
				require.GreaterOrEqual(t, containers, int64(0))
			}
		}
	})
}
