// Package cli is the fleetload command. Apart from serve and restore, each
// subcommand calls one operation of the api package and prints its result.
package cli

import (
	"bytes"
	"cmp"
	"encoding/json"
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
		adviseCommand(), placeCommand(), retireCommand(), estimateCommand(),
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

// calls makes a command call an operation with the input that its flags have
// filled in, and print the result. Tables and CSV come from the sheet.
func calls[In, Out any](cmd *cobra.Command, op api.Operation[In, Out], in *In, describe func(Out) sheet) *cobra.Command {
	printsJSON(cmd, func(cmd *cobra.Command) ([]byte, error) {
		client, err := connect(cmd)
		if err != nil {
			return nil, err
		}
		defer client.Close()
		return op.CallJSON(cmd.Context(), client, *in)
	}, describe)
	if op.Changes {
		return cmd
	}
	return watchable(cmd)
}

// prints is calls for a command that works out its result in some other way.
func prints[Out any](cmd *cobra.Command, result func(*cobra.Command) (Out, error), describe func(Out) sheet) *cobra.Command {
	return printsJSON(cmd, func(cmd *cobra.Command) ([]byte, error) {
		out, err := result(cmd)
		if err != nil {
			return nil, err
		}
		data, err := json.Marshal(out)
		return append(data, '\n'), err
	}, describe)
}

func printsJSON[Out any](cmd *cobra.Command, result func(*cobra.Command) ([]byte, error), describe func(Out) sheet) *cobra.Command {
	format := cmd.Flags().String("format", "table", "table, json or csv")
	if cmd.Args == nil {
		cmd.Args = program.Arguments(0, 0)
	}
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		format := strings.ToLower(*format)
		if format != "table" && format != "json" && format != "csv" {
			return fmt.Errorf("%q is not a format: choose table, json or csv", format)
		}
		data, err := result(cmd)
		if err != nil {
			return err
		}
		if format == "json" {
			var indented bytes.Buffer
			if err = json.Indent(&indented, data, "", "  "); err == nil {
				_, err = indented.WriteTo(cmd.OutOrStdout())
			}
			return err
		}
		var out Out
		if err := json.Unmarshal(data, &out); err != nil {
			return err
		}
		if format == "csv" {
			return describe(out).writeCSV(cmd.OutOrStdout())
		}
		return describe(out).writeTable(cmd.OutOrStdout(), screenOf(cmd.OutOrStdout()), cmd.ErrOrStderr())
	}
	return cmd
}

// requiredArgument stores a command's one argument.
func requiredArgument(into *string) cobra.PositionalArgs {
	return cobra.MatchAll(program.Arguments(1, 1), optionalArgument(into))
}

// optionalArgument stores a command's one argument, if it is given.
func optionalArgument(into *string) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		*into = cmp.Or(args...)
		return program.Arguments(0, 1)(cmd, args)
	}
}

func addSelect(cmd *cobra.Command, f *api.Filter) {
	cmd.Flags().StringArrayVar(&f.Select, "select", nil, "only nodes with the label `KEY=VALUE`; may be repeated")
}
