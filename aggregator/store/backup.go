package store

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/fxamacker/cbor/v2"
	"github.com/klauspost/compress/zstd"
	"github.com/rs/zerolog"
)

// A backup is a line that names the format, then one zstd frame of CBOR pairs
// of key and value, ending with an empty pair. Badger's own backup reads in
// several transactions, and would load a file that was cut short.
const backupLine = "fleetload backup %d\n"

// These bound the memory that a damaged backup can take. Badger stores no value over 64 MiB.
const (
	maxPairBytes   = 65 << 20
	maxWindowBytes = 32 << 20
)

type pair struct {
	_          struct{} `cbor:",toarray"`
	Key, Value []byte
}

// Backup writes one moment of the whole database.
func (s *Store) Backup(w io.Writer) error {
	if _, err := fmt.Fprintf(w, backupLine, format); err != nil {
		return err
	}
	compressor, err := zstd.NewWriter(w, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderConcurrency(1))
	if err != nil {
		return err
	}
	r := s.Read()
	defer r.Close()
	encoder := cbor.NewEncoder(compressor)
	if err := r.Scan(nil, nil, func(key, value []byte) error { return encoder.Encode(pair{Key: key, Value: value}) }); err != nil {
		return err
	}
	return errors.Join(encoder.Encode(pair{}), compressor.Close())
}

// Restore makes a data folder from a backup. The folder must be new or empty,
// and is left so if the backup is not whole.
func Restore(backup io.Reader, dir string, log zerolog.Logger) error {
	if entries, _ := os.ReadDir(dir); len(entries) > 1 || len(entries) == 1 && entries[0].Name() != "lost+found" {
		return fmt.Errorf("%s is not empty: restore into a new folder", dir)
	}
	if err := load(backup, dir, log); err != nil {
		return errors.Join(err, os.RemoveAll(filepath.Join(dir, databaseName)))
	}
	return writeFormat(dir) // Last, so that an interrupted restore is never served.
}

func load(backup io.Reader, dir string, log zerolog.Logger) error {
	s, err := open(dir, 512<<20, log)
	if err != nil {
		return err
	}
	var batch Batch
	err = readBackup(backup, func(p pair) error {
		if batch.Set(p.Key, p.Value); batch.Full() {
			return s.Write(&batch)
		}
		return nil
	})
	if err == nil {
		err = s.Write(&batch)
	}
	return errors.Join(err, s.Close())
}

// CheckBackup reads a backup to its end, and reports whether it is whole.
func CheckBackup(backup io.Reader) error {
	return readBackup(backup, func(pair) error { return nil })
}

func readBackup(backup io.Reader, f func(pair) error) error {
	buffered := bufio.NewReader(backup)
	var found int
	if _, err := fmt.Fscanf(buffered, backupLine, &found); err != nil {
		return errors.New("this is not a file written by `fleetload backup`")
	}
	if err := checkFormat("the backup", found); err != nil {
		return err
	}
	decompressor, err := zstd.NewReader(buffered, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxWindowBytes))
	if err != nil {
		return err
	}
	defer decompressor.Close()

	// Reading on to the end of the frame verifies its checksum.
	budget := &io.LimitedReader{R: decompressor}
	for decoder, ended := cbor.NewDecoder(budget), false; ; {
		var p pair
		budget.N = maxPairBytes
		switch err := decoder.Decode(&p); {
		case ended && errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return fmt.Errorf("the backup is damaged or cut short: %w", err)
		}
		if ended = len(p.Key) == 0; !ended {
			if err := f(p); err != nil {
				return err
			}
		}
	}
}
