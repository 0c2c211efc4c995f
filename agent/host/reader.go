// Package host measures a machine as a whole: CPU, memory, swap, pressure,
// disk and network traffic, filesystems, and the directories that it is given.
//
// Counters are the kernel's own cumulative integers. What cannot be read is
// left unknown, and a Reader with a root never substitutes the figures of the
// machine it runs on. Read returns by its deadline even if a call hangs; a hang
// is waited for once and spoils no other reading.
package host

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/shirou/gopsutil/v3/common"

	"github.com/fleetload/fleetload/agent/guard"
	"github.com/fleetload/fleetload/shared/frame"
	"github.com/fleetload/fleetload/shared/snapshot"
)

// patience is the longest that Read waits, whatever its deadline, so that a
// newly dead mount leaves the caller time for its other readings.
const patience = time.Second

var errStuck = errors.New("the call has not returned")

// Reader reads one machine. It is not safe for concurrent use.
type Reader struct {
	counters    *counters // Touched only within call.
	call        guard.Call[outcome[frame.Readings]]
	filesystems *filesystems
	directories []*directory
}

// outcome is what a guarded call returns. The value may be partly filled in
// despite an error.
type outcome[T any] struct {
	value T
	err   error
}

// NewReader returns a Reader of the machine whose proc/ and sys/ are under
// root, normally "/".
func NewReader(root string, directories Directories) *Reader {
	return &Reader{counters: newCounters(root), filesystems: newFilesystems(root), directories: directories.under(root)}
}

// Read returns the Host item, the Filesystem and Directory items and the Collector
// item. Trouble with a filesystem or directory shows in its own state, not in the collector's.
func (r *Reader) Read(ctx context.Context) []snapshot.Item {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()

	r.call.Start(func() outcome[frame.Readings] {
		readings, err := r.counters.read()
		return outcome[frame.Readings]{readings, err}
	})
	for _, d := range r.directories {
		d.start()
	}
	filesystems, mountsErr := r.filesystems.read(ctx)
	readings, countersErr := await(ctx, &r.call, "read the kernel's counters")

	collector := snapshot.Item{
		Key:   frame.Key{Kind: snapshot.Collector, ID: snapshot.HostCollector},
		Facts: factsOf(errors.Join(countersErr, mountsErr)),
	}

	items := make([]snapshot.Item, 0, len(filesystems)+2)
	items = append(items, snapshot.Item{Key: frame.Key{Kind: snapshot.Host}, Readings: readings})
	items = append(items, filesystems...)
	for _, d := range r.directories {
		items = append(items, d.await(ctx))
	}
	return append(items, collector)
}

// Close releases the Reader's descriptor. It does not wait for hung calls.
func (r *Reader) Close() { r.filesystems.changes.close() }

// BootID returns the id that the kernel under root chose when it booted.
func BootID(root string) (string, error) {
	data, err := os.ReadFile(filepath.Join(root, "proc/sys/kernel/random/boot_id"))
	if err != nil {
		return "", fmt.Errorf("read the boot id: %w", err)
	}
	return strings.TrimSpace(string(data)), nil
}

// await waits for a guarded call, and turns a hang into an error.
func await[T any](ctx context.Context, call *guard.Call[outcome[T]], operation string) (T, error) {
	result, ok := call.Wait(ctx)
	if !ok {
		result.err = errStuck
	}
	if result.err != nil {
		return result.value, fmt.Errorf("%s: %w", operation, result.err)
	}
	return result.value, nil
}

func factsOf(err error) snapshot.Facts {
	if err == nil {
		return snapshot.Facts{}
	}
	facts := snapshot.Facts{State: snapshot.Failed, Detail: strings.ReplaceAll(err.Error(), "\n", "; ")}
	if errors.Is(err, errStuck) {
		facts.State = snapshot.Stuck
	}
	return facts
}

// gopsutilContext points gopsutil at root, whatever the environment says.
func gopsutilContext(root, mountinfo string) context.Context {
	return context.WithValue(context.Background(), common.EnvKey, common.EnvMap{
		common.HostProcEnvKey: filepath.Join(root, "proc"),
		"HOST_PROC_MOUNTINFO": mountinfo,
		// gopsutil uses these only to look up serial numbers, labels and
		// aliases, on every call. No path can hold a NUL, so each lookup
		// fails before it reaches the kernel.
		common.HostDevEnvKey: "\x00",
		common.HostSysEnvKey: "\x00",
	})
}

// survive turns a panic into an error when deferred. gopsutil indexes into
// lines without checking their length, so a truncated file makes it panic.
func survive(err *error) {
	if p := recover(); p != nil {
		*err = fmt.Errorf("malformed file: %v", p)
	}
}
