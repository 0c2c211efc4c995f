package cli

import (
	"context"
	"regexp"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/fleetload/fleetload/aggregator/api"
	"github.com/fleetload/fleetload/aggregator/auth"
	"github.com/fleetload/fleetload/shared/record"
)

// addCompletions lets shells complete the values of flags and arguments, some by asking the aggregator.
func addCompletions(cmd *cobra.Command) {
	fixed := func(choices ...string) cobra.CompletionFunc {
		return cobra.FixedCompletions(choices, cobra.ShellCompDirectiveNoFileComp)
	}
	nodes := asking(api.ListNodes, api.NodesInput{}, func(n api.Node) string { return n.Name })
	for name, complete := range map[string]cobra.CompletionFunc{
		"format": fixed(names(formats)...),
		"by":     fixed(api.Groupings[:]...),
		"role":   fixed(names(auth.Roles)...),
		"state":  fixed(names(record.States)...),
		"node":   nodes,
		"queue":  asking(api.ListQueues, api.QueuesInput{}, func(q api.Queue) string { return q.Queue }),
	} {
		if cmd.Flags().Lookup(name) != nil {
			_ = cmd.RegisterFlagCompletionFunc(name, complete) // Fails only for a flag that has its own.
		}
	}
	switch {
	case strings.Contains(cmd.Use, "NODE"):
		cmd.ValidArgsFunction = nodes
	case strings.Contains(cmd.Use, "JOB"):
		cmd.ValidArgsFunction = asking(api.ListJobs, api.JobsInput{Limit: 1000}, func(j api.Job) string { return j.Job })
	case strings.Contains(cmd.Use, "IMPORT"):
		cmd.ValidArgsFunction = asking(api.ListImports, api.None{}, func(i api.Import) string { return i.ID })
	case !strings.Contains(cmd.Use, "FILE"):
		cmd.ValidArgsFunction = cobra.NoFileCompletions
	}
	for _, sub := range cmd.Commands() {
		addCompletions(sub)
	}
}

func names[S ~string](values []S) (texts []string) {
	for _, v := range values {
		texts = append(texts, string(v))
	}
	return texts
}

// Some shells expand what they are offered, so a name with anything else in it is not.
var plainName = regexp.MustCompile(`^[\w./:+@-]+$`)

// asking completes from an operation's rows. Without an aggregator there is nothing to offer.
func asking[In, Row any](op api.Operation[In, []Row], in In, name func(Row) string) cobra.CompletionFunc {
	return func(cmd *cobra.Command, _ []string, typed string) (choices []string, _ cobra.ShellCompDirective) {
		var rows []Row
		ctx, cancel := context.WithTimeout(cmd.Context(), 2*time.Second)
		defer cancel()
		if client, err := connect(cmd); err == nil {
			rows, _ = op.Call(ctx, client, in)
		}
		for _, row := range rows {
			if choice := name(row); strings.HasPrefix(choice, typed) && plainName.MatchString(choice) {
				choices = append(choices, choice)
			}
		}
		return choices, cobra.ShellCompDirectiveNoFileComp
	}
}
