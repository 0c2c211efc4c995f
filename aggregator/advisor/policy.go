package advisor

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/fleetload/fleetload/aggregator/load"
	"github.com/fleetload/fleetload/aggregator/sizing"
	"github.com/fleetload/fleetload/shared/program"
)

// policySettings are nil where the default stands.
type policySettings struct {
	Window           string             `yaml:"window"`
	WarmUp           *program.Duration  `yaml:"warm_up"`
	ScalingTime      *program.Duration  `yaml:"scaling_time"`
	FailoverDeadline *program.Duration  `yaml:"failover_deadline"`
	Target           map[string]float64 `yaml:"target"`
	WriteTarget      *float64           `yaml:"write_target"`
	RequestCost      *float64           `yaml:"request_cost"`
	ShrinkHeadroom   *float64           `yaml:"shrink_headroom"`
	FailoverHeadroom *float64           `yaml:"failover_headroom"`
	ConfidentRate    *float64           `yaml:"confident_rate"`
	DiskPerMemory    *float64           `yaml:"disk_per_memory"`
	FixedCompute     *float64           `yaml:"fixed_compute"`
	FixedMemory      *float64           `yaml:"fixed_memory"`
}

const day = 24 * time.Hour

func (s policySettings) policy(kind sizing.Kind) (p sizing.Policy, err error) {
	switch p = sizing.DefaultPolicy(kind); {
	case strings.EqualFold(s.Window, "short"):
		p = p.Short()
	case s.Window != "":
		if p.Window, err = program.ParseDuration(s.Window); err != nil || p.Window < 2*day || p.Window > 90*day {
			return p, fmt.Errorf("window is %.40q: give a time from 2d to 90d, or short for a pool that feeds an autoscaler", s.Window)
		}
	}
	errs := []error{
		set("warm_up", &p.WarmUp, (*time.Duration)(s.WarmUp), 0, 6*time.Hour),
		set("scaling_time", &p.ScalingTime, (*time.Duration)(s.ScalingTime), 2*time.Minute, 4*day),
		set("failover_deadline", &p.FailoverDeadline, (*time.Duration)(s.FailoverDeadline), 0, 4*day),
		set("write_target", &p.WriteTarget, s.WriteTarget, 0.05, 1),
		set("request_cost", &p.RequestCost, s.RequestCost, 0.001, 1e6),
		set("shrink_headroom", &p.ShrinkHeadroom, s.ShrinkHeadroom, 0, 1),
		set("failover_headroom", &p.FailoverHeadroom, s.FailoverHeadroom, 1, 10),
		set("confident_rate", &p.ConfidentRate, s.ConfidentRate, 0.001, 1e9),
		set("disk_per_memory", &p.DiskPerMemory, s.DiskPerMemory, 0, 100),
		set("fixed_compute", &p.FixedCompute, s.FixedCompute, 0, 1),
		set("fixed_memory", &p.FixedMemory, s.FixedMemory, 0, 1),
	}
	known := 0
	for d := range load.Dimensions {
		if target, ok := s.Target[string(d.Resource())]; ok {
			errs, known = append(errs, set("the target for "+string(d.Resource()), &p.Target[d], &target, 0.05, 1)), known+1
		}
	}
	if known < len(s.Target) {
		return p, errors.New("target has an unknown key: its keys are cpu, memory, disk, gpu and gpu_memory")
	}
	return p, cmp.Or(errs...)
}

func set[T float64 | time.Duration](name string, setting, given *T, least, most T) error {
	if given == nil {
		return nil
	}
	if cmp.Less(*given, least) || *given > most { // To cmp, NaN is the least of all.
		return fmt.Errorf("%s is %v: it must be from %v to %v", name, *given, least, most)
	}
	*setting = *given
	return nil
}
