// Package sampler takes a node's snapshots.
//
// The host, the GPUs and the workloads are read side by side under one
// deadline, so one that hangs delays neither the others nor the next snapshot.
package sampler

import (
	"context"
	"hash/fnv"
	"slices"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"

	"github.com/fleetload/fleetload/agent/clock"
	"github.com/fleetload/fleetload/agent/gpu"
	"github.com/fleetload/fleetload/agent/guard"
	"github.com/fleetload/fleetload/agent/host"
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
}

// Sampler takes snapshots in one goroutine. Its other methods may be called meanwhile.
type Sampler struct {
	Config
	Boot int64 // Stands for this boot of the machine.

	host      *host.Reader
	gpus      *gpu.Reader
	workloads *workload.Reader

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
	return &Sampler{
		Config:    cfg,
		Boot:      int64(boot >> 1),
		host:      host.NewReader(cfg.Root),
		gpus:      gpu.NewReader(gpu.Config{Command: cfg.GPUChild, Interval: cfg.Agent.Interval, Log: cfg.Log}),
		workloads: workload.NewReader(cfg.Root),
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
	s.cgroupCall.Start(func() []snapshot.Item { return s.workloads.Read(ctx) })
	gpus := make(chan []snapshot.Item, 1)
	go func() { gpus <- s.gpus.Read(ctx) }()
	items := append(s.host.Read(ctx), s.stamp(now.Uptime, losses))

	workloads, ok := s.cgroupCall.Wait(ctx)
	workloadOf := s.workloads.WorkloadOf
	if s.cgroupsStuck = !ok; s.cgroupsStuck {
		workloads, workloadOf = []snapshot.Item{stuckCollector}, func(int) string { return "" }
	}
	items = gpu.Attribute(slices.Concat(items, <-gpus, workloads), workloadOf)
	s.seq++
	return snapshot.New(snapshot.Header{Run: s.Run, Seq: s.seq, Time: now.Time}, s.Agent, fit(items)), now.Provisional
}

var stuckCollector = snapshot.Item{
	Key:   frame.Key{Kind: snapshot.Collector, ID: snapshot.WorkloadCollector},
	Facts: snapshot.Facts{State: snapshot.Stuck, Detail: "the cgroups were not read in time"},
}

func (s *Sampler) stamp(uptime int64, losses spool.Losses) snapshot.Item {
	// After a pause or a suspension a snapshot does not speak for all the time since the last.
	span := s.Agent.Interval.Milliseconds()
	if s.seq > 0 {
		span = min(uptime-s.uptime, 2*span)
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
