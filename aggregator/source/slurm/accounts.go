package slurm

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/fleetload/fleetload/shared/record"
	"github.com/fleetload/fleetload/shared/resource"
)

// accounts is the tree of accounts as queues, with their limits.
type accounts struct {
	read   time.Time
	paths  map[string]string // By queueName.
	queues []record.Queue
}

// file puts each job in its account's place in the tree. An account that has been deleted is under the root.
func (t *accounts) file(jobs []record.Allocation) {
	for i := range jobs {
		jobs[i].Queue = cmp.Or(t.paths[jobs[i].Queue], jobs[i].Queue)
	}
}

// refreshAccounts reads the tree if it is stale, or lacks the account of a job that has come since.
func (s *scheduler) refreshAccounts(ctx context.Context, jobs []record.Allocation) error {
	t := &s.accounts
	lacks := func(a record.Allocation) bool {
		return a.Queue != "" && t.paths[a.Queue] == "" && a.Submitted.Unix() >= t.read.Unix()
	}
	if !s.site.accounting || time.Since(t.read) < staleAfter && !slices.ContainsFunc(jobs, lacks) {
		return nil
	}
	read := time.Now()
	associations, err := s.list(ctx, "associations", "Account,ParentName,User,Partition,GrpTRES", "cluster="+s.site.cluster)
	if err != nil {
		return err
	}
	tree, err := parseAssociations(associations)
	if err != nil {
		return fmt.Errorf("sacctmgr: %w", err)
	}
	partitions, err := s.partitionLimits(ctx)
	if err != nil {
		return err
	}
	*t = accounts{read: read, paths: tree.paths, queues: append(tree.queues, partitions...)}
	return nil
}

// list returns the fields of each of sacctmgr's rows.
func (s *scheduler) list(ctx context.Context, things, format string, where ...string) (rows [][]string, err error) {
	lines, err := s.lines(ctx, append([]string{"sacctmgr", "--noheader", "--parsable2", "show", things, "format=" + format}, where...)...)
	for _, line := range lines {
		if fields := strings.Split(line, "|"); len(fields) == strings.Count(format, ",")+1 {
			rows = append(rows, fields)
		}
	}
	return rows, err
}

// parseAssociations reads rows of account, parent, user, partition and limit.
func parseAssociations(rows [][]string) (accounts, error) {
	t, parents := accounts{paths: map[string]string{}}, map[string]string{}
	for _, row := range rows {
		if row[2] == "" {
			parents[queueName(row[0])] = queueName(row[1])
		}
	}
	if len(parents) == 0 {
		return t, errors.New("it lists no accounts for this cluster, not even root")
	}
	for name := range parents {
		levels := []string{}
		for at := name; at != "" && at != record.RootQueue && len(levels) < record.MaxQueueDepth; at = parents[at] {
			levels = append(levels, at)
		}
		levels = append(levels, record.RootQueue)
		slices.Reverse(levels)
		t.paths[name] = strings.Join(levels, ".")
	}
	for _, row := range rows {
		limit, err := parseLimit(row[4])
		if err != nil {
			return t, fmt.Errorf("account %s: %w", row[0], err)
		}
		if row[2] == "" || limit != nil {
			t.queues = append(t.queues, record.Queue{Queue: t.paths[queueName(row[0])], User: row[2], Partition: row[3], Limit: limit})
		}
	}
	return t, nil
}

// parseLimit leaves out a limit on one type of GPU, which says nothing of the others.
func parseLimit(text string) (resource.Vector, error) {
	t, err := parseTRES(text)
	if len(t.amounts) == 0 {
		return nil, err
	}
	return t.amounts, err
}

// partitionLimits returns what each partition's QoS allows all of its jobs together.
func (s *scheduler) partitionLimits(ctx context.Context) (queues []record.Queue, err error) {
	partitions, err := s.lines(ctx, "scontrol", "--all", "--oneliner", "show", "partitions")
	if err != nil || !slices.ContainsFunc(partitions, func(line string) bool { return field(line, "QoS") != "" }) {
		return nil, err
	}
	qualities, err := s.list(ctx, "qos", "Name,GrpTRES")
	if err != nil {
		return nil, err
	}
	limits := map[string]string{}
	for _, row := range qualities {
		limits[row[0]] = row[1]
	}
	for _, line := range partitions {
		limit, err := parseLimit(limits[field(line, "QoS")])
		if err != nil {
			return nil, fmt.Errorf("QoS %s: %w", field(line, "QoS"), err)
		}
		if limit != nil {
			queues = append(queues, record.Queue{Queue: record.RootQueue, Partition: field(" "+line, "PartitionName"), Limit: limit})
		}
	}
	return queues, nil
}
