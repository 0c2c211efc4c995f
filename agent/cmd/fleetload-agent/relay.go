package main

import (
	"fmt"
	"net"
	"os"

	"github.com/spf13/cobra"

	"github.com/fleetload/fleetload/agent/container"
)

func relayCommand() *cobra.Command {
	return &cobra.Command{
		Use:    "relay",
		Short:  "Answer the agent's questions to Docker and Podman, on the socket that is standard input",
		Hidden: true,
		Args:   cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			listener, err := net.FileListener(os.Stdin)
			if err != nil {
				return fmt.Errorf("%w; this is for fleetload-agent-engines.socket to start", err)
			}
			return container.Relay(cmd.Context(), listener, "/")
		},
	}
}
