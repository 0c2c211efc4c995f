package cluster

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"sync"

	"github.com/google/renameio/v2"
)

// standby is the memo of a folder that has followed another since it was last active.
const standby = "standby"

// memo is a file with the name under which the data folder last held the lease.
// It is kept out of the database, because it is not true of a restored backup.
type memo struct {
	path string
	mu   sync.Mutex
	text string
}

func openMemo(dir string) (*memo, error) {
	path := filepath.Join(dir, "lease")
	text, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		err = nil
	}
	return &memo{path: path, text: string(text)}, err
}

func (m *memo) get() string {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.text
}

func (m *memo) set(text string) (err error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if text != m.text {
		if err = renameio.WriteFile(m.path, []byte(text), 0o600); err == nil {
			m.text = text
		}
	}
	return err
}
