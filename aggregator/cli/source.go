package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/fleetload/fleetload/aggregator/api"
	"github.com/fleetload/fleetload/aggregator/source"
	"github.com/fleetload/fleetload/aggregator/source/kubernetes"
	"github.com/fleetload/fleetload/aggregator/source/slurm"
	"github.com/fleetload/fleetload/aggregator/source/yarn"
	"github.com/fleetload/fleetload/shared/program"
	"github.com/fleetload/fleetload/shared/record"
	"github.com/fleetload/fleetload/shared/token"
)

func sourceCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "source",
		Short: "Follow a scheduler, and tell the aggregator what it grants",
		Args:  cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			return errors.New("name the scheduler: `fleetload source slurm`, `kubernetes` or `yarn`")
		},
	}
	cmd.AddCommand(
		schedulerCommand("slurm", "Follow Slurm, through its commands on this machine", slurm.Flags),
		schedulerCommand("kubernetes", "Follow Kubernetes, through its API server", kubernetes.Flags),
		schedulerCommand("yarn", "Follow YARN, through its ResourceManager", yarn.Flags),
	)
	return cmd
}

func schedulerCommand(kind, short string, addFlags func(*pflag.FlagSet) func() (source.Scheduler, error)) *cobra.Command {
	var aggregator remoteLedger
	s := source.Source{Kind: kind, Ledger: &aggregator, Interval: 30 * time.Second, Backfill: 90 * 24 * time.Hour}
	cmd := &cobra.Command{
		Use:     kind,
		Short:   short,
		Example: "  fleetload token create --role source > source.token\n  fleetload source " + kind + " --token-file source.token",
		Args:    program.Arguments(0, 0),
	}
	flags := cmd.Flags()
	flags.StringVar(&aggregator.tokenFile, "token-file", "", "`FILE` that holds a source token")
	flags.Var((*program.Duration)(&s.Interval), "interval", "the time between polls")
	flags.StringVar(&s.Cluster, "cluster", "", "the cluster's `NAME` (default: the scheduler's own)")
	flags.Var((*program.Duration)(&s.Backfill), "backfill", "how much of the scheduler's history to read on the first start")
	newScheduler := addFlags(flags)
	logLevel := program.AddLogLevel(cmd)
	program.Configurable(cmd, nil)

	cmd.RunE = func(cmd *cobra.Command, _ []string) (err error) {
		if err := checkSource(&s); err != nil {
			return err
		}
		if err := aggregator.open(); err != nil {
			return err
		}
		if s.Scheduler, err = newScheduler(); err != nil {
			return err
		}
		if watcher, ok := s.Scheduler.(io.Closer); ok {
			defer watcher.Close()
		}
		// An outage at either end is no reason to be restarted, and every call has a time limit of its own.
		go program.NotifySystemd(cmd.Context(), func() bool { return true })
		s.Run(logLevel.Logger().WithContext(cmd.Context()))
		return nil
	}
	return cmd
}

func checkSource(s *source.Source) error {
	const longestBackfill = 3650 * 24 * time.Hour
	if s.Kind == "slurm" {
		s.Cluster = slurm.ClusterName(s.Cluster)
	}
	switch s.Cluster = strings.TrimSpace(s.Cluster); {
	case s.Interval < time.Second || s.Interval > time.Hour:
		return fmt.Errorf("interval is %s: set it between 1s and 1h", s.Interval)
	case s.Backfill > longestBackfill:
		return fmt.Errorf("backfill is %s: set it to 3650d or less", (*program.Duration)(&s.Backfill))
	default:
		return (&record.Poll{Cluster: s.Cluster}).Normalize()
	}
}

// remoteLedger is the aggregator that a token file names.
type remoteLedger struct {
	tokenFile string
	client    *api.Client
}

func (l *remoteLedger) open() error {
	const remedy = "make one with `fleetload token create --role source`, and name its file with --token-file"
	if l.tokenFile == "" {
		return errors.New("a source needs a token: " + remedy)
	}
	t, err := token.ReadFile(l.tokenFile)
	if err != nil {
		return fmt.Errorf("read the token: %w; %s", err, remedy)
	}
	if l.client != nil {
		l.client.Close()
	}
	l.client = api.NewClient(t)
	return nil
}

// Resume follows every failure to publish, so it is where a new token is picked up.
func (l *remoteLedger) Resume(ctx context.Context, cluster string) (record.Resume, error) {
	if err := l.open(); err != nil {
		return record.Resume{}, err
	}
	return api.ResumeSource.Call(ctx, l.client, api.ResumeInput{Cluster: cluster})
}

func (l *remoteLedger) Publish(ctx context.Context, records record.Batch) error {
	_, err := api.SendRecords.Call(ctx, l.client, records)
	return err
}
