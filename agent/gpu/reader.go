package gpu

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/rs/zerolog"

	"github.com/fleetload/fleetload/shared/frame"
	"github.com/fleetload/fleetload/shared/snapshot"
)

const (
	// defaultPatience is how long a child may go without reading any GPU before
	// it is replaced. Starting NVML on a large machine can take much of that.
	defaultPatience = time.Minute
	// defaultGrace is how long a child has to exit before it is killed.
	defaultGrace = 2 * shutdownTimeout
	// maxBackoff bounds how long a newly installed driver goes unnoticed.
	maxBackoff = 5 * time.Minute
)

// Config configures a Reader.
type Config struct {
	Command  []string      // Starts a process that calls RunChild. It must not be empty.
	Interval time.Duration // Between readings, and so the first delay before a retry.
	Log      zerolog.Logger
}

// Reader reads the node's GPUs through a child process, which it starts when
// first needed. It is safe for concurrent use.
type Reader struct {
	cfg             Config
	patience, grace time.Duration
	proc            procDir

	mu        sync.Mutex
	inventory inventory
	logged    health
	round     int

	child        *subprocess  // The newest, whether or not it still runs.
	driver       driverReport // As that child found it.
	failingSince time.Time    // When it first read no GPU; zero while it does.

	retiredAt time.Time
	retired   health // Why the child was given up; OK while it is in service.
	backoff   time.Duration

	releasedUntil time.Time
}

// NewReader returns a Reader, which must be closed.
func NewReader(cfg Config) *Reader {
	return &Reader{cfg: cfg, patience: defaultPatience, grace: defaultGrace, proc: "/proc", inventory: inventory{}}
}

// Read returns the GPU collector's item and those of every GPU, MIG instance
// and GPU process, sorted by key. Busy shares cover the time since the previous
// Read. It returns by ctx's deadline, with whichever GPUs have answered.
func (r *Reader) Read(ctx context.Context) []snapshot.Item {
	r.mu.Lock()
	defer r.mu.Unlock()
	if deadline, ok := ctx.Deadline(); ok {
		// Stop a little early, or a caller that gives up at the deadline would
		// lose the good GPUs along with a stuck one.
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, time.Until(deadline)*9/10)
		defer cancel()
	}

	result := r.attempt(ctx)
	overall := result.health()
	if overall.ok() {
		overall = r.driver.Health
	}
	r.logChange(overall)

	collector := snapshot.Item{
		Key:   frame.Key{Kind: snapshot.Collector, ID: snapshot.GPUCollector},
		Facts: snapshot.Facts{State: overall.State, Detail: overall.Detail, Model: r.driver.Version},
	}
	return append(r.inventory.items(result), collector)
}

// Release lets go of NVML, as a GPU reset or driver upgrade needs. A Read opens
// it again once the period is over; a later Release replaces that period. The
// child is asked to exit, killed if it does not, and abandoned if even that fails.
func (r *Reader) Release(period time.Duration) error {
	r.mu.Lock()
	child := r.child
	r.releasedUntil = time.Now().Add(period)
	r.retired, r.retiredAt = health{snapshot.Stuck, "NVML has not been released yet"}, time.Time{}
	r.mu.Unlock() // Readings must not wait for the child.
	if child == nil {
		return nil
	}
	child.stop()
	select {
	case <-child.exited:
		return nil
	case <-time.After(2 * r.grace):
		return errors.New("the GPU reader cannot be killed, and is probably stuck in the driver; reboot")
	}
}

// Resume ends a release early.
func (r *Reader) Resume() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.releasedUntil = time.Time{}
}

// Close ends the child. A later Read starts another.
func (r *Reader) Close() {
	if err := r.Release(0); err != nil {
		r.cfg.Log.Warn().Err(err).Msg("NVML is still open")
	}
}

// attempt takes one round of readings, replacing the child as needed.
func (r *Reader) attempt(ctx context.Context) round {
	if unavailable := r.ensureChild(); !unavailable.ok() {
		return round{failure: unavailable}
	}
	result := r.collect(ctx)
	switch {
	case !result.failure.ok():
		r.retire(result.failure)
	case result.anyRead():
		// A child with one good GPU is kept even if others are stuck: killing it
		// might leave it unkillable, and then no GPU could be read.
		r.failingSince, r.backoff = time.Time{}, 0
	case r.failingSince.IsZero():
		r.failingSince = time.Now()
	case time.Since(r.failingSince) > r.patience:
		r.retire(result.health())
	}
	return result
}

// ensureChild starts a child if none is in service and one may be started, or
// else says why there is none.
func (r *Reader) ensureChild() health {
	if time.Now().Before(r.releasedUntil) {
		until := r.releasedUntil.UTC().Format(time.RFC3339)
		return health{snapshot.Released, "on request, until " + until + " or `fleetload-agent resume`"}
	}
	if r.child != nil && r.retired.ok() {
		return health{}
	}
	// A second child would only get stuck behind the first.
	if !r.retryDue() || r.child != nil && !r.child.gone() {
		return r.retired
	}
	child, err := startSubprocess(r.cfg.Command, r.grace)
	if err != nil {
		return failedChild(err)
	}
	r.child, r.driver, r.failingSince, r.retired = child, driverReport{}, time.Time{}, health{}
	return health{}
}

// retire gives up on the child. The retry needs a fresh process, because a
// failed start leaves the old library loaded.
func (r *Reader) retire(reason health) {
	r.child.stop()
	r.backoff = min(max(2*r.backoff, r.cfg.Interval), maxBackoff)
	r.retired, r.retiredAt = reason, time.Now()
}

// retryDue spares a machine without GPUs the retries, since starting a child
// costs as much as several collections.
func (r *Reader) retryDue() bool {
	waited := time.Since(r.retiredAt)
	if r.retired.State != snapshot.NoDriver || r.proc.hasNVIDIAModule() {
		return waited >= r.backoff
	}
	if waited < maxBackoff {
		return false
	}
	r.retiredAt = time.Now()
	return r.proc.mayHaveNVIDIADevice() // NVML can load the module itself.
}

// collect asks for a round and gathers the answers until ctx ends.
func (r *Reader) collect(ctx context.Context) round {
	r.round++
	r.child.ask(r.round)
	var result round
	for !result.complete(r.driver.Devices) {
		select {
		case m := <-r.child.messages:
			if m.Driver != nil {
				if r.driver = *m.Driver; r.driver.Devices == 0 {
					return round{failure: r.driver.Health}
				}
			}
			if m.Device != nil {
				r.inventory.remember(m.Device)
				if m.Device.Round == r.round { // Anything older is no longer fresh.
					result.answers = append(result.answers, m.Device)
				}
			}
		case <-r.child.exited:
			return round{failure: failedChild(r.child.err)}
		case <-ctx.Done():
			result.timedOut = true
			return result
		}
	}
	return result
}

func failedChild(err error) health {
	return health{snapshot.Failed, "the GPU reader stopped: " + err.Error()}
}

// logChange logs each state once, not at every reading.
func (r *Reader) logChange(now health) {
	if now == r.logged {
		return
	}
	r.logged = now
	level := zerolog.WarnLevel
	switch now.State {
	case snapshot.OK:
		r.cfg.Log.Info().Msg("every GPU is being read")
		return
	case snapshot.NoDriver:
		level = zerolog.DebugLevel // Most machines have none.
	}
	r.cfg.Log.WithLevel(level).Str("state", string(now.State)).Str("detail", now.Detail).Msg("some GPU readings are missing")
}
