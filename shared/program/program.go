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
	"time"

	"github.com/rs/zerolog"
	"github.com/spf13/cobra"
	"golang.org/x/term"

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

// LogLevel is the setting for how much to log.
type LogLevel struct{ zerolog.Level }

// AddLogLevel gives a command the --log-level flag.
func AddLogLevel(cmd *cobra.Command) *LogLevel {
	level := &LogLevel{zerolog.InfoLevel}
	cmd.Flags().Var(level, "log-level", "debug, info, warn or error")
	return level
}

// Set implements pflag.Value.
func (l *LogLevel) Set(text string) error {
	level, err := zerolog.ParseLevel(text)
	if err != nil || level < zerolog.DebugLevel || level > zerolog.ErrorLevel {
		return fmt.Errorf("%q is not debug, info, warn or error", text)
	}
	l.Level = level
	return nil
}

// Type implements pflag.Value.
func (*LogLevel) Type() string { return "level" }

// Logger writes to standard error: readable lines on a terminal, JSON elsewhere.
func (l *LogLevel) Logger() zerolog.Logger {
	log := zerolog.New(os.Stderr)
	if term.IsTerminal(int(os.Stderr.Fd())) {
		log = log.Output(zerolog.ConsoleWriter{Out: os.Stderr, TimeFormat: time.TimeOnly})
	}
	return log.Level(l.Level).With().Timestamp().Logger()
}
