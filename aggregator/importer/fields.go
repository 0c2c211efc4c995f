package importer

import (
	"fmt"
	"time"

	"github.com/fleetload/fleetload/shared/record"
	"github.com/fleetload/fleetload/shared/resource"
)

// field reads one of an allocation's fields from text that is trimmed and not empty.
type field struct {
	name string
	set  func(d *decoder, text string) error
	// put takes the place of set for a map, and sets one member.
	put func(d *decoder, member, text string) error
}

type allocation = record.Allocation

var (
	resourcesField = vector("resources", func(a *allocation) *resource.Vector { return &a.Resources })
	labelsField    = &field{name: "labels", put: putLabel}
	nodesField     = &field{name: "nodes", set: setNodes}
	perNodeField   = &field{name: "per_node", set: setPerNode}
)

var fields = []*field{
	resourcesField, labelsField, nodesField, perNodeField,
	verbatim("id", func(a *allocation) *string { return &a.ID }),
	verbatim("cluster", func(a *allocation) *string { return &a.Cluster }),
	verbatim("job", func(a *allocation) *string { return &a.Job }),
	verbatim("name", func(a *allocation) *string { return &a.Name }),
	verbatim("pipeline", func(a *allocation) *string { return &a.Pipeline }),
	verbatim("queue", func(a *allocation) *string { return &a.Queue }),
	verbatim("user", func(a *allocation) *string { return &a.User }),
	verbatim("partition", func(a *allocation) *string { return &a.Partition }),
	verbatim("state", func(a *allocation) *string { return (*string)(&a.State) }),
	verbatim("reason", func(a *allocation) *string { return &a.Reason }),
	verbatim("gpu_model", func(a *allocation) *string { return &a.GPUModel }),
	verbatim("workload", func(a *allocation) *string { return &a.Workload }),
	parsed("submitted", (*decoder).parseTime, func(a *allocation) *time.Time { return &a.Submitted }),
	parsed("started", (*decoder).parseTime, func(a *allocation) *time.Time { return &a.Started }),
	parsed("ended", (*decoder).parseTime, func(a *allocation) *time.Time { return &a.Ended }),
	parsed("updated", (*decoder).parseTime, func(a *allocation) *time.Time { return &a.Updated }),
	parsed("time_limit", parseSeconds, func(a *allocation) *record.Seconds { return &a.TimeLimit }),
	parsed("launch_seconds", parseSeconds, func(a *allocation) *record.Seconds { return &a.Launch }),
	parsed("opportunistic", parseBool, func(a *allocation) *bool { return &a.Opportunistic }),
	parsed("rollbacks", parseCount, func(a *allocation) *int { return &a.Rollbacks }),
	vector("mean_use", func(a *allocation) *resource.Vector { return &a.MeanUse }),
	vector("peak_use", func(a *allocation) *resource.Vector { return &a.PeakUse }),
	{name: "kind", set: checkKind},
}

func verbatim(name string, place func(*allocation) *string) *field {
	return parsed(name, func(_ *decoder, text string) (string, error) { return text, nil }, place)
}

func parsed[T any](name string, parse func(*decoder, string) (T, error), place func(*allocation) *T) *field {
	return &field{name: name, set: func(d *decoder, text string) (err error) {
		if *place(&d.draft), err = parse(d, text); err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
		return nil
	}}
}

func vector(name string, place func(*allocation) *resource.Vector) *field {
	return &field{name: name, put: func(d *decoder, member, text string) error {
		return d.putAmount(place(&d.draft), member, text)
	}}
}
