// Fleetload-simulate sends a simulated fleet's snapshots to an aggregator.
package main

import (
	"cmp"
	"context"
	"errors"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/fleetload/fleetload/e2e/sim"
	"github.com/fleetload/fleetload/shared/program"
	"github.com/fleetload/fleetload/shared/token"
)

func main() {
	shape := sim.Shape{Seed: 1, JobTime: time.Hour, Interval: 10 * time.Second}
	past := program.Duration(15 * time.Minute)
	cmd := &cobra.Command{Use: "fleetload-simulate", Short: "Send a simulated fleet's snapshots to an aggregator", Args: cobra.NoArgs}
	flags := cmd.Flags()
	tokenFile := flags.String("token-file", "", "`FILE` that holds an agent's token")
	nodes := flags.Uint("nodes", 100, "how many nodes")
	gpus := flags.Uint8("gpus", 8, "how many GPUs on each")
	flags.Var(&past, "past", "how much history to send first")

	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		t, err := token.ReadFile(*tokenFile)
		if err != nil {
			return err
		}
		shape.GPUs, shape.Slots = int(*gpus), max(int(*gpus)/2, 1)
		fleet, err := sim.Connect(t, shape, int(*nodes))
		if err != nil {
			return err
		}
		defer fleet.Close()
		for at := time.Now().Add(-time.Duration(past)); err == nil; at = at.Add(shape.Interval) {
			err = cmp.Or(cmd.Context().Err(), fleet.Step(cmd.Context(), at))
		}
		if errors.Is(err, context.Canceled) {
			return nil
		}
		return err
	}
	os.Exit(program.Main(cmd))
}
