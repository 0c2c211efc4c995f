// Package program is what fleetload's two programs have in common as
// programs: settings, logging, signals and the way they fail.
package program

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"runtime/debug"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/fleetload/fleetload/shared/token"
)

// Main runs a command until it ends or a signal cancels its context, and
// returns the exit status. A failure is one message on standard error.
func Main(root *cobra.Command) int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop) // A second signal ends the program at once.

	addManual(root)
	root.Version = Version()
	root.SilenceErrors, root.SilenceUsage = true, true
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w; see `%s --help`", err, cmd.CommandPath())
	})
	if err := root.ExecuteContext(ctx); err != nil {
		fmt.Fprintf(os.Stderr, "%s: %s\n", root.Name(), Printable(token.Redact(err.Error())))
		return 1
	}
	return 0
}

// Arguments checks the number of a command's arguments, and shows its usage if it is wrong.
func Arguments(least, most int) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if len(args) < least || len(args) > most {
			return fmt.Errorf("wrong number of arguments; use `%s`", cmd.UseLine())
		}
		return nil
	}
}

// version is set by the Makefile, through the linker.
var version string

// Version returns the version that the program was built as, or else that of its module.
func Version() string {
	if info, ok := debug.ReadBuildInfo(); ok && version == "" {
		return strings.TrimPrefix(info.Main.Version, "v")
	}
	return version
}
