package main

import (
	"context"
	"fmt"
	"time"

	"github.com/rs/zerolog"
	"github.com/spf13/cobra"

	"github.com/fleetload/fleetload/agent/spool"
	"github.com/fleetload/fleetload/shared/snapshot"
)

// patience is long enough for a GPU driver to start.
const patience = 10 * time.Second

func onceCommand() *cobra.Command {
	var s settings
	var format string
	cmd := &cobra.Command{
		Use:     "once",
		Short:   "Print one snapshot as JSON; no aggregator is needed",
		Example: "  fleetload-agent once | jq .gpus",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if format != "json" {
				return fmt.Errorf("a snapshot is not a table, so --format can only be json, not %q", format)
			}
			if err := s.check(); err != nil {
				return err
			}
			return writeJSON(cmd.OutOrStdout(), describe(s.takeOne(cmd.Context())))
		},
	}
	s.addSettings(cmd)
	showOnly(cmd, "root", "kubelet-socket")
	cmd.Flags().StringVar(&format, "format", "json", "json")
	return cmd
}

func (s *settings) takeOne(ctx context.Context) *snapshot.Snapshot {
	samples := s.newSampler(0, snapshot.Agent{Interval: patience}, zerolog.Nop())
	defer samples.Close()
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	taken, _ := samples.Take(ctx, spool.Losses{})
	return taken
}
