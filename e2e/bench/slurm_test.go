package bench

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/spf13/pflag"
	"github.com/stretchr/testify/require"

	"github.com/fleetload/fleetload/aggregator/source"
	"github.com/fleetload/fleetload/aggregator/source/slurm"
	"github.com/fleetload/fleetload/e2e/harness"
	"github.com/fleetload/fleetload/shared/record"
)

// BenchmarkPollSlurm measures the source's CPU time for whole polls of 100,000 jobs on 5,000
// nodes: reading, translating, comparing and encoding. Scripts stand in for Slurm's commands,
// whose own time is not counted. The first poll sends everything. Before each later one,
// 1,000 jobs are submitted, 1,000 start and 1,000 end.
func BenchmarkPollSlurm(b *testing.B) {
	const jobs, turnover, later = 100_000, 1000, 3
	cluster := standInSlurm(b)
	scheduler, err := slurm.Flags(pflag.NewFlagSet("", pflag.ContinueOnError))()
	require.NoError(b, err)
	var ledger encodingLedger
	s := source.Source{Kind: "slurm", Scheduler: scheduler, Ledger: &ledger, Interval: 30 * time.Second}

	figures := map[string]float64{}
	for poll := range 1 + later {
		cluster.writeJobs(poll*turnover, jobs)
		ledger.allocations = 0
		runtime.GC()
		before := harness.CPU(b, os.Getpid())
		require.NoError(b, s.Poll(b.Context()))
		if cpu := (harness.CPU(b, os.Getpid()) - before).Seconds(); poll == 0 {
			require.Equal(b, jobs, ledger.allocations)
			figures["cpu-s/first-poll"] = cpu
		} else {
			require.Equal(b, 3*turnover, ledger.allocations)
			figures["cpu-s/poll"] += cpu / later
		}
	}
	report(b, figures)
}

// encodingLedger does a source's share of publishing.
type encodingLedger struct{ allocations int }

func (*encodingLedger) Resume(context.Context, string) (record.Resume, error) {
	return record.Resume{}, nil
}

func (l *encodingLedger) Publish(_ context.Context, records record.Batch) error {
	l.allocations += len(records.Allocations)
	_, err := json.Marshal(records)
	return err
}

// slurmStandIn is a folder of replies, in which ^ stands for the delimiter, and of commands that print them.
type slurmStandIn struct {
	b     *testing.B
	dir   string
	epoch int64
}

const slurmNodes, slurmAccounts = 5000, 500

func standInSlurm(b *testing.B) slurmStandIn {
	s := slurmStandIn{b, b.TempDir(), time.Now().Unix()}
	script := `#!/bin/sh
cd "$(dirname "$0")"
case "$*" in
  *"show "*) reply=$(echo "$*" | sed 's/.*show \([a-z]*\).*/\1/'); exec cat "$reply.txt" ;;
  --version) echo slurm 24.11.7 ;;
  *) exec sed "s/\^/$(echo "$*" | grep -o '~......' | head -1)/g" "$(basename "$0").txt" ;;
esac
`
	for _, name := range []string{"sacct", "sacctmgr", "scontrol", "squeue"} {
		s.write(name, script)
	}
	b.Setenv("PATH", s.dir+":"+os.Getenv("PATH"))
	s.write("config.txt", "ClusterName = big\nSlurmUser = slurm(450)\nAccountingStorageType = accounting_storage/slurmdbd\n")
	s.write("partitions.txt", "PartitionName=main QoS=N/A\n")
	var nodes, accounts strings.Builder
	for i := range slurmNodes {
		fmt.Fprintf(&nodes, "NodeName=n%04d Arch=x86_64 CPUTot=128 Gres=gpu:h100:8(S:0-1) %s State=MIXED Partitions=main "+
			"CfgTRES=cpu=128,mem=1000G,billing=128,gres/gpu=8\n", i, strings.Repeat("Unread=value ", 40))
	}
	for i := range slurmAccounts {
		fmt.Fprintf(&accounts, "lab%d|root|||gres/gpu=64\n", i)
	}
	s.write("nodes.txt", nodes.String())
	s.write("associations.txt", "root||||\n"+accounts.String())
	return s
}

func (s slurmStandIn) write(name, text string) {
	require.NoError(s.b, os.WriteFile(filepath.Join(s.dir, name), []byte(text), 0o755))
}

// writeJobs lists jobs of which the first tenth have just ended, four tenths run and half wait.
// Every second one has a GPU, and every twentieth has two nodes.
func (s slurmStandIn) writeJobs(first, count int) {
	var queue, ended, details strings.Builder
	details.Grow(count * 1500)
	unread := strings.Repeat("   Unread=value Another=value AndAThird=value\n", 28)
	for i := first; i < first+count; i++ {
		id, submitted, started, end := 1_000_000+i, s.epoch-9000+int64(i%3000), s.epoch-5000+int64(i%3000), s.epoch-int64(i%300)
		who := fmt.Sprintf("%d^%[1]d^user%d^lab%d^main^normal", id, i%2000, i%slurmAccounts)
		nodes, width, gres := fmt.Sprintf("n%04d", i%slurmNodes), 1, ""
		if i%20 == 0 {
			nodes, width = fmt.Sprintf("n[%04d-%04d]", i%slurmNodes, i%slurmNodes+1), 2
		}
		tres := fmt.Sprintf("cpu=%d,mem=%dM,node=%d,billing=%[1]d", 8*width, (4096+i%64*512)*width, width)
		if i%2 == 0 {
			tres, gres = fmt.Sprintf("%s,gres/gpu=%d,gres/gpu:h100=%[2]d", tres, width), fmt.Sprintf("gpu:h100:1(IDX:%d)", i%8)
		}
		fmt.Fprintf(&details, "JobId=%d JobName=train-%d\n%s", id, i, unread)
		switch tenth := (i - first) * 10 / count; {
		case tenth == 0:
			fmt.Fprintf(&queue, "%s^COMPLETED^None^%d^%d^%d^N/A^1:00:00^1-00:00:00^%s^%s^train-%d^\n", who, submitted, started, end, tres, nodes, i)
			fmt.Fprintf(&ended, "%s^COMPLETED^%d^%d^%d^00:00:00^1-00:00:00^%s^%[5]s^%s^03:10:00^^^train-%d^\n", who, submitted, started, end, tres, nodes, i)
			for _, step := range []string{"batch", "extern"} {
				fmt.Fprintf(&ended, "%d.%s^%[1]d.%s^^lab^^^COMPLETED^%d^%[3]d^%d^00:00:00^^%s^^%s^01:35:00^123456789^"+
					"cpu=01:35:00,energy=0,fs/disk=4111,mem=123456789,pages=0,vmem=0^%[2]s^\n", id, step, started, end, tres, nodes)
			}
		case tenth < 5:
			fmt.Fprintf(&queue, "%s^RUNNING^None^%d^%d^%d^N/A^1:00:00^1-00:00:00^%s^%s^train-%d^\n", who, submitted, started, started+86400, tres, nodes, i)
			fmt.Fprintf(&details, "     Nodes=%s CPU_IDs=0-7 Mem=%d GRES=%s\n", nodes, 4096+i%64*512, gres)
		default:
			fmt.Fprintf(&queue, "%s^PENDING^Priority^%d^N/A^N/A^N/A^0:00^1-00:00:00^%s^^train-%d^\n", who, submitted, tres, i)
		}
	}
	s.write("squeue.txt", queue.String())
	s.write("sacct.txt", ended.String())
	s.write("jobs.txt", details.String())
}
