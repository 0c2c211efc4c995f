package main

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	"github.com/rs/zerolog"
	"github.com/spf13/cobra"

	"github.com/fleetload/fleetload/agent/clock"
	"github.com/fleetload/fleetload/agent/sampler"
	"github.com/fleetload/fleetload/agent/spool"
	"github.com/fleetload/fleetload/shared/program"
	"github.com/fleetload/fleetload/shared/snapshot"
)

// patience is long enough for a GPU driver to start.
const patience = 10 * time.Second

func onceCommand() *cobra.Command {
	var root, format string
	cmd := &cobra.Command{
		Use:     "once",
		Short:   "Print one snapshot as JSON; no aggregator is needed",
		Example: "  fleetload-agent once | jq .gpus",
		Args:    cobra.NoArgs,
		PreRunE: func(cmd *cobra.Command, _ []string) error { return program.FromEnvironment(cmd.Flags(), "root") },
		RunE: func(cmd *cobra.Command, _ []string) error {
			if format != "json" {
				return fmt.Errorf("a snapshot is not a table, so --format can only be json, not %q", format)
			}
			if err := checkRoot(root); err != nil {
				return err
			}
			samples := sampler.New(sampler.Config{
				Root: root, GPUChild: gpuChild, Agent: snapshot.Agent{Interval: patience}, Clock: clock.New(clock.System), Log: zerolog.Nop(),
			})
			defer samples.Close()
			ctx, cancel := context.WithTimeout(cmd.Context(), patience)
			defer cancel()
			taken, _ := samples.Take(ctx, spool.Losses{})

			encoder := json.NewEncoder(cmd.OutOrStdout())
			encoder.SetIndent("", "  ")
			return encoder.Encode(describe(taken))
		},
	}
	addRootFlag(cmd, &root)
	cmd.Flags().StringVar(&format, "format", "json", "json")
	return cmd
}
