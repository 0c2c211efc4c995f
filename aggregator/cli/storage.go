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

// written is the result of `backup` and of `restore`.
type written struct {
	Path string `json:"path"`
}

func (w written) sheet(title, note string) sheet {
	s := single([]field{{title, "path", text(w.Path)}})
	s.notes = []string{note}
	return s
}

func backupCommand() *cobra.Command {
	var file string
	cmd := &cobra.Command{
		Use:     "backup FILE",
		Short:   "Save a running aggregator whole: history, ledger, tokens and authority",
		Example: "  fleetload backup /mnt/backups/fleetload.backup",
		Args:    requiredArgument(&file),
	}
	return prints(cmd, func(cmd *cobra.Command) (written, error) {
		client, err := connect(cmd)
		if err != nil {
			return written{}, err
		}
		backup, err := client.Backup(cmd.Context())
		if err != nil {
			return written{}, err
		}
		defer backup.Close()
		if err := saveBackup(backup, file); err != nil {
			return written{}, fmt.Errorf("back up to %s: %w", file, err)
		}
		return written{file}, nil
	}, func(w written) sheet { return w.sheet("Saved", "It holds the authority's key, so keep it private.") })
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
	var file string
	cmd := &cobra.Command{
		Use:     "restore FILE",
		Short:   "Make a new data folder from a backup",
		Example: "  fleetload restore fleetload.backup --data-dir /var/lib/fleetload",
		Args:    requiredArgument(&file),
	}
	return prints(cmd, func(cmd *cobra.Command) (written, error) {
		dir, err := dataDir(cmd)
		if err != nil {
			return written{}, err
		}
		backup, err := os.Open(file)
		if err != nil {
			return written{}, err
		}
		defer backup.Close()
		// Closing the file is what ends the restore on Ctrl-C.
		defer context.AfterFunc(cmd.Context(), func() { _ = backup.Close() })()
		if err := store.Restore(backup, dir, zerolog.Nop()); err != nil {
			return written{}, fmt.Errorf("restore %s: %w", file, err)
		}
		return written{dir}, nil
	}, func(w written) sheet {
		return w.sheet("Restored", "Start it with `fleetload serve --data-dir "+w.Path+"`.")
	})
}
