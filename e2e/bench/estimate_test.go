package bench

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/fleetload/fleetload/e2e/harness"
)

type runsProblem struct {
	Alpha float64   `json:"alpha"`
	Beta  float64   `json:"beta"`
	Runs  [][]int64 `json:"runs"`
}

// solved is a program's answer, and what its whole process took. Linux counts the
// benchmark's own memory in a child's peak, so that is an upper bound.
type solved struct{ cost, cpuSeconds, peakMiB float64 }

// BenchmarkEstimate solves the estimator's program with `fleetload estimate --runs`.
func BenchmarkEstimate(b *testing.B) {
	b.Run("60x720", func(b *testing.B) {
		data, err := os.ReadFile("../../aggregator/estimate/solver/testdata/cases.json")
		require.NoError(b, err)
		var cases []runsProblem
		require.NoError(b, json.Unmarshal(data, &cases))
		p := cases[slices.IndexFunc(cases, func(p runsProblem) bool { return len(p.Runs) == 60 })]
		ours, peer := p.solve(b), p.solveWithHiGHS(b)
		require.InEpsilon(b, peer.cost, ours.cost, 1e-7)
		report(b, map[string]float64{
			"cpu-s": ours.cpuSeconds, "peak-MiB": ours.peakMiB, "peer-cpu-s": peer.cpuSeconds, "peer-peak-MiB": peer.peakMiB,
			"x-peer": peer.cpuSeconds / ours.cpuSeconds,
		})
	})
	for _, size := range [][2]int{{365, 2880}, {100, 20_000}, {2000, 1000}} {
		b.Run(fmt.Sprintf("%dx%d", size[0], size[1]), func(b *testing.B) {
			ours := stagedRuns(size[0], size[1]).solve(b)
			report(b, map[string]float64{"cpu-s": ours.cpuSeconds, "peak-MiB": ours.peakMiB})
		})
	}
}

// stagedRuns draws runs of four stages, which differ in length and height and are noisy.
func stagedRuns(runs, slots int) runsProblem {
	random, stages := rand.New(rand.NewPCG(1, 1)), []float64{1000, 180, 850, 380}
	p := runsProblem{Alpha: 0.1, Beta: 0.1}
	for i := range runs {
		run, height := make([]int64, slots-min(i, 1)*random.IntN(slots/3)), 0.7+0.6*random.Float64()
		for k := range run {
			run[k] = int64(stages[k*len(stages)/len(run)] * height * (0.8 + 0.4*random.Float64()))
		}
		p.Runs = append(p.Runs, run)
	}
	return p
}

func (p runsProblem) solve(b *testing.B) solved {
	data, err := json.Marshal(p)
	require.NoError(b, err)
	path := filepath.Join(b.TempDir(), "runs.json")
	require.NoError(b, os.WriteFile(path, data, 0o600))
	return timeSolver(b, harness.Command(b, "fleetload", "estimate", "--runs", path, "--format", "json"), `"cost": (\S+)`)
}

func (p runsProblem) solveWithHiGHS(b *testing.B) solved {
	prefix, err := filepath.Abs("../../.tools/highs")
	require.NoError(b, err)
	binary := filepath.Join(prefix, "bin", "highs")
	if _, err := os.Stat(binary); err != nil {
		harness.Output(b, exec.Command("micromamba", "create", "--yes", "--prefix", prefix, "--override-channels", "--channel", "conda-forge", "highs=1.15.1"))
	}
	cmd := exec.Command(binary, "program.lp")
	cmd.Dir = b.TempDir() // It leaves a log there.
	require.NoError(b, os.WriteFile(filepath.Join(cmd.Dir, "program.lp"), p.linearProgram(), 0o600))
	return timeSolver(b, cmd, `(?s)Model status\s*: Optimal.*?Objective value\s*:\s*(\S+)`)
}

func timeSolver(b *testing.B, cmd *exec.Cmd, costPattern string) solved {
	output := harness.Output(b, cmd)
	match := regexp.MustCompile(costPattern).FindStringSubmatch(output)
	require.NotNil(b, match, output)
	cost, err := strconv.ParseFloat(match[1], 64)
	require.NoError(b, err)
	state := cmd.ProcessState
	return solved{cost, (state.UserTime() + state.SystemTime()).Seconds(), float64(state.SysUsage().(*syscall.Rusage).Maxrss) / 1024}
}

// linearProgram writes the program as docs/estimator.md states it, in the CPLEX LP format.
func (p runsProblem) linearProgram() []byte {
	var objective, rows, shortfall bytes.Buffer
	n, slots := float64(len(p.Runs)), 0
	for _, run := range p.Runs {
		slots = max(slots, len(run))
	}
	for i, run := range p.Runs {
		var total float64
		for _, c := range run {
			total += float64(c)
		}
		for k, c := range slices.Concat(run, make([]int64, slots-len(run))) {
			fmt.Fprintf(&objective, " + %g o%d_%d\n", p.Alpha/n, i, k)
			fmt.Fprintf(&shortfall, " + %g p%d_%d\n", 1/total, i, k)
			fmt.Fprintf(&rows, " x%[2]d - o%[1]d_%[2]d <= %[3]d\n x%[2]d + p%[1]d_%[2]d >= %[3]d\n x%[2]d + u%[1]d_%[2]d", i, k, c)
			if k > 0 {
				fmt.Fprintf(&rows, " - u%d_%d", i, k-1)
			}
			fmt.Fprintf(&rows, " >= %d\n", c)
		}
		fmt.Fprintf(&objective, " + %g u%d_%d\n", (1-p.Alpha)/n, i, slots-1)
	}
	return fmt.Appendf(nil, "Minimize\n%s + %g ratio\nSubject To\n%s%s - %g ratio <= 0\nEnd\n", &objective, p.Beta, &rows, &shortfall, n)
}
