package store

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/google/renameio/v2"
)

// format rises with each change that an earlier release could not read.
const (
	format     = 2
	formatFile = "FORMAT"
	formatLine = "fleetload data %d\n"
)

const databaseName = "badger"

// Dir returns the data folder.
func (s *Store) Dir() string { return s.dir }

func (s *Store) databaseDir() string { return filepath.Join(s.dir, databaseName) }

// prepare checks a folder's format, or marks a new folder with it.
func prepare(dir string) error {
	path := filepath.Join(dir, formatFile)
	text, err := os.ReadFile(path)
	if errors.Is(err, os.ErrNotExist) {
		return create(dir)
	}
	if err != nil {
		return fmt.Errorf("open the data folder: %w", err)
	}
	var found int
	if _, err := fmt.Sscanf(string(text), formatLine, &found); err != nil {
		return fmt.Errorf("%s was not written by fleetload: choose another --data-dir", path)
	}
	return checkFormat(dir, found)
}

func checkFormat(what string, found int) error {
	if found != format {
		return fmt.Errorf("%s is in format %d, and this release reads format %d: use the version that wrote it (nothing was changed)", what, found, format)
	}
	return nil
}

func create(dir string) error {
	// The folder may be a mount point, or hold the settings file, so only what is ours is closed to others.
	if _, err := os.Stat(filepath.Join(dir, databaseName)); err == nil {
		return fmt.Errorf("%s has a database but no %s file, so it is not a whole data folder: choose another --data-dir", dir, formatFile)
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return fmt.Errorf("make the data folder: %w", err)
	}
	return writeFormat(dir)
}

func writeFormat(dir string) error {
	return renameio.WriteFile(filepath.Join(dir, formatFile), fmt.Appendf(nil, formatLine, format), 0o644)
}
