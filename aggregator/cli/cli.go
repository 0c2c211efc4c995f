// Package cli is the fleetload command. Apart from serve and restore, each
// subcommand calls one operation of the api package and prints its result.
package cli

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/fleetload/fleetload/aggregator/api"
	"github.com/fleetload/fleetload/shared/program"
	"github.com/fleetload/fleetload/shared/token"
)

// Command returns the root of the command tree.
func Command() *cobra.Command {
	root := &cobra.Command{
		Use:   "fleetload",
		Short: "See who holds what on a shared CPU and GPU cluster, and how much of it they use",
		Long: "See who holds what on a shared CPU and GPU cluster, and how much of it they use.\n\n" +
			"Commands find their aggregator through --data-dir on its own machine, or FLEETLOAD_TOKEN anywhere.",
		Example: "  fleetload serve\n  fleetload status\n  fleetload usage --by user --since 30d",
	}
	root.PersistentFlags().String(dataDirFlag, program.StateDir("fleetload"), "the aggregator's data `DIR`")
	root.AddCommand(
		serveCommand(), tokenCommand(),
		statusCommand(), nodesCommand(), gpusCommand(), jobsCommand(), queuesCommand(), historyCommand(), peakCommand(),
		usageCommand(), idleCommand(), importCommand(), sourceCommand(), decommissionCommand(),
		adviseCommand(), placeCommand(), retireCommand(), pipelinesCommand(), estimateCommand(),
		flushCommand(), backupCommand(), restoreCommand(),
	)
	addCompletions(root)
	for _, group := range root.Commands() {
		for _, sub := range group.Commands() {
			for line := range strings.SplitSeq(sub.Example, "\n") {
				if strings.Contains(line, sub.CommandPath()) && !strings.Contains(group.Example, sub.CommandPath()) {
					group.Example = strings.TrimPrefix(group.Example+"\n"+line, "\n")
				}
			}
		}
	}
	return root
}

const dataDirFlag = "data-dir"

func dataDir(cmd *cobra.Command) (string, error) {
	err := program.FromEnvironment(cmd.Flags(), dataDirFlag)
	return cmd.Flag(dataDirFlag).Value.String(), err
}

// connect finds the aggregator: by the --data-dir flag, by FLEETLOAD_TOKEN, or in the usual data folder.
func connect(cmd *cobra.Command) (*api.Client, error) {
	if text := os.Getenv("FLEETLOAD_TOKEN"); text != "" && !cmd.Flag(dataDirFlag).Changed {
		t, err := token.Parse(text)
		if err != nil {
			return nil, fmt.Errorf("FLEETLOAD_TOKEN: %w", err)
		}
		return api.NewClient(t), nil
	}
	dir, err := dataDir(cmd)
	if err != nil {
		return nil, err
	}
	switch t, err := token.ReadFile(filepath.Join(dir, api.OwnerTokenFile)); {
	case errors.Is(err, os.ErrNotExist):
		return nil, fmt.Errorf("no aggregator has run in %s: start `fleetload serve`, name its folder with --data-dir, or set FLEETLOAD_TOKEN", dir)
	case err != nil:
		return nil, fmt.Errorf("%w; run this as the folder's owner, or set FLEETLOAD_TOKEN", err)
	default:
		return api.NewClient(t), nil
	}
}
