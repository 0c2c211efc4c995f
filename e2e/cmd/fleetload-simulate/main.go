// Fleetload-simulate sends a simulated cluster's snapshots and records to an aggregator.
package main

import (
	"context"
	"errors"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/fleetload/fleetload/e2e/sim"
	"github.com/fleetload/fleetload/shared/program"
	"github.com/fleetload/fleetload/shared/token"
)

// The past is sent in long steps, so that a day of it takes seconds.
const pastInterval, liveInterval = 3 * time.Minute, 5 * time.Second

func main() {
	past := program.Duration(26 * time.Hour)
	cmd := &cobra.Command{Use: "fleetload-simulate", Short: "Send a simulated cluster's snapshots and records to an aggregator", Args: cobra.NoArgs}
	flags := cmd.Flags()
	tokenFile := flags.String("token-file", "", "`FILE` that holds an admin's token")
	nodes := flags.Uint("nodes", 24, "how many nodes, each with eight GPUs")
	flags.Var(&past, "past", "how much history to send first")

	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		t, err := token.ReadFile(*tokenFile)
		if err == nil {
			err = simulate(cmd.Context(), t, int(*nodes), time.Duration(past).Round(pastInterval))
		}
		if errors.Is(err, context.Canceled) {
			return nil
		}
		return err
	}
	os.Exit(program.Main(cmd))
}

func simulate(ctx context.Context, t token.Token, nodes int, past time.Duration) error {
	now := time.Now()
	demo, err := sim.StartDemo(t, nodes, now.Add(-past))
	if err != nil {
		return err
	}
	defer demo.Close()
	// One node has a gap in its history, and another has gone silent.
	demo.Off = func(node int, at time.Time) bool {
		ago := now.Sub(at)
		return node == 2 && ago > 3*time.Hour && ago < 4*time.Hour || node == 11 && ago < 50*time.Minute
	}
	if err := demo.Replay(ctx, now, pastInterval); err != nil {
		return err
	}
	return demo.Live(ctx, liveInterval)
}
