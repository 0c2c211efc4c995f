package slurm

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/fleetload/fleetload/shared/record"
	"github.com/fleetload/fleetload/shared/resource"
)

// readNodes also reports whether there are GPUs that AccountingStorageTRES leaves out.
func (s *scheduler) readNodes(ctx context.Context) (nodes []record.Node, untracked bool, err error) {
	lines, err := s.lines(ctx, "scontrol", "--all", "--oneliner", "show", "nodes")
	if err != nil {
		return nil, false, err
	}
	for _, line := range lines {
		if !strings.HasPrefix(line, "NodeName=") {
			continue
		}
		n, err := parseNode(line)
		if err != nil {
			return nil, false, fmt.Errorf("scontrol: node %s: %w", n.Name, err)
		}
		nodes = append(nodes, n)
		untracked = untracked || n.Capacity[resource.GPU] > 0 && !strings.Contains(field(line, "CfgTRES"), "gres/gpu=")
	}
	if len(nodes) == 0 {
		return nil, false, errors.New("`scontrol show nodes` lists none: check that it works for this user, as PrivateData may hide them")
	}
	return nodes, untracked, nil
}

// A reason ends with who gave it and when.
var nodeReason = regexp.MustCompile(`^(.*?) \[[^\]]*@[^\]]*\]`)

func parseNode(line string) (record.Node, error) {
	n := record.Node{Name: field(" "+line, "NodeName"), State: nodeState(field(line, "State"))}
	configured, err := parseTRES(field(line, "CfgTRES"))
	if err != nil {
		return n, err
	}
	generic := parseGRES(field(line, "Gres"))
	// A node's models have no counts, which would be taken for those of a job that names no model.
	n.Capacity, n.GPUModel = configured.total(), strings.Join(slices.Sorted(maps.Keys(generic.models)), ",")
	if gpus := generic.amounts[resource.GPU]; gpus > 0 {
		n.Capacity[resource.GPU] = gpus
	}
	if reserved, ok := whole(field(line, "MemSpecLimit")); ok { // It is kept for the system.
		n.Capacity[resource.Memory] = max(n.Capacity[resource.Memory]-reserved*mebibyte, 0)
	}
	if partitions := field(line, "Partitions"); partitions != "" {
		n.Partitions = strings.Split(partitions, ",")
	}
	if _, rest, ok := strings.Cut(line, " Reason="); ok {
		if match := nodeReason.FindStringSubmatch(rest); match != nil {
			rest = match[1]
		}
		n.Reason = rest
	}
	return n, nil
}

// nodeState reads a state with its flags, such as MIXED+DRAIN. A node that is powered down
// to save energy is up, since Slurm starts it for a job.
func nodeState(text string) record.NodeState {
	state := record.Up
	for flag := range strings.SplitSeq(strings.Replace(text, "*", "+NOT_RESPONDING", 1), "+") {
		switch strings.TrimRight(flag, "~#!%$@^-") {
		case "DOWN", "NOT_RESPONDING", "ERROR", "FUTURE", "UNKNOWN", "INVALID_REG":
			return record.Down
		case "DRAIN", "DRAINED", "DRAINING", "FAIL", "FAILING", "MAINT", "MAINTENANCE":
			state = record.Drained
		}
	}
	return state
}
