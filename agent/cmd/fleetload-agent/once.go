package main

import (
	"cmp"
	"context"
	"os"
	"time"

	"github.com/rs/zerolog"
	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/fleetload/fleetload/agent/spool"
	"github.com/fleetload/fleetload/shared/snapshot"
)

// patience is long enough for a GPU driver to start.
const patience = 10 * time.Second

func onceCommand() *cobra.Command {
	var s settings
	var as format
	cmd := &cobra.Command{
		Use:     "once",
		Short:   "Print one snapshot; no aggregator is needed",
		Example: "  fleetload-agent once\n  fleetload-agent once | jq .gpus",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := s.check(); err != nil {
				return err
			}
			if as == "" && term.IsTerminal(int(os.Stdout.Fd())) {
				as = asTable
			}
			taken := s.takeOne(cmd.Context())
			return cmp.Or(as, asJSON).write(cmd.OutOrStdout(), describe(taken), as.rowsOf(summarize(taken)))
		},
	}
	s.addSettings(cmd)
	showOnly(cmd, "root", "kubelet-socket")
	cmd.Flags().Var(&as, "format", "table, json or csv; only json has every reading (default: table on a terminal, and json elsewhere)")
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
