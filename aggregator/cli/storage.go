package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/google/renameio/v2"
	"github.com/rs/zerolog"
	"github.com/spf13/cobra"

	"github.com/fleetload/fleetload/aggregator/api"
	"github.com/fleetload/fleetload/aggregator/store"
	"github.com/fleetload/fleetload/shared/program"
)

func storageFields(s api.Storage) []field {
	return []field{{"Data folder", "used_bytes", size(s.UsedBytes)}, {"Free disk", "free_bytes", size(s.FreeBytes)}}
}

func flushCommand() *cobra.Command {
	var in api.FlushInput
	cmd := &cobra.Command{
		Use:     "flush",
		Short:   "Store now what the aggregator would store within five minutes",
		Example: "  fleetload flush --merge",
	}
	cmd.Flags().BoolVar(&in.Merge, "merge", false, "also pack recent history and apply retention, which otherwise happens every four hours")
	return calls(cmd, api.Flush, &in, func(s api.Storage) sheet { return single(storageFields(s)) })
}

func backupCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "backup FILE",
		Short:   "Save a running aggregator whole: history, ledger, tokens and authority",
		Example: "  fleetload backup /mnt/backups/fleetload.backup",
		Args:    program.Arguments(1, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			client, err := connect(cmd)
			if err != nil {
				return err
			}
			backup, err := client.Backup(cmd.Context())
			if err != nil {
				return err
			}
			defer backup.Close()
			if err := saveBackup(backup, args[0]); err != nil {
				return fmt.Errorf("back up to %s: %w", args[0], err)
			}
			cmd.PrintErrf("Saved %s. It holds the authority's key, so keep it private.\n", args[0])
			return nil
		},
	}
}

// saveBackup replaces the file only with a backup that is whole.
func saveBackup(backup io.Reader, path string) (err error) {
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return errors.New("it is not a plain file")
	}
	file, err := renameio.NewPendingFile(path, renameio.WithTempDir(filepath.Dir(path)), renameio.WithStaticPermissions(0o600))
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, file.Cleanup()) }()
	if err := store.CheckBackup(io.TeeReader(backup, file)); err != nil {
		return err
	}
	return file.CloseAtomicallyReplace()
}

func restoreCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "restore FILE",
		Short:   "Make a new data folder from a backup",
		Example: "  fleetload restore fleetload.backup --data-dir /var/lib/fleetload",
		Args:    program.Arguments(1, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			dir, err := dataDir(cmd)
			if err != nil {
				return err
			}
			backup, err := os.Open(args[0])
			if err != nil {
				return err
			}
			defer backup.Close()
			// Closing the file is what ends the restore on Ctrl-C.
			defer context.AfterFunc(cmd.Context(), func() { _ = backup.Close() })()
			if err := store.Restore(backup, dir, zerolog.Nop()); err != nil {
				return fmt.Errorf("restore %s: %w", args[0], err)
			}
			cmd.PrintErrf("Restored. Start it with `fleetload serve --data-dir %s`.\n", dir)
			return nil
		},
	}
}
