package bench

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/fleetload/fleetload/aggregator/api"
	"github.com/fleetload/fleetload/e2e/harness"
)

const (
	allocationCount = 5_000_000
	yearStart       = 1_767_225_600 // 2026 in Unix seconds.
	yearSeconds     = 365 * 24 * 3600
)

// importFile returns how long an import took, and the most memory that the command used.
func importFile(b *testing.B, a *harness.Aggregator, file string) (took time.Duration, mib float64) {
	b.Helper()
	cmd, start := a.Command("import", file), time.Now()
	harness.Output(b, cmd)
	return time.Since(start), float64(cmd.ProcessState.SysUsage().(*syscall.Rusage).Maxrss) / 1024
}

// BenchmarkUsage reports by queue and user beside SQLite, which has a covering index.
// December is the month that suits that index best, and the year covers every row.
func BenchmarkUsage(b *testing.B) {
	small := harness.Serve(b)
	_, smallMiB := importFile(b, small, company.write(b, allocationCount/10, yearStart))
	figures := map[string]float64{"tenth-command-MiB": smallMiB, "tenth-aggregator-MiB": harness.MemoryMiB(b, small.PID(), "RssAnon")}
	small.Stop()

	a, file := harness.Serve(b), company.write(b, allocationCount, yearStart)
	took, mib := importFile(b, a, file)
	figures["records/s"], figures["command-MiB"], figures["aggregator-MiB"] = allocationCount/took.Seconds(), mib, harness.MemoryMiB(b, a.PID(), "RssAnon")
	a.Stop()
	start := time.Now()
	a.Restart()
	figures["restart-s"] = time.Since(start).Seconds()
	figures["disk-MiB"] = float64(harness.Call(a, api.GetStatus, api.None{}).Storage.UsedBytes >> 20)

	database := filepath.Join(b.TempDir(), "jobs.db")
	sqlite := func(statements ...string) string {
		return harness.Output(b, exec.Command("sqlite3", slices.Concat([]string{database, "PRAGMA mmap_size = 4000000000"}, statements)...))
	}
	sqlite("CREATE TABLE jobs (id INTEGER PRIMARY KEY, queue TEXT, user TEXT, partition TEXT, nodes TEXT, state TEXT, cpu INT, memory INT, gpu INT, submitted INT, started INT, ended INT)",
		".import --csv --skip 1 "+file+" jobs", "CREATE INDEX by_end ON jobs (ended, started, queue, user, cpu, memory, gpu)", "ANALYZE")

	client := api.NewClient(a.Admin)
	defer client.Close()
	for name, from := range map[string]int64{"month": yearStart + yearSeconds - 31*24*3600, "year": yearStart} {
		const to = yearStart + yearSeconds
		query := fmt.Sprintf("SELECT queue, user, sum(gpu * held), sum(cpu * held), total(memory * held) FROM "+
			"(SELECT *, min(ended, %[2]d) - max(started, %[1]d) AS held FROM jobs WHERE ended > %[1]d AND started < %[2]d) GROUP BY queue, user", from, to)
		in := api.UsageInput{By: []string{"queue", "user"}, Period: api.Period{From: time.Unix(from, 0).Format(time.RFC3339), To: time.Unix(to, 0).Format(time.RFC3339)}}
		var theirs string
		times := medianOf(map[string]int{"month": 15, "year": 3}[name], func() { theirs = sqlite(query) }, func() {
			_, err := api.GetUsage.CallJSON(b.Context(), client, in)
			require.NoError(b, err)
		})
		ours := harness.Call(a, api.GetUsage, in)
		require.Len(b, ours, strings.Count(theirs, "root."))
		for _, row := range ours {
			require.Contains(b, theirs, fmt.Sprintf("%s|%s|%s|%s|", *row.Queue, *row.User, row.Allocated["gpu"], row.Allocated["cpu"]))
		}
		figures[name+"-sqlite-ms"], figures[name+"-ms"], figures[name+"-x-peer"] = times[0], times[1], times[0]/times[1]
	}
	figures["x-peer"] = figures["month-x-peer"]
	report(b, figures)
}
