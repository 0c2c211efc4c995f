package program

import (
	"os"
	"path/filepath"
)

// ConfigDir returns where a program's settings belong: under /etc for root,
// and otherwise in the user's home.
func ConfigDir(name string) string { return folder("/etc", "XDG_CONFIG_HOME", ".config", name) }

// StateDir is ConfigDir for what a program stores.
func StateDir(name string) string { return folder("/var/lib", "XDG_STATE_HOME", ".local/state", name) }

func folder(system, variable, inHome, name string) string {
	if dir := os.Getenv(variable); filepath.IsAbs(dir) {
		return filepath.Join(dir, name)
	}
	if home, err := os.UserHomeDir(); err == nil && os.Geteuid() != 0 {
		return filepath.Join(home, inHome, name)
	}
	return filepath.Join(system, name)
}
