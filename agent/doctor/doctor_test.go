package doctor

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/fleetload/fleetload/agent/workload"
	"github.com/fleetload/fleetload/shared/frame"
	"github.com/fleetload/fleetload/shared/snapshot"
)

func part(kind frame.Kind, id string, facts snapshot.Facts) snapshot.Item {
	return snapshot.Item{Key: frame.Key{Kind: kind, ID: id}, Facts: facts}
}

func of(items ...snapshot.Item) *snapshot.Snapshot {
	return snapshot.New(snapshot.Header{}, snapshot.Agent{}, items)
}

func TestAWrongClockIsAWarning(t *testing.T) {
	assert.Equal(t, OK, Clock(-time.Second).Status)
	assert.Equal(t, Warning, Clock(time.Minute).Status)
	assert.Contains(t, Clock(-90*time.Second).Detail, "1m30s behind")
}

func TestAMissingDriverMattersOnlyBesideAGPU(t *testing.T) {
	s := of(part(snapshot.Collector, snapshot.GPUCollector, snapshot.Facts{State: snapshot.NoDriver}))
	assert.Equal(t, OK, Driver(s, false).Status)
	assert.Equal(t, Warning, Driver(s, true).Status)
}

func TestUnownedContainersAreNamedAndSystemServicesAreNot(t *testing.T) {
	findings := Workloads(of(
		part(snapshot.Workload, "docker/a", snapshot.Facts{Name: "train"}),
		part(snapshot.Workload, "docker/b", snapshot.Facts{Name: "serve", User: "ada"}),
		part(snapshot.Workload, "kubernetes/c", snapshot.Facts{}),
	), workload.Survey{Strays: []workload.Stray{{UID: "0", Cgroup: "/init.scope"}, {UID: "63000", Cgroup: "/system.slice/a.service"}}})
	assert.Equal(t, []Finding{
		{"workloads", OK, "2 docker, 1 kubernetes", ""},
		{"containers", Warning, "these have no owner: train", "start them with --label fleetload.user=$USER"},
	}, findings)
}
