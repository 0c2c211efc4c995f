package cli

import (
	"fmt"
	"io"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/fleetload/fleetload/shared/program"
)

// watchable gives a command that changes nothing the --watch flag.
func watchable(cmd *cobra.Command) *cobra.Command {
	var every program.Duration
	cmd.Flags().Var(&every, "watch", "show it again every 2s, or as in --watch=30s, until Ctrl-C")
	cmd.Flags().Lookup("watch").NoOptDefVal = "2s"
	once := cmd.RunE
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if every == 0 {
			return once(cmd, args)
		}
		return watch(cmd, max(time.Duration(every), 100*time.Millisecond), func() error { return once(cmd, args) })
	}
	return cmd
}

// watch repeats a command. Once that has worked, a failure is shown and tried again, as while the aggregator restarts.
func watch(cmd *cobra.Command, every time.Duration, run func() error) error {
	out := &redrawn{Writer: cmd.OutOrStdout()}
	if screenOf(out.Writer).width > 0 {
		cmd.SetOut(out)
	}
	for first := true; ; first = false {
		out.stale = true
		if err := run(); err != nil && cmd.Context().Err() == nil {
			if first {
				return err
			}
			fmt.Fprintln(cmd.ErrOrStderr(), program.Printable(err.Error()))
		}
		select {
		case <-cmd.Context().Done():
			return nil
		case <-time.After(every):
		}
	}
}

// redrawn clears a terminal only once there is something to put in place of what it shows.
type redrawn struct {
	io.Writer
	stale bool
}

func (f *redrawn) Write(data []byte) (int, error) {
	if f.stale {
		f.stale = false
		fmt.Fprint(f.Writer, "\x1b[H\x1b[2J")
	}
	return f.Writer.Write(data)
}

// Fd lets screenOf find the terminal, which is standard output.
func (*redrawn) Fd() uintptr { return os.Stdout.Fd() }
