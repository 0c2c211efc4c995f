package program

import (
	"fmt"
	"os"
	"time"

	"github.com/rs/zerolog"
	"github.com/spf13/cobra"
	"golang.org/x/term"
)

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
