package sizing

import (
	"cmp"
	"encoding/json"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fleetload/fleetload/aggregator/load"
	"github.com/fleetload/fleetload/shared/frame"
	"github.com/fleetload/fleetload/shared/snapshot"
)

// TestCases checks worked examples of the model, some with figures from Vespa's
// own tests. Times in them are seconds from now, and only the keys listed are compared.
func TestCases(t *testing.T) {
	data, err := os.ReadFile("testdata/cases.json")
	require.NoError(t, err)
	var cases []struct {
		ID, Function string
		Input        json.RawMessage
		Expected     any
		Tolerance    float64
	}
	require.NoError(t, json.Unmarshal(data, &cases))
	for _, c := range cases {
		t.Run(c.ID, func(t *testing.T) {
			text, err := json.Marshal(functions[c.Function](t, c.Input))
			require.NoError(t, err)
			var got any
			require.NoError(t, json.Unmarshal(text, &got))
			match(t, c.Expected, got, c.Tolerance, string(text))
		})
	}
}

func match(t *testing.T, want, got any, tolerance float64, whole string) {
	t.Helper()
	switch want := want.(type) {
	case map[string]any:
		for key := range want {
			match(t, want[key], got.(map[string]any)[key], tolerance, key+" in "+whole)
		}
	case []any:
		require.Len(t, got, len(want), whole)
		for i := range want {
			match(t, want[i], got.([]any)[i], tolerance, whole)
		}
	case float64:
		assert.InDelta(t, want, got, tolerance, whole)
	default:
		assert.Equal(t, want, got, whole)
	}
}

type (
	function func(*testing.T, json.RawMessage) any
	object   = map[string]any
)

func one[In any](f func(*testing.T, In) any) function {
	return func(t *testing.T, input json.RawMessage) any {
		var in In
		require.NoError(t, json.Unmarshal(input, &in))
		return f(t, in)
	}
}

func each[In any](f func(In) any) function {
	return one(func(_ *testing.T, rows []In) any {
		var out []any
		for _, row := range rows {
			out = append(out, f(row))
		}
		return out
	})
}

var functions = map[string]function{
	"loadDivide": one(func(_ *testing.T, in struct{ A, B Vector }) any {
		if quotient, err := in.A.over(in.B); err == nil {
			return quotient
		}
		return "error"
	}),
	"loadTimesResources": one(func(_ *testing.T, in struct {
		Load      Vector
		Resources caseResources
	},
	) any {
		return in.Load.times(in.Resources.size())
	}),
	"cost":           each(func(r caseResources) any { return r.flavor().price() }),
	"satisfies":      each(func(r [2]caseResources) any { return r[0].flavor().satisfies(r[1].flavor()) }),
	"compatibleWith": each(func(r [2]caseResources) any { return r[0].flavor().compatible(r[1].flavor()) }),
	"snapshot":       one(readSnapshot),
	"queryFraction":  each(func(r [2]float64) any { return rates{r[0], r[1]}.requestShare(9) }),
	"worthwhile":     each(func(c [2]caseCluster) any { return worthwhile(new(c[0].layout()), new(c[1].layout())) }),
	"durations": each(func(events caseEvents) any {
		e := events.events()
		return []float64{e.scalingDuration(DefaultPolicy(Stateless)).Seconds(), e.holdingTime().Seconds()}
	}),
	"growthRate": one(func(_ *testing.T, in struct {
		Window  int64
		Traffic caseTraffic
	},
	) any {
		return trafficOf(in.Traffic.series(), caseTime(-in.Window)).growth
	}),
	"readShares": one(func(_ *testing.T, requests []float64) any {
		var group []*Traffic
		for _, r := range requests {
			group = append(group, &Traffic{Requests: r})
		}
		var shares [][]float64
		for i := range group {
			f := FailoverOf(i, group)
			shares = append(shares, []float64{f.Share, f.WorstShare})
		}
		return shares
	}),
	"peakLoad": one(func(t *testing.T, c caseCluster) any {
		m := c.model(t)
		return object{"peak": vectorOf(m.peak), "samplesPerNode": m.Measured.pointsPerNode(), "mayShrink": m.mayShrink}
	}),
	"idealLoad": one(func(t *testing.T, c caseCluster) any {
		m := c.model(t)
		return object{
			"ideal": m.ideal, "idealCpu": m.ideal[load.CPU], "queryFraction": m.requestShare,
			"growthHeadroom": m.growth, "shiftHeadroom": m.failover,
		}
	}),
	"loadWith": one(func(t *testing.T, c caseCluster) any {
		var loads []Vector
		for _, target := range c.Targets {
			loads = append(loads, c.model(t).loadWith(target[0], target[1]))
		}
		return loads
	}),
	"decide": one(func(t *testing.T, c caseCluster) any {
		a, err := Advise(c.pool())
		require.NoError(t, err)
		size := SizeOf(a.Target.Resources)
		return object{
			"status": a.Status, "reason": a.Reason, "nodes": a.Target.Nodes, "groups": a.Target.Groups,
			"vcpu": size[load.CPU], "memory": size[load.Memory], "disk": size[load.Disk],
		}
	}),
}

// caseReadings is what a node and its services report.
type caseReadings struct {
	CPUPct, MemoryPct, DiskPct int64
	GPUs                       []struct{ UtilPct, Used, Total float64 }
	ServiceMemory, ServiceDisk float64
	ReadRates                  []float64
	Generations, InService     []int64
}

// readSnapshot puts readings into two snapshots a second apart, as an agent would.
func readSnapshot(_ *testing.T, in caseReadings) any {
	at := func(seconds int64) frame.Frame {
		stamp, host := snapshot.Item{Key: frame.Key{Kind: snapshot.Stamp}}, snapshot.Item{Key: frame.Key{Kind: snapshot.Host}}
		disk, service := snapshot.Item{Key: frame.Key{Kind: snapshot.Filesystem}}, snapshot.Item{Key: frame.Key{Kind: snapshot.Service}}
		stamp.Set(snapshot.StampUptimeMillis, hour+1000*seconds)
		if in.CPUPct > 0 {
			for column := snapshot.HostCPUUser; column <= snapshot.HostCPUSteal; column++ {
				host.Set(column, 0)
			}
			host.Set(snapshot.HostCPUs, 1)
			host.Set(snapshot.HostCPUUser, seconds*in.CPUPct)
			host.Set(snapshot.HostCPUIdle, seconds*(100-in.CPUPct))
		}
		host.Set(snapshot.HostMemoryTotalBytes, 100)
		host.Set(snapshot.HostMemoryAvailableBytes, 100-in.MemoryPct)
		disk.Set(snapshot.FilesystemWorkspace, 1)
		disk.Set(snapshot.FilesystemUsedBytes, in.DiskPct)
		disk.Set(snapshot.FilesystemFreeBytes, 100-in.DiskPct)
		var requests float64
		for _, rate := range in.ReadRates {
			requests += rate
		}
		service.Set(snapshot.ServiceRequests, seconds*int64(1000*requests))
		for column, values := range map[frame.Column][]int64{snapshot.ServiceGeneration: in.Generations, snapshot.ServiceInService: in.InService} {
			if len(values) > 0 {
				service.Set(column, slices.Min(values))
			}
		}
		items := []snapshot.Item{stamp, host, disk, service}
		for i, g := range in.GPUs {
			gpu := snapshot.Item{Key: frame.Key{Kind: snapshot.GPU, ID: string(rune('a' + i))}}
			gpu.Set(snapshot.GPUBusy, int64(g.UtilPct*snapshot.Whole/100))
			gpu.Set(snapshot.GPUMemoryUsedBytes, int64(g.Used*1024))
			gpu.Set(snapshot.GPUMemoryTotalBytes, int64(g.Total*1024))
			items = append(items, gpu)
		}
		return snapshot.New(snapshot.Header{}, snapshot.Agent{}, items).Frame
	}
	step := load.Between(at(0), at(1))
	service, ratios := step.Service(), make([]any, load.Dimensions)
	var own load.Load // As a samples file gives it.
	if in.ServiceMemory > 0 {
		own.Set(load.Memory, in.ServiceMemory)
		own.Set(load.Disk, in.ServiceDisk)
	}
	for d := range load.Dimensions {
		if ratio, known := own.Or(step.Sample().Load()).Get(d); known {
			ratios[d] = ratio
		}
	}
	if !service.HasGeneration {
		service.Generation = -1
	}
	// A node that is out of service and one that is unstable are left out alike.
	return object{"load": ratios, "readRate": service.Requests, "generation": service.Generation, "inService": !service.Unsteady, "stable": !service.Unsteady}
}

type caseResources struct {
	VCPU, Memory, Disk, GPUCount, GPUMemory float64
	GPUType, Storage                        string
	Real                                    *caseResources
}

func (r *caseResources) size() Vector {
	return Vector{r.VCPU, r.Memory, r.Disk, r.GPUCount, r.GPUCount * r.GPUMemory}
}

func (r *caseResources) flavor() *Flavor {
	f := &Flavor{Size: r.size(), GPUModel: r.GPUType, RemoteDisk: r.Storage == "remote"}
	if r.Real != nil {
		f.Overhead = Vector{load.Memory: r.Memory - r.Real.Memory, load.Disk: r.Disk - r.Real.Disk}
	}
	return f
}

const caseNow = 1000 * 24 * hour

func caseTime(seconds int64) int64 { return caseNow + 1000*seconds }

type caseEvents []struct {
	At, Generation int64
	Completed      *int64
}

func (events caseEvents) events() (out Events) {
	for _, e := range events {
		out = append(out, Event{Started: time.UnixMilli(caseTime(e.At)), Generation: e.Generation})
		if e.Completed != nil {
			out[len(out)-1].Completed = time.UnixMilli(caseTime(*e.Completed))
		}
	}
	return out
}

// caseRun stands for Count points, Step apart.
type caseRun struct{ From, Step, Count int64 }

func (r caseRun) times() (times []int64) {
	for i := range cmp.Or(r.Count, 1) {
		times = append(times, caseTime(r.From+i*r.Step))
	}
	return times
}

type caseTraffic []struct {
	caseRun
	Read, ReadStep, Write float64
}

func (runs caseTraffic) series() (series []trafficPoint) {
	for _, run := range runs {
		for i, at := range run.times() {
			series = append(series, trafficPoint{at, rates{run.Read + float64(i)*run.ReadStep, run.Write}})
		}
	}
	return series
}
