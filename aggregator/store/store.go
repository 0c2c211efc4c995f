// Package store is the aggregator's data folder and the Badger database in it.
//
// A write is atomic, and synced to disk when it returns. A Reader sees one
// moment of the database. Writers must not race for a key: conflicts are not
// detected. A folder in a newer format is refused before anything is written.
package store

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"

	"github.com/dgraph-io/badger/v4"
	"github.com/dgraph-io/badger/v4/options"
	"github.com/rs/zerolog"
)

// ErrTooLarge marks a batch that can never be written.
var ErrTooLarge = badger.ErrTxnTooBig

// Store is safe for concurrent use.
type Store struct {
	dir     string
	minFree int64
	db      *badger.DB
	// failures hears of the errors that Badger only logs, while someone listens.
	failures chan error
	// Badger fails writes that meet a DropPrefix, so they wait for it here.
	dropping sync.RWMutex
}

// Open opens a data folder, making it if need be. The store stops accepting
// data while its filesystem has less than minFree bytes free.
func Open(dir string, minFree int64, log zerolog.Logger) (*Store, error) {
	if err := prepare(dir); err != nil {
		return nil, err
	}
	return open(dir, minFree, log)
}

func open(dir string, minFree int64, log zerolog.Logger) (*Store, error) {
	s := &Store{dir: dir, minFree: minFree, failures: make(chan error)}
	if err := os.MkdirAll(s.databaseDir(), 0o700); err != nil {
		return nil, fmt.Errorf("make the data folder: %w", err)
	}
	if err := s.checkFree(s.reserve()); err != nil {
		return nil, err
	}
	opts := badger.DefaultOptions(s.databaseDir()).
		WithLogger(badgerLog{log, s.failures}).
		WithSyncWrites(true).
		WithDetectConflicts(false).
		WithChecksumVerificationMode(options.OnBlockRead).
		// Blocks come compressed, and without compression the page cache is the only cache needed.
		WithCompression(options.None).
		WithBlockCacheSize(0).
		// Badger keeps up to eight buffers for building tables. At these sizes each is 32 MiB, and triples
		// if outgrown. It holds a memtable of small values, or a table of large ones, which take thrice their size.
		WithMemTableSize(30 << 20).
		WithBaseTableSize(10 << 20).
		WithBlockSize(16 << 10).
		WithNumMemtables(2).
		WithNumCompactors(2).
		WithBaseLevelSize(128 << 20).
		WithValueLogFileSize(64 << 20).
		WithMetricsEnabled(false)
	opts.TableSizeMultiplier = 1

	// A crash can leave empty files, each of which fails one attempt and is mended by it.
	for attempt := 1; ; attempt++ {
		var err error
		switch s.db, err = badger.Open(opts); {
		case err == nil:
			return s, nil
		case strings.Contains(err.Error(), "Create a new file") && attempt < 10:
		case strings.Contains(err.Error(), "Cannot acquire directory lock"):
			return nil, fmt.Errorf("another aggregator is using %s: stop it, or choose another --data-dir", dir)
		default:
			return nil, fmt.Errorf("open the database in %s: %w", dir, err)
		}
	}
}

// Close closes the database. Badger would try a failing write for ever, so Close
// gives up at the first failure, which loses no more than a crash does.
func (s *Store) Close() error {
	closed := make(chan error, 1)
	go func() { closed <- s.db.Close() }()
	select {
	case err := <-closed:
		return err
	case err := <-s.failures:
		return fmt.Errorf("close the database: %w", err)
	}
}

// Drop deletes every key with one of the prefixes, and frees their disk space.
// A Reader opened before it can still Scan them.
func (s *Store) Drop(prefixes ...[]byte) error {
	if len(prefixes) == 0 {
		return nil
	}
	if err := s.checkFree(s.reserve()); err != nil {
		return err
	}
	s.dropping.Lock()
	err := s.db.DropPrefix(prefixes...)
	s.dropping.Unlock()
	// Only the rare value of over 1 MiB is in the value log, which Badger never cleans by itself.
	for err == nil {
		err = s.db.RunValueLogGC(0.5)
	}
	if errors.Is(err, badger.ErrNoRewrite) {
		return nil
	}
	return fmt.Errorf("free disk space: %w", err)
}

type badgerLog struct {
	zerolog.Logger
	failures chan<- error
}

func (l badgerLog) Errorf(f string, v ...any) {
	l.print(zerolog.ErrorLevel, f, v)
	select {
	case l.failures <- fmt.Errorf(f, v...):
	default:
	}
}

func (l badgerLog) Warningf(f string, v ...any) { l.print(zerolog.WarnLevel, f, v) }
func (l badgerLog) Infof(f string, v ...any)    { l.print(zerolog.DebugLevel, f, v) }
func (l badgerLog) Debugf(string, ...any)       {}

func (l badgerLog) print(level zerolog.Level, format string, v []any) {
	l.WithLevel(level).Str("part", "badger").Msgf(strings.TrimSpace(format), v...)
}
