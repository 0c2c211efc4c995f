package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/fleetload/fleetload/agent/clock"
	"github.com/fleetload/fleetload/agent/courier"
	"github.com/fleetload/fleetload/agent/host"
	"github.com/fleetload/fleetload/agent/sampler"
	"github.com/fleetload/fleetload/agent/spool"
	"github.com/fleetload/fleetload/shared/program"
	"github.com/fleetload/fleetload/shared/snapshot"
	"github.com/fleetload/fleetload/shared/token"
)

func runCommand() *cobra.Command {
	var s settings
	cmd := &cobra.Command{
		Use:     "run",
		Short:   "Send snapshots to the aggregator until stopped",
		Example: "  fleetload-agent run --token-file agent.token --label type=h100",
		Args:    cobra.NoArgs,
		RunE:    func(cmd *cobra.Command, _ []string) error { return s.run(cmd.Context()) },
	}
	s.addSettings(cmd)
	return cmd
}

func (s *settings) run(ctx context.Context) error {
	if err := s.check(); err != nil {
		return err
	}
	t, err := token.ReadFile(s.tokenFile)
	if errors.Is(err, os.ErrNotExist) {
		return fmt.Errorf("%w; run `fleetload-agent join TOKEN` first, or name the file with --token-file", err)
	} else if err != nil {
		return err
	}
	t, node, err := s.resolve(t)
	if err != nil {
		return err
	}
	log := s.logLevel.Logger().With().Str("node", node).Logger()

	bootID, _ := host.BootID(s.root) // Where there is none, the folder alone identifies the machine.
	folder, err := spool.Claim(s.stateDir, node, bootID)
	if err != nil {
		return err
	}
	defer folder.Release()
	queue, err := spool.Open(folder.Path, cmp.Or(int64(s.spoolSize), folder.DefaultLimit()), log)
	if err != nil {
		return err
	}
	defer queue.Close()

	agent := snapshot.Agent{Interval: time.Duration(s.interval), PreviousRun: folder.PreviousRun, Version: program.Version(), Labels: s.labels}
	samples := sampler.New(sampler.Config{
		Root: s.root, GPUChild: gpuChild, Run: folder.Run, Agent: agent, Clock: clock.New(clock.System), Log: log,
	})
	defer samples.Close()
	deliveries := courier.New(courier.Config{
		Token: t, Node: node, Run: folder.Run, PreviousRun: folder.PreviousRun,
		Boot: samples.Boot, Spool: queue, Clock: samples.Clock, Log: log,
	})
	log.Info().Stringer("interval", agent.Interval).Str("spool", folder.Path).Msg("started")

	// The courier stops second, so that it can send the last snapshot.
	parts, ctx := errgroup.WithContext(ctx)
	delivering, stopDelivering := context.WithCancel(context.WithoutCancel(ctx))
	parts.Go(func() error { return deliveries.Deliver(delivering) })
	samples.Sample(ctx, queue, deliveries.Offer)
	stopDelivering()
	return parts.Wait()
}
