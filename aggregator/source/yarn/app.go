package yarn

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/fleetload/fleetload/aggregator/source"
	"github.com/fleetload/fleetload/shared/record"
	"github.com/fleetload/fleetload/shared/resource"
)

// app is an application at one poll.
type app struct {
	record.Allocation // Its own record, as yet without resources.

	now   time.Time // On the ResourceManager's clock, or when it ended.
	total amounts   // The resource-seconds that YARN has charged it.

	allocated, reserved, pending resource.Vector

	containers []container
	listed     bool // False if YARN would not list them.
}

// container is a live container.
type container struct {
	id, node, partition string
	started             time.Time
	size                resource.Vector
}

var appID = regexp.MustCompile(`^application_\d{1,20}_\d{1,20}$`)

// readApp gives no id to an entry that has none, of which YARN has listed some.
func readApp(v value) (*app, error) {
	id := v.text("id")
	if !appID.MatchString(id) {
		return &app{}, nil
	}
	a := &app{
		Allocation: record.Allocation{
			ID: id, Job: id, Name: shorten(v.text("name")), User: v.text("user"), Queue: v.text("queue"),
			Partition: partition(v.text("appNodeLabelExpression")), Submitted: v.time("startedTime"),
		},
		total:     fieldAmounts(v, "memorySeconds", "vcoreSeconds", "resourceSecondsMap"),
		allocated: fieldAmounts(v, "allocatedMB", "allocatedVCores", "").vector(1),
		reserved:  fieldAmounts(v, "reservedMB", "reservedVCores", "").vector(1),
		pending:   requested(v),
	}
	if a.Submitted.IsZero() {
		return a, fmt.Errorf("YARN hides the figures of %s: ask as one of yarn.admin.acl, with --hadoop-user or --delegation-token-file", id)
	}
	if kind := v.text("applicationType"); kind != "" {
		a.Labels = map[string]string{"yarn/type": shorten(kind)}
	}
	for tag := range strings.SplitSeq(v.text("applicationTags"), ",") {
		if pipeline, ok := strings.CutPrefix(tag, "pipeline:"); ok {
			a.Pipeline = pipeline
		}
	}
	a.readLife(v)
	return a, nil
}

func (a *app) readLife(v value) {
	a.now = a.Submitted.Add(time.Duration(v.count("elapsedTime")) * time.Millisecond)
	state := v.text("state")
	if state == "FINISHED" { // The application's own verdict.
		state = cmp.Or(v.text("finalStatus"), state)
	}
	switch state {
	case "", "NEW", "NEW_SAVING", "SUBMITTED", "ACCEPTED":
		a.State = record.Pending
	case "RUNNING":
		a.State = record.Running
	case "FAILED":
		a.State = record.Failed
	case "KILLED":
		a.State = record.Killed
	default:
		a.State = record.Completed
	}
	if a.State.Ended() {
		a.now = source.Latest(a.Submitted, cmp.Or(v.time("finishedTime"), a.now))
		a.Ended = a.now
	} else if v.count("runningContainers") > 0 || len(a.total.vector(1)) > 0 {
		a.State = record.Running // Its master is starting, or starting again.
	}
	ran := a.State == record.Running || a.State == record.Completed || len(a.total.vector(1)) > 0 || v.text("amHostHttpAddress") != ""
	if ran && !a.State.Waits() {
		a.Started = source.Earliest(source.Latest(a.Submitted, v.time("launchTime")), a.now)
	}
}

// requested adds up what is asked for anywhere. Requests for a host or a rack repeat those.
func requested(v value) resource.Vector {
	sum := amounts{}
	for _, request := range v.list("resourceRequests") {
		if request.text("resourceName") == "*" {
			sum.add(objectAmounts(request.get("capability")), request.count("numContainers"))
		}
	}
	return sum.vector(1)
}

// listContainers asks for the live containers, which all belong to the newest attempt.
func (a *app) listContainers(ctx context.Context, rm daemon) error {
	path := clusterPath + "/apps/" + a.ID + "/appattempts"
	attempts, err := rm.object(ctx, "appAttempts", path)
	newest := 0
	for _, attempt := range attempts.list("appAttempt") {
		newest = max(newest, int(attempt.count("id")))
	}
	var reply value
	if err == nil && newest > 0 {
		reply, err = rm.get(ctx, fmt.Sprintf("%s/appattempt%s_%06d/containers", path, strings.TrimPrefix(a.ID, "application"), newest))
	}
	if errors.Is(err, errWithheld) {
		return nil
	}
	a.listed = true
	for _, v := range slices.Concat(reply.list("container"), reply.get("containers").list("container")) {
		if id := v.text("containerId"); strings.HasPrefix(id, "container_") && v.time("finishedTime").IsZero() && v.text("containerState") != "COMPLETE" {
			a.containers = append(a.containers, container{
				id: id, node: hostOf(v.text("assignedNodeId")), partition: a.Partition, started: cmp.Or(v.time("startedTime"), a.now),
				size: fieldAmounts(v, "allocatedMB", "allocatedVCores", "allocatedResources").vector(1),
			})
		}
	}
	if a.Started.Equal(a.Submitted) && len(a.containers) > 0 { // YARN gave no launch time.
		first := slices.MinFunc(a.containers, func(x, y container) int { return x.started.Compare(y.started) })
		a.Started = source.Latest(a.Submitted, source.Earliest(first.started, a.now))
	}
	return err
}

// part returns a record that belongs to the application.
func (a *app) part(id string, state record.State, resources resource.Vector) record.Allocation {
	part := a.Allocation
	part.ID, part.State, part.Resources = id, state, resources
	part.Submitted, part.Started, part.Ended = time.Time{}, time.Time{}, time.Time{}
	return part
}

// partition is a node label, without the placeholders such as <DEFAULT_PARTITION>.
func partition(label string) string {
	if strings.HasPrefix(label, "<") {
		return ""
	}
	return label
}

// shorten makes free text fit a record. Hive names an application after its whole query.
func shorten(text string) string { return record.Cut(text, record.MaxNameBytes) }
