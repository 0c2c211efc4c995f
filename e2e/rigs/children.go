package rigs

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// Children returns the ids of a process's children.
func Children(tb testing.TB, pid int) (children []int) {
	tb.Helper()
	statuses, err := filepath.Glob("/proc/[0-9]*/status")
	require.NoError(tb, err)
	for _, path := range statuses {
		status, _ := os.ReadFile(path) // The process may have ended.
		if strings.Contains(string(status), fmt.Sprintf("\nPPid:\t%d\n", pid)) {
			child, err := strconv.Atoi(filepath.Base(filepath.Dir(path)))
			require.NoError(tb, err)
			children = append(children, child)
		}
	}
	return children
}
