// Package doctor explains why a node's picture is empty or partial.
//
// Each check gives at least one finding, and every finding that is not OK has a remedy.
package doctor

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/fleetload/fleetload/shared/frame"
	"github.com/fleetload/fleetload/shared/snapshot"
)

// Status grades a finding.
type Status string

// The statuses.
const (
	OK      Status = "ok"
	Warning Status = "warning" // The picture may be less than was expected.
	Problem Status = "problem" // Something that should work does not.
)

// Finding is one result of a check. Its detail never starts with a user's text.
type Finding struct {
	Check  string `json:"check"`
	Status Status `json:"status"`
	Detail string `json:"detail"`
	Remedy string `json:"remedy,omitempty"`
}

// Failure makes a finding of a message in this project's form, "cause; remedy".
// The given remedy stands in if it has none.
func Failure(check, message, remedy string) Finding {
	cause, own, _ := strings.Cut(message, "; ")
	return Finding{check, Problem, cause, cmp.Or(own, remedy)}
}

// Clock judges how far the node's clock is ahead of the aggregator's.
func Clock(ahead time.Duration) Finding {
	if ahead.Abs() <= time.Second {
		return Finding{Check: "clock", Status: OK, Detail: "within a second of the aggregator's"}
	}
	direction := "ahead of"
	if ahead < 0 {
		direction = "behind"
	}
	detail := fmt.Sprintf("%s %s the aggregator's, which snapshots use instead", ahead.Abs().Round(time.Second), direction)
	return Finding{"clock", Warning, detail, "keep time with NTP on both machines, so that logs and schedulers agree with snapshots"}
}

// Readings explains what is wrong with a snapshot's host, disks, service and spool.
func Readings(s *snapshot.Snapshot) []Finding {
	host := Finding{Check: "host", Status: OK, Detail: "its figures are read"}
	const hostRemedy = "let the agent read the host's /proc and /sys; in a container, mount the host's / and name it with --root"
	if collector, _ := s.Collector(snapshot.HostCollector); collector.State != snapshot.OK {
		host = Finding{"host", Problem, collector.Detail, hostRemedy}
	}
	findings := []Finding{host}

	for _, fs := range s.Items(snapshot.Filesystem) {
		if fs.State != snapshot.OK {
			findings = append(findings, Finding{"filesystem", Problem, fs.ID + ": " + fs.Detail, "mend its server or disk, or unmount it"})
		}
	}
	for _, dir := range s.Items(snapshot.Directory) {
		if dir.State != snapshot.OK {
			findings = append(findings, Finding{"directory", Problem, dir.ID + ": " + dir.Detail, "mend it, or take it out of the settings"})
		} else if dir.Columns().Len() == 0 {
			findings = append(findings, Finding{"directory", Warning, dir.ID + " cannot be checked", "let the agent's user enter the folders above it"})
		}
	}
	for _, service := range s.Items(snapshot.Service) {
		if service.State != snapshot.OK {
			findings = append(findings, Failure("service", service.Detail, "check the service"))
		} else {
			findings = append(findings, Finding{Check: "service", Status: OK, Detail: "its metrics are read"})
		}
	}

	stamp := s.Find(frame.Key{Kind: snapshot.Stamp})
	dropped, _ := stamp.Get(snapshot.StampSpoolDropped)
	damaged, _ := stamp.Get(snapshot.StampSpoolDamaged)
	if dropped+damaged > 0 {
		detail := fmt.Sprintf("it could not keep %d snapshots, and was damaged in %d places", dropped, damaged)
		findings = append(findings, Finding{"spool", Warning, detail, "check the disk under --state-dir, or raise --spool-size"})
	}
	return findings
}

// Driver explains the state of a snapshot's GPUs, on a machine that may or may not have any.
func Driver(s *snapshot.Snapshot, mayHaveGPUs bool) Finding {
	switch collector, _ := s.Collector(snapshot.GPUCollector); {
	case collector.State == snapshot.OK:
		return Finding{Check: "driver", Status: OK, Detail: fmt.Sprintf("version %s, with %d GPUs", collector.Model, len(s.Items(snapshot.GPU)))}
	case collector.State == snapshot.NoDriver && !mayHaveGPUs:
		return Finding{Check: "driver", Status: OK, Detail: "no NVIDIA GPU is present"}
	case collector.State == snapshot.NoDriver:
		return Finding{"driver", Warning, collector.Detail, "install and load NVIDIA's driver; in a container, use NVIDIA's runtime"}
	case collector.State == snapshot.Released:
		return Finding{"driver", Warning, "released " + collector.Detail, "when the work on the driver is done, run `fleetload-agent resume`"}
	default:
		f := Failure("driver", collector.Detail, "see whether nvidia-smi works, and look at the kernel's log")
		if collector.State == snapshot.OldDriver {
			f.Status = Warning
		}
		return f
	}
}
