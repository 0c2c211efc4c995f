package yarn

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/fleetload/fleetload/shared/record"
)

// view is what one poll saw.
type view struct {
	scheduler value
	nodes     []value
	apps      []*app // In order of id.
	reports   reports
}

// look asks for everything, and changes nothing of what the Scheduler remembers.
func (s *Scheduler) look(ctx context.Context, since time.Time) (*view, error) {
	rm, err := s.client.active(ctx)
	if err != nil {
		return nil, err
	}
	v := &view{}
	if v.apps, err = s.listApps(ctx, rm, since); err != nil {
		return nil, err
	}
	group, groupCtx := errgroup.WithContext(ctx)
	group.SetLimit(concurrency)
	for _, a := range v.apps {
		if a.State == record.Running {
			group.Go(func() error { return a.listContainers(groupCtx, rm) })
		}
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	scheduler, err := rm.object(ctx, "scheduler", clusterPath+"/scheduler")
	if err != nil {
		return nil, err
	} else if v.scheduler = scheduler.get("schedulerInfo"); v.scheduler.json == nil {
		return nil, fmt.Errorf("%s describes no scheduler: %w", rm.base.Redacted(), errStandby)
	}
	nodes, err := rm.object(ctx, "nodes", clusterPath+"/nodes")
	if v.nodes = nodes.list("node"); err == nil && s.nodeManagers {
		v.reports = askNodeManagers(ctx, rm, v.nodes)
	}
	return v, errors.Join(err, ctx.Err())
}

func (s *Scheduler) listApps(ctx context.Context, rm daemon, since time.Time) ([]*app, error) {
	apps := map[string]*app{}
	add := func(v value) error {
		a, err := readApp(v)
		if earlier := apps[a.ID]; a.ID != "" && (earlier == nil || !earlier.State.Ended()) {
			apps[a.ID] = a
		}
		return err
	}
	// In this order, one that ends between the two requests is in both replies, and not in neither.
	for _, query := range [][]string{
		{"states", "NEW,NEW_SAVING,SUBMITTED,ACCEPTED,RUNNING"},
		{"states", "FINISHED,FAILED,KILLED", "finishedTimeBegin", strconv.FormatInt(max(since.UnixMilli(), 1), 10)},
	} {
		reply, err := rm.object(ctx, "apps", clusterPath+"/apps", query...)
		if err != nil {
			return nil, err
		}
		for _, v := range reply.list("app") {
			if err := add(v); err != nil {
				return nil, err
			}
		}
	}
	for id, books := range s.accounts {
		if apps[id] != nil || books.app.State.Ended() {
			continue
		}
		v, err := rm.object(ctx, "app", clusterPath+"/apps/"+id)
		if err == nil {
			err = add(v)
		}
		if err != nil && !errors.Is(err, errWithheld) {
			return nil, err
		}
	}
	return slices.SortedFunc(maps.Values(apps), func(a, b *app) int { return strings.Compare(a.ID, b.ID) }), nil
}

// place gives each application its queue's full path, and each container its node's partition.
func (v *view) place(queues []record.Queue, nodes map[string]record.Node) {
	paths := leafPaths(queues)
	for _, a := range v.apps {
		a.Queue, _ = record.QueuePath(cmp.Or(paths[a.Queue], a.Queue)) // The caller refuses a bad one.
		for i, c := range a.containers {
			if n, known := nodes[c.node]; known {
				a.containers[i].partition = strings.Join(n.Partitions, ",")
			}
		}
	}
}
