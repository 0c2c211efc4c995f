package cli

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"math"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/fleetload/fleetload/aggregator/estimate/solver"
	"github.com/fleetload/fleetload/aggregator/tabular"
	"github.com/fleetload/fleetload/shared/program"
)

// maxRunsFile leaves room for the largest problem, indented with a number on each line.
const maxRunsFile = 32 << 20

const runsShape = `write {"alpha": 0.1, "beta": 0.1, "runs": [[3, 9, 4], [2, 8, 5]]}`

// runsFile is the input of `estimate --runs`.
type runsFile struct {
	prices  solver.Prices
	runs    [][]int64
	ignored []string // Keys.
}

// filePlan is its output.
type filePlan struct {
	Plan      []int64 `json:"plan"`
	Cost      float64 `json:"cost"`
	EmptyRuns []int   `json:"empty_runs,omitempty"` // Counted from 1.
}

// planFile solves the runs in a file. A price that is given as a flag overrides the file's.
func planFile(cmd *cobra.Command, path string, alpha, beta float64, minRuns int) (filePlan, error) {
	in := cmd.InOrStdin()
	if path != "-" {
		file, err := os.Open(path)
		if err != nil {
			return filePlan{}, err
		}
		defer file.Close()
		in = file
	}
	f, err := readRuns(in)
	if err != nil {
		return filePlan{}, fmt.Errorf("%s: %w", path, err)
	}
	if cmd.Flag("alpha").Changed {
		f.prices.Alpha = alpha
	}
	if cmd.Flag("beta").Changed {
		f.prices.Beta = beta
	}
	s, err := solver.Solve(cmd.Context(), f.runs, f.prices)
	if err != nil {
		return filePlan{}, fmt.Errorf("%s: %w", path, err)
	}
	if usable := len(f.runs) - len(s.Empty); cmd.Flag("min-runs").Changed && usable < minRuns {
		return filePlan{}, fmt.Errorf("%s: too few runs: %d need any containers, and --min-runs is %d", path, usable, minRuns)
	}
	if len(f.ignored) > 0 {
		fmt.Fprintf(cmd.ErrOrStderr(), "Only alpha, beta and runs are read. Ignored: %.200s.\n", program.Printable(strings.Join(f.ignored, ", ")))
	}
	plan := filePlan{Plan: s.Plan, Cost: s.Cost}
	for _, i := range s.Empty {
		plan.EmptyRuns = append(plan.EmptyRuns, i+1)
	}
	return plan, nil
}

func readRuns(r io.Reader) (runsFile, error) {
	text, err := tabular.Text(r)
	if err != nil {
		return runsFile{}, err
	}
	data, err := io.ReadAll(io.LimitReader(text, maxRunsFile+1))
	if err != nil {
		return runsFile{}, err
	} else if len(data) > maxRunsFile {
		return runsFile{}, fmt.Errorf("the file is over %d MiB: use fewer runs or longer slots", maxRunsFile>>20)
	}
	var keys map[string]json.RawMessage
	if err := json.Unmarshal(data, &keys); err != nil {
		if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
			return runsFile{}, fmt.Errorf("line %d is not JSON (%w): %s", 1+bytes.Count(data[:max(syntax.Offset-1, 0)], []byte("\n")), err, runsShape)
		}
		return runsFile{}, errors.New("the file is not a JSON object: " + runsShape)
	}
	f := runsFile{prices: solver.DefaultPrices}
	for _, key := range slices.Sorted(maps.Keys(keys)) {
		switch value := keys[key]; strings.ToLower(strings.TrimSpace(key)) {
		case "alpha":
			f.prices.Alpha, err = jsonNumber(value)
		case "beta":
			f.prices.Beta, err = jsonNumber(value)
		case "runs":
			f.runs, err = decodeRuns(value)
		default:
			f.ignored = append(f.ignored, key)
		}
		if err != nil {
			return runsFile{}, fmt.Errorf("%s: %w", key, err)
		}
	}
	if len(f.runs) == 0 {
		return runsFile{}, errors.New("the file has no runs: " + runsShape)
	}
	return f, nil
}

func decodeRuns(data json.RawMessage) ([][]int64, error) {
	var lists []json.RawMessage
	if json.Unmarshal(data, &lists) != nil {
		return nil, fmt.Errorf("%.20q is not a list of runs: %s", data, runsShape)
	}
	runs := make([][]int64, len(lists))
	for i, list := range lists {
		if err := solver.CheckSize(len(lists), bytes.Count(list, []byte(","))+1); err != nil {
			return nil, err
		}
		var slots []json.RawMessage
		if json.Unmarshal(list, &slots) != nil {
			return nil, fmt.Errorf("run %d, %.20q, is not a list of numbers: %s", i+1, list, runsShape)
		}
		runs[i] = make([]int64, len(slots))
		for k, slot := range slots {
			n, err := jsonNumber(slot)
			if err != nil || n != math.Trunc(n) || n < 0 || n > solver.MaxContainers {
				return nil, fmt.Errorf("run %d has %.20s in slot %d: write a whole number of containers from 0 to %d", i+1, slot, k+1, solver.MaxContainers)
			}
			runs[i][k] = int64(n)
		}
	}
	return runs, nil
}

// jsonNumber reads a number, quoted or not.
func jsonNumber(value json.RawMessage) (float64, error) {
	n, err := strconv.ParseFloat(string(bytes.Trim(value, `"`)), 64)
	if err != nil {
		return 0, fmt.Errorf("%.20s is not a number: write one such as 0.1", value)
	}
	return n, nil
}

func filePlanSheet(p filePlan) sheet {
	type planned struct{ number, containers int64 }
	slots := make([]planned, len(p.Plan))
	for k, containers := range p.Plan {
		slots[k] = planned{int64(k + 1), containers}
	}
	s := list(slots, func(slot planned) []field {
		return []field{{"SLOT", "slot", plain(slot.number)}, {"CONTAINERS", "containers", plain(slot.containers)}, {"", "cost", plain(p.Cost)}}
	})
	s.notes = []string{fmt.Sprintf("The plan costs %.10g.", p.Cost)}
	if len(p.EmptyRuns) > 0 {
		s.notes = append(s.notes, fmt.Sprintf("These runs need no containers, and were set aside: %s.", strings.Trim(fmt.Sprint(p.EmptyRuns), "[]")))
	}
	return s
}
