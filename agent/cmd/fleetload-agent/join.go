package main

import (
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	"github.com/google/renameio/v2"
	"github.com/spf13/cobra"

	"github.com/fleetload/fleetload/agent/courier"
	"github.com/fleetload/fleetload/shared/program"
	"github.com/fleetload/fleetload/shared/token"
)

func joinCommand() *cobra.Command {
	var s settings
	cmd := &cobra.Command{
		Use:     "join TOKEN",
		Short:   "Check a token against its aggregator, and save it for `run`",
		Long:    "Check a token against its aggregator, and save it for `run`.\nGive - to read it from standard input, where other users cannot see it.",
		Example: "  fleetload-agent join - < agent.token",
		Args:    program.Arguments(1, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			text := args[0]
			if text == "-" {
				data, err := io.ReadAll(io.LimitReader(cmd.InOrStdin(), 1<<16))
				if text = string(data); err != nil {
					return err
				}
			}
			node, err := s.join(cmd.Context(), text)
			if err == nil {
				cmd.PrintErrf("Joined as %s, and saved the token in %s. Start the agent with `fleetload-agent run`.\n", node, s.tokenFile)
			}
			return err
		},
	}
	s.addSettings(cmd)
	return cmd
}

func (s *settings) join(ctx context.Context, text string) (node string, err error) {
	given, err := token.Parse(text)
	if err != nil {
		return "", err
	}
	t, node, err := s.resolve(given)
	if err != nil {
		return "", err
	}
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	if err := courier.Check(ctx, t, node); err != nil {
		return "", err
	}

	if err = os.MkdirAll(filepath.Dir(s.tokenFile), 0o755); err == nil {
		err = renameio.WriteFile(s.tokenFile, []byte(t.Encode()+"\n"), 0o600, renameio.WithStaticPermissions(0o600))
	}
	if err != nil {
		return "", fmt.Errorf("save the token: %w; choose another place with --token-file", err)
	}
	return node, nil
}
