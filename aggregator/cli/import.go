package cli

import (
	"time"

	"github.com/spf13/cobra"

	"github.com/fleetload/fleetload/aggregator/api"
	"github.com/fleetload/fleetload/shared/program"
)

func importCommand() *cobra.Command {
	var job importJob
	cmd := &cobra.Command{
		Use:   "import FILE",
		Short: "Add records from a CSV, JSON Lines or sacct file, which may be gzipped; - is standard input",
		Long: "Add records from a CSV, JSON Lines or sacct file, which may be gzipped; - is standard input.\n" +
			"The whole file is checked before any of it is stored, and importing it again changes nothing.",
		Example: "  fleetload import jobs.csv\n" +
			"  sacct -aDP -S 2026-01-01 -o ALL | fleetload import --sacct -\n" +
			"  fleetload import list\n  fleetload import undo jobs.csv",
		Args: program.Arguments(1, 1),
	}
	flags := cmd.Flags()
	flags.BoolVar(&job.sacct, "sacct", false, "the file is the output of sacct -P, with its header")
	flags.BoolVar(&job.dryRun, "dry-run", false, "check the file and say what it holds, but store nothing")
	flags.StringVar(&job.timezone, "timezone", "", "the `ZONE` of times that have none, such as Europe/Oslo (default: this machine's)")
	flags.StringVar(&job.cluster, "cluster", "", "the `NAME` of the cluster, for records that have none")
	cmd.AddCommand(importListCommand(), importUndoCommand())
	return prints(cmd, func(cmd *cobra.Command) (imported, error) { return job.run(cmd, cmd.Flags().Arg(0)) }, importedSheet)
}

// imported is the result of `import`.
type imported struct {
	ID      string    `json:"id"`
	Name    string    `json:"name"`
	Records int       `json:"records"`
	New     *int      `json:"new"` // Those that the ledger did not have. Null after a dry run.
	From    time.Time `json:"from,omitzero"`
	To      time.Time `json:"to,omitzero"`
	Notes   []string  `json:"notes,omitempty"` // What the totals will lack.
}

func importedSheet(i imported) sheet {
	s := single([]field{
		{"Import", "id", text(i.ID)},
		{"File", "name", text(i.Name)},
		{"Records", "records", plain(i.Records)},
		{"New", "new", maybe(i.New, plain)},
		{"From", "from", moment(i.From)},
		{"To", "to", moment(i.To)},
	})
	if s.notes = i.Notes; i.New == nil {
		s.notes = append(s.notes, "This was a dry run: nothing was stored.")
	}
	return s
}

func importFields(i api.Import) []field {
	return []field{
		{"IMPORT", "id", text(i.ID)},
		{"FILE", "name", text(i.Name)},
		{"IMPORTED", "imported", moment(i.Imported)},
		{"RECORDS", "records", plain(i.Records)},
		{"STATE", "state", text(i.State)},
	}
}

func importListCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "list", Short: "List the imports", Example: "  fleetload import list"}
	return calls(cmd, api.ListImports, &api.None{}, func(all []api.Import) sheet { return list(all, importFields).orNote("Nothing has been imported.") })
}

func importUndoCommand() *cobra.Command {
	var in api.UndoInput
	cmd := &cobra.Command{
		Use:     "undo IMPORT",
		Short:   "Withdraw an import, named by its id or its file, which restores the totals from before it",
		Example: "  fleetload import undo jobs.csv",
		Args:    requiredArgument(&in.ID),
	}
	return calls(cmd, api.UndoImport, &in, func(i api.Import) sheet { return list([]api.Import{i}, importFields) })
}
