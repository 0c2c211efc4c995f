package main

import (
	"cmp"
	"context"
	"sync"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/fleetload/fleetload/agent/control"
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
	t, node, err := s.loadToken()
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
	samples := s.newSampler(folder.Run, agent, log)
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
	// Nothing waits for this one, which may be trying an aggregator that is not there.
	go deliveries.FollowToken(ctx, agent.Interval, t, func() (token.Token, error) { return s.reloadToken(node) })

	var services sync.WaitGroup
	defer services.Wait()
	samples.Sample(ctx, queue, deliveries.Offer, func() {
		services.Go(func() { program.NotifySystemd(ctx, samples.KeepingUp) })
		services.Go(func() {
			if err := control.Serve(ctx, folder.Path, running{samples, deliveries}); err != nil {
				log.Warn().Err(err).Msg("`release` and `doctor` cannot reach this agent until it is restarted")
			}
		})
	})
	stopDelivering()
	return parts.Wait()
}

// running is the agent as other commands on the node reach it.
type running struct {
	*sampler.Sampler
	deliveries *courier.Courier
}

func (r running) Status() control.Status {
	return control.Status{Snapshot: r.Latest(), Refusal: r.deliveries.Refusal()}
}
