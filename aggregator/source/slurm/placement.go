package slurm

import (
	"bytes"
	"context"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/fleetload/fleetload/shared/record"
	"github.com/fleetload/fleetload/shared/resource"
)

// placement is what a run has on each of its nodes. It is empty if that could not be learned.
type placement struct {
	shares map[string]record.Share
	gpus   tres
}

// place says which GPUs each job holds, and how one is divided among its nodes.
// Only scontrol knows, and only while the job runs. Its reply is long, so each run is asked about once.
func (s *scheduler) place(ctx context.Context, jobs []record.Allocation, nodes []record.Node, untracked bool) error {
	placements, wanted := make(map[runID]placement, len(s.placements)), map[string][]string{}
	wants := func(a *record.Allocation) bool {
		return !a.Started.IsZero() && (untracked || a.Resources[resource.GPU] > 0 || len(a.Nodes) > 1)
	}
	for i := range jobs {
		if a := &jobs[i]; wants(a) {
			if p, known := s.placements[idOf(a)]; known {
				placements[idOf(a)] = p
			} else if a.State == record.Running || a.State == record.Suspended {
				wanted[a.Job] = nil
			}
		}
	}
	if err := s.readDetails(ctx, wanted); err != nil {
		return err
	}
	divided := map[string]bool{}
	for i := range nodes {
		divided[nodes[i].Name] = migProfile.MatchString(nodes[i].GPUModel)
	}
	for i := range jobs {
		a := &jobs[i]
		if !wants(a) {
			continue
		}
		p, known := placements[idOf(a)]
		if details, asked := wanted[a.Job]; asked && !known && !a.State.Ended() {
			p = s.parseDetails(a, details, divided)
			placements[idOf(a)] = p
		}
		p.apply(a)
	}
	s.placements = placements
	return nil
}

// Slurm numbers a divided GPU's instances in with the whole GPUs, so on such a node its indexes say nothing.
var migProfile = regexp.MustCompile(`\dg\.\d+gb`)

// readDetails collects, for each wanted raw id, the lines that say what the job has on which nodes.
func (s *scheduler) readDetails(ctx context.Context, wanted map[string][]string) error {
	if len(wanted) == 0 {
		return nil
	}
	var job string
	return s.eachLine(ctx, func(line []byte) {
		if rest, ok := bytes.CutPrefix(line, []byte("JobId=")); ok {
			id, _, _ := bytes.Cut(rest, []byte(" "))
			job = string(id)
		} else if bytes.HasPrefix(line, []byte("     Nodes=")) {
			if lines, ok := wanted[job]; ok {
				wanted[job] = append(lines, string(line))
			}
		}
	}, "scontrol", "--local", "--all", "--details", "show", "jobs")
}

// parseDetails reads lines such as "Nodes=n[1-2] CPU_IDs=0-7 Mem=4096 GRES=gpu:a100:2(IDX:0,3)".
// They must name each of the job's nodes once, since a line may come from another job's name.
func (s *scheduler) parseDetails(a *record.Allocation, lines []string, divided map[string]bool) placement {
	const mostCPUs = 1 << 16
	p := placement{shares: make(map[string]record.Share, len(a.Nodes)), gpus: tres{amounts: resource.Vector{}}}
	for _, line := range lines {
		hosts, _ := parseHosts(field(line, "Nodes"))
		generic := parseGRES(field(line, "GRES"))
		var each resource.Vector
		if len(a.Nodes) > 1 {
			cpus, _ := parseRanges(field(line, "CPU_IDs"), mostCPUs)
			memory, _ := whole(field(line, "Mem"))
			each = resource.Vector{resource.CPU: int64(len(cpus)) * resource.Milli, resource.Memory: memory * mebibyte}
			if gpus := generic.amounts[resource.GPU]; gpus > 0 {
				each[resource.GPU] = gpus
			}
		}
		devices := s.order.devices(field(line, "GRES"))
		for _, host := range hosts {
			if _, again := p.shares[host]; again {
				return placement{}
			}
			share := record.Share{Resources: each}
			if !divided[host] {
				share.Devices = devices
			}
			p.shares[host] = share
			p.gpus.merge(generic)
		}
	}
	if len(p.shares) != len(a.Nodes) || slices.ContainsFunc(a.Nodes, func(node string) bool { _, ok := p.shares[node]; return !ok }) {
		return placement{}
	}
	return p
}

// apply gives a record its shares. Their amounts are used only where they add up to the job's.
func (p placement) apply(a *record.Allocation) {
	// Accounting may leave out the GPUs, or only their types.
	if held := a.Resources[resource.GPU]; held == 0 || held == p.gpus.amounts[resource.GPU] && len(p.gpus.models) > 1 {
		addGPUs(a, p.gpus)
	}
	if a.PerNode = p.shares; len(p.shares) < 2 {
		return
	}
	sum := resource.Vector{}
	for _, share := range p.shares {
		sum.Add(share.Resources)
	}
	a.PerNode = maps.Clone(p.shares)
	fits := !slices.ContainsFunc(sum.Names(), func(name resource.Name) bool { return sum[name] != a.Resources[name] })
	for i, node := range a.Nodes {
		if !fits || i == 0 { // The first node is left the rest, which includes the licences.
			a.PerNode[node] = record.Share{Devices: p.shares[node].Devices}
		}
	}
}

// indexes returns the numbers in a list such as gpu:a100:2(IDX:0,3),gpu:t4:0(IDX:N/A).
func indexes(list string) (all []string) {
	for item := range items(list, '(', ')') {
		if _, ranges, ok := strings.Cut(item, "(IDX:"); ok && (strings.HasPrefix(item, "gpu:") || strings.HasPrefix(item, "gpu(")) {
			numbers, _ := parseRanges(strings.TrimSuffix(ranges, ")"), record.MaxDevices-len(all))
			all = append(all, numbers...)
		}
	}
	return all
}
