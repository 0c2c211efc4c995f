package main

import (
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/fleetload/fleetload/agent/control"
	"github.com/fleetload/fleetload/shared/program"
)

func releaseCommand() *cobra.Command {
	var s settings
	period := program.Duration(time.Hour)
	cmd := &cobra.Command{
		Use:     "release",
		Short:   "Have the running agent let go of the GPU driver, for a reset or an upgrade",
		Example: "  fleetload-agent release && nvidia-smi --gpu-reset; fleetload-agent resume",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if period == 0 {
				return errors.New("--for is 0: give the time that the work needs, such as 30m")
			}
			done := fmt.Sprintf("The GPU driver is released for %s, or until `fleetload-agent resume`.", &period)
			return s.tellAgent(cmd, control.Request{Release: time.Duration(period)}, done)
		},
	}
	s.addSettings(cmd)
	showOnly(cmd, "state-dir")
	cmd.Flags().Var(&period, "for", "how long until the agent takes the driver again by itself")
	return cmd
}

func resumeCommand() *cobra.Command {
	var s settings
	cmd := &cobra.Command{
		Use:   "resume",
		Short: "Have the running agent read the GPUs again after `release`",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return s.tellAgent(cmd, control.Request{Resume: true}, "The GPUs will be in the next snapshot.")
		},
	}
	s.addSettings(cmd)
	showOnly(cmd, "state-dir")
	return cmd
}

func (s *settings) tellAgent(cmd *cobra.Command, request control.Request, done string) error {
	_, err := control.Ask(s.stateDir, request)
	if errors.Is(err, control.ErrNoAgent) {
		return fmt.Errorf("%w; use sudo for the packaged service, or name the folder with --state-dir", err)
	} else if err == nil {
		cmd.PrintErrln(done)
	}
	return err
}
