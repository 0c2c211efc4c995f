package cli

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strings"

	quickjson "github.com/goccy/go-json"
	"github.com/spf13/cobra"

	"github.com/fleetload/fleetload/aggregator/api"
	"github.com/fleetload/fleetload/shared/program"
)

// format is the value of --format.
type format string

const asTable, asJSON, asCSV format = "table", "json", "csv"

var formats = []format{asTable, asJSON, asCSV}

func (f *format) Set(text string) error {
	if *f = format(strings.ToLower(text)); !slices.Contains(formats, *f) {
		return fmt.Errorf("%q is not a format: choose table, json or csv", text)
	}
	return nil
}

func (f *format) String() string { return string(*f) }
func (*format) Type() string     { return "string" }

func formatOf(cmd *cobra.Command) format { return format(cmd.Flag("format").Value.String()) }

// runs makes a command run a function that prints its result with ask or show.
func runs(cmd *cobra.Command, run func(*cobra.Command) error) *cobra.Command {
	cmd.Flags().Var(new(asTable), "format", "table, json or csv")
	if cmd.Args == nil {
		cmd.Args = program.Arguments(0, 0)
	}
	cmd.RunE = func(cmd *cobra.Command, _ []string) error { return run(cmd) }
	return cmd
}

// calls makes a command call an operation with the input that its flags have filled in, and print the result.
func calls[In, Out any](cmd *cobra.Command, op api.Operation[In, Out], in *In, describe func(Out) sheet) *cobra.Command {
	runs(cmd, func(cmd *cobra.Command) error { return ask(cmd, op, *in, describe) })
	if op.Changes {
		return cmd
	}
	return watchable(cmd)
}

// callsWithUnmatched is calls, and then names the team members and prices that match nothing.
// It does so in every format, since they make a bill wrong.
func callsWithUnmatched[In, Out any](cmd *cobra.Command, op api.Operation[In, Out], in *In, describe func(Out) sheet) *cobra.Command {
	return watchable(runs(cmd, func(cmd *cobra.Command) error {
		if err := ask(cmd, op, *in, describe); err != nil {
			return err
		}
		notes, err := call(cmd, api.ListUnmatched, api.None{})
		writeNotes(cmd.ErrOrStderr(), notes)
		return err
	}))
}

// prints is calls for a command that works out its result in some other way.
func prints[Out any](cmd *cobra.Command, result func(*cobra.Command) (Out, error), describe func(Out) sheet) *cobra.Command {
	return runs(cmd, func(cmd *cobra.Command) error {
		out, err := result(cmd)
		if err != nil {
			return err
		}
		return show(cmd, out, describe)
	})
}

// ask calls an operation and prints its result. JSON is the aggregator's own, and is never decoded.
func ask[In, Out any](cmd *cobra.Command, op api.Operation[In, Out], in In, describe func(Out) sheet) error {
	if formatOf(cmd) != asJSON {
		out, err := call(cmd, op, in)
		if err != nil {
			return err
		}
		return show(cmd, out, describe)
	}
	client, err := connect(cmd)
	if err != nil {
		return err
	}
	defer client.Close()
	data, err := op.CallJSON(cmd.Context(), client, in)
	if err != nil {
		return err
	}
	return writeIndented(cmd.OutOrStdout(), data)
}

func call[In, Out any](cmd *cobra.Command, op api.Operation[In, Out], in In) (out Out, err error) {
	client, err := connect(cmd)
	if err != nil {
		return out, err
	}
	defer client.Close()
	return op.Call(cmd.Context(), client, in)
}

// show prints a result. Tables and CSV come from its sheet.
func show[Out any](cmd *cobra.Command, out Out, describe func(Out) sheet) error {
	switch w := cmd.OutOrStdout(); formatOf(cmd) {
	case asJSON:
		data, err := json.Marshal(out)
		if err != nil {
			return err
		}
		return writeIndented(w, data)
	case asCSV:
		s := describe(out)
		defer writeNotes(cmd.ErrOrStderr(), s.notes)
		return s.writeCSV(w)
	default:
		return describe(out).writeTable(w, screenOf(w), cmd.ErrOrStderr())
	}
}

func writeIndented(w io.Writer, data []byte) error {
	var indented bytes.Buffer
	if err := quickjson.Indent(&indented, bytes.TrimSpace(program.PrintableJSON(data)), "", "  "); err != nil {
		return err
	}
	indented.WriteByte('\n')
	_, err := indented.WriteTo(w)
	return err
}
