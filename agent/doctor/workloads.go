package doctor

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/fleetload/fleetload/agent/account"
	"github.com/fleetload/fleetload/agent/workload"
	"github.com/fleetload/fleetload/shared/snapshot"
)

// maxExamples is how many things a finding names.
const maxExamples = 5

// Cgroups explains the layout of a machine's cgroups.
func Cgroups(survey workload.Survey) Finding {
	switch {
	case survey.Layout == "":
		return Finding{"cgroups", Problem, "none are mounted at /sys/fs/cgroup", "mount them; in a container, mount the host's / and name it with --root"}
	case len(survey.Missing) > 0:
		detail := fmt.Sprintf("%s, without %s, so some of each workload's figures are unknown", survey.Layout, strings.Join(survey.Missing, ", "))
		return Finding{"cgroups", Warning, detail, "mount those controllers, or take cgroup_disable out of the kernel's command line"}
	default:
		return Finding{Check: "cgroups", Status: OK, Detail: survey.Layout}
	}
}

// Permissions explains what hides processes.
func Permissions(survey workload.Survey) Finding {
	switch {
	case survey.HiddenProcesses:
		return Finding{"permissions", Problem, "other users' processes are hidden", "add the agent's user to the group in the gid option of /proc, or mount that without hidepid"}
	case survey.ForeignPIDs:
		return Finding{"permissions", Warning, "this is not the host's PID namespace", "share it: hostPID in Kubernetes, or --pid host"}
	default:
		return Finding{Check: "permissions", Status: OK, Detail: "every process can be seen"}
	}
}

// Workloads says what was found, and what runs unrecognised or unowned.
func Workloads(s *snapshot.Snapshot, survey workload.Survey) []Finding {
	byKind := map[string]int{}
	var unowned, strays, unattributed []string
	for _, w := range s.Items(snapshot.Workload) {
		kind, id := snapshot.SplitWorkloadID(w.ID)
		byKind[kind]++
		if (kind == snapshot.Docker || kind == snapshot.Podman) && w.User == "" {
			unowned = append(unowned, cmp.Or(w.Name, id))
		}
	}
	for _, stray := range survey.Strays {
		if account.IsPersonal(stray.UID) {
			strays = append(strays, stray.Cgroup)
		}
	}
	for _, p := range s.Items(snapshot.GPUProcess) {
		if _, pid := snapshot.SplitGPUID(p.ID); p.Parent == "" {
			unattributed = append(unattributed, pid)
		}
	}

	findings := []Finding{{Check: "workloads", Status: OK, Detail: count(byKind)}}
	if collector, _ := s.Collector(snapshot.WorkloadCollector); collector.State != snapshot.OK {
		findings[0] = Failure("workloads", collector.Detail, "look for hung tasks in the kernel's log")
	}
	warn := func(check, what string, examples []string, remedy string) {
		if len(examples) > 0 {
			findings = append(findings, Finding{check, Warning, what + ": " + some(examples), remedy})
		}
	}
	warn("workloads", "people's processes run in cgroups that are not recognised", strays,
		"give ssh sessions a cgroup with pam_systemd, Slurm jobs with proctrack/cgroup, and YARN containers with LinuxContainerExecutor")
	warn("workloads", "GPU processes belong to no workload", unattributed,
		"that is normal for system services; otherwise let the agent see the host's processes, and look at /proc/PID/cgroup")
	if collector, reported := s.Collector(snapshot.ContainerCollector); reported && collector.State != snapshot.OK {
		return append(findings, Failure("containers", collector.Detail, "check the engine"))
	}
	warn("containers", "these have no owner", unowned, "start them with --label fleetload.user=$USER")
	return findings
}

func count(byKind map[string]int) string {
	var counts []string
	for _, kind := range slices.Sorted(maps.Keys(byKind)) {
		counts = append(counts, fmt.Sprintf("%d %s", byKind[kind], kind))
	}
	return cmp.Or(strings.Join(counts, ", "), "none is running")
}

func some(names []string) string {
	names = slices.Compact(slices.Sorted(slices.Values(names)))
	if len(names) > maxExamples {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:maxExamples], ", "), len(names)-maxExamples)
	}
	return strings.Join(names, ", ")
}
