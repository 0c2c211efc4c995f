package slurm

import (
	"bufio"
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"time"
)

// A runner runs one of Slurm's commands and gives its output to read.
// What was read counts only if there is no error.
type runner func(ctx context.Context, read func(io.Reader) error, command ...string) error

func checkCommands() error {
	for _, name := range []string{"scontrol", "squeue", "sacct", "sacctmgr"} {
		if _, err := exec.LookPath(name); err != nil {
			return fmt.Errorf("%s is not on the PATH: run this on a machine of the Slurm cluster, with Slurm's commands on the PATH", name)
		}
	}
	return nil
}

func runCommand(ctx context.Context, read func(io.Reader) error, command ...string) error {
	stoppable, stop := context.WithCancel(ctx)
	defer stop()
	cmd := exec.CommandContext(stoppable, command[0], command[1:]...)
	var complaint strings.Builder
	cmd.Env, cmd.Stderr, cmd.WaitDelay = environment(), &complaint, time.Second
	output, err := cmd.StdoutPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		return fmt.Errorf("%s: %w", command[0], err)
	}
	// Where the command is a script, its children outlive it and keep the pipe open.
	context.AfterFunc(stoppable, func() { output.Close() })
	if err = read(output); err != nil {
		stop()
	}
	switch exit := cmd.Wait(); {
	case ctx.Err() != nil:
		return fmt.Errorf("%s did not answer in time: %w", command[0], ctx.Err())
	case err != nil:
		return fmt.Errorf("%s: %w", command[0], err)
	case exit != nil:
		lines := strings.Split(strings.TrimSpace(complaint.String()), "\n")
		return fmt.Errorf("%s failed: %s", command[0], cmp.Or(strings.Join(lines[max(len(lines)-2, 0):], "; "), exit.Error()))
	default:
		return nil
	}
}

// environment fixes the format of times, and drops the variables that would hide jobs or choose another cluster.
func environment() []string {
	kept := slices.DeleteFunc(os.Environ(), func(variable string) bool {
		return slices.ContainsFunc([]string{"SQUEUE_", "SACCT_", "SCONTROL_", "SLURM_CLUSTERS=", "SLURM_BITSTR_LEN="}, func(prefix string) bool {
			return strings.HasPrefix(variable, prefix)
		})
	})
	return append(kept, "TZ=UTC", "LC_ALL=C", "SLURM_TIME_FORMAT=%s")
}

func formatTime(t time.Time) string {
	return time.Unix(max(t.Unix(), 1), 0).UTC().Format("2006-01-02T15:04:05")
}

func newScanner(r io.Reader) *bufio.Scanner {
	scanner := bufio.NewScanner(r)
	scanner.Buffer(make([]byte, 64<<10), maxLineBytes)
	return scanner
}

// eachLine runs a command, and visits each line that it prints. A line lasts only for the visit.
func (s *scheduler) eachLine(ctx context.Context, visit func(line []byte), command ...string) error {
	return s.run(ctx, func(output io.Reader) error {
		scanner := newScanner(output)
		for scanner.Scan() {
			visit(scanner.Bytes())
		}
		return scanner.Err()
	}, command...)
}

// lines runs a command that prints little.
func (s *scheduler) lines(ctx context.Context, command ...string) (lines []string, err error) {
	err = s.eachLine(ctx, func(line []byte) { lines = append(lines, string(line)) }, command...)
	return lines, err
}
