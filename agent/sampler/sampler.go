// Package sampler takes a node's snapshots.
//
// The host, the GPUs, the workloads and the service are read side by side under
// one deadline, so one that hangs delays neither the others nor the next snapshot.
package sampler

import (
	"context"
	"hash/fnv"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"

	"github.com/fleetload/fleetload/agent/account"
	"github.com/fleetload/fleetload/agent/clock"
	"github.com/fleetload/fleetload/agent/container"
	"github.com/fleetload/fleetload/agent/gpu"
	"github.com/fleetload/fleetload/agent/guard"
	"github.com/fleetload/fleetload/agent/host"
	"github.com/fleetload/fleetload/agent/service"
	"github.com/fleetload/fleetload/agent/spool"
	"github.com/fleetload/fleetload/agent/workload"
	"github.com/fleetload/fleetload/shared/frame"
	"github.com/fleetload/fleetload/shared/snapshot"
)

// Config is what a Sampler needs.
type Config struct {
	Root     string   // Where proc and sys are.
	GPUChild []string // The command that runs gpu.RunChild.
	Run      uint64
	Agent    snapshot.Agent
	Clock    *clock.Clock
	Log      zerolog.Logger

	KubeletSocket string // Under Root.
	Directories   host.Directories
	Service       *service.Reader // Nil if there is none.
}

// Sampler takes snapshots in one goroutine. Its other methods may be called meanwhile.
type Sampler struct {
	Config
	Boot int64 // Stands for this boot of the machine.

	host       *host.Reader
	gpus       *gpu.Reader
	workloads  *workload.Reader
	containers *container.Reader
	users      *account.Users

	// Reading a cgroup takes kernel locks, which something else may hold for ever.
	cgroupCall   guard.Call[[]snapshot.Item]
	cgroupsStuck bool

	seq    uint64
	uptime int64 // Of the last snapshot.
	latest atomic.Pointer[sample]
}

// New returns a sampler, which must be closed.
func New(cfg Config) *Sampler {
	// Without a boot id, taking each run for a new boot costs one interval's rates.
	boot := cfg.Run
	if id, err := host.BootID(cfg.Root); err == nil {
		hash := fnv.New64a()
		hash.Write([]byte(id))
		boot = hash.Sum64()
	}
	users := account.New(cfg.Root)
	return &Sampler{
		Config:     cfg,
		Boot:       int64(boot >> 1),
		host:       host.NewReader(cfg.Root, cfg.Directories),
		gpus:       gpu.NewReader(gpu.Config{Command: cfg.GPUChild, Interval: cfg.Agent.Interval, Log: cfg.Log}),
		workloads:  workload.NewReader(cfg.Root),
		containers: container.NewReader(cfg.Root, cfg.KubeletSocket, users),
		users:      users,
	}
}

// Close stops the GPU child and releases the readers' files.
func (s *Sampler) Close() {
	s.gpus.Close()
	s.host.Close()
	if !s.cgroupsStuck {
		s.workloads.Close()
	}
}

// ReleaseGPUs lets go of the GPU driver for a period.
func (s *Sampler) ReleaseGPUs(period time.Duration) error { return s.gpus.Release(period) }

// ResumeGPUs ends that period early.
func (s *Sampler) ResumeGPUs() { s.gpus.Resume() }

// Take measures the node, waiting no longer than ctx allows. It also reports
// whether the snapshot's time is provisional.
func (s *Sampler) Take(ctx context.Context, losses spool.Losses) (*snapshot.Snapshot, bool) {
	now := s.Clock.Now()
	var gpus, workloads, services []snapshot.Item
	var assigned []gpu.Assignment
	var readers sync.WaitGroup
	readers.Go(func() { gpus = s.gpus.Read(ctx) })
	readers.Go(func() { workloads, assigned = s.readWorkloads(ctx) })
	if s.Service != nil {
		readers.Go(func() { services = append(services, s.Service.Read(ctx)) })
	}
	items := append(s.host.Read(ctx), s.stamp(now.Uptime, losses))
	readers.Wait()

	workloadOf := s.workloads.WorkloadOf
	if s.cgroupsStuck {
		workloadOf = func(int) string { return "" }
	}
	items = gpu.Attribute(slices.Concat(items, gpus, workloads, services), workloadOf, assigned...)
	s.seq++
	return snapshot.New(snapshot.Header{Run: s.Run, Seq: s.seq, Time: now.Time}, s.Agent, fit(items)), now.Provisional
}

// readWorkloads measures them first, and then finds out what and whose they are.
func (s *Sampler) readWorkloads(ctx context.Context) ([]snapshot.Item, []gpu.Assignment) {
	s.cgroupCall.Start(s.workloads.Read)
	items, ok := s.cgroupCall.Wait(ctx)
	if s.cgroupsStuck = !ok; s.cgroupsStuck {
		return []snapshot.Item{stuckCollector}, nil
	}
	items, assigned := s.containers.Describe(ctx, items)
	s.users.Resolve(ctx, items)
	return items, assigned
}

var stuckCollector = snapshot.Item{
	Key:   frame.Key{Kind: snapshot.Collector, ID: snapshot.WorkloadCollector},
	Facts: snapshot.Facts{State: snapshot.Stuck, Detail: "the cgroups were not read in time"},
}

// follow makes the first snapshot start where an earlier run's last one ended, if that was in this boot.
func (s *Sampler) follow(message []byte) {
	last, err := snapshot.Decode(message, nil)
	if err != nil {
		return
	}
	stamp := last.Find(frame.Key{Kind: snapshot.Stamp})
	if boot, _ := stamp.Get(snapshot.StampBoot); boot == s.Boot {
		s.uptime, _ = stamp.Get(snapshot.StampUptimeMillis)
	}
}

func (s *Sampler) stamp(uptime int64, losses spool.Losses) snapshot.Item {
	// After a pause or a suspension a snapshot does not speak for all the time since the last.
	span := s.Agent.Interval.Milliseconds()
	if s.uptime > 0 {
		span = min(max(uptime-s.uptime, 0), 2*span)
	} else if s.Agent.PreviousRun != 0 {
		span = 0 // Nothing says where the last run stopped, and an overlap would be charged twice.
	}
	s.uptime = uptime

	stamp := snapshot.Item{Key: frame.Key{Kind: snapshot.Stamp}}
	stamp.Set(snapshot.StampBoot, s.Boot)
	stamp.Set(snapshot.StampUptimeMillis, uptime)
	stamp.Set(snapshot.StampSpanMillis, span)
	stamp.Set(snapshot.StampSpoolDropped, losses.Dropped)
	stamp.Set(snapshot.StampSpoolDamaged, losses.Damaged)
	return stamp
}
