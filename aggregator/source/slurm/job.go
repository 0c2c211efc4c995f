package slurm

import (
	"cmp"
	"fmt"
	"maps"
	"strings"
	"time"

	"github.com/fleetload/fleetload/shared/record"
	"github.com/fleetload/fleetload/shared/resource"
	"github.com/fleetload/fleetload/shared/snapshot"
)

// allocation translates a job's row. Its ID is the one that users see, such as 123, 123_4
// or 123+1, since an array's task has no other while it waits. Its Job is the raw id.
func (r *row) allocation(zone *time.Location, shared *memo) (record.Allocation, error) {
	p := parser{row: r}
	a := record.Allocation{
		ID: r[jobID], Job: r[jobIDRaw], Cluster: ClusterName(r[cluster]), Name: r[jobName], User: cmp.Or(r[user], r[uid]), Queue: queueName(p.text(account)),
		TimeLimit: record.Seconds(cmp.Or(p.duration(timelimit), p.units(timelimitRaw, time.Minute))),
	}
	a.Partition, _, _ = strings.Cut(r[partition], ",") // A waiting job may name several.
	if name := p.text(qos); name != "" {
		a.Labels = shared.labelsFor(name)
	}
	p.life(&a, zone)
	p.settleStart(&a)
	p.resources(&a, shared)
	if !a.Started.IsZero() {
		a.Nodes = parse(&p, nodeList, parseHosts)
		if cgroup := cmp.Or(p.text(originalSLUID), p.text(sluid), r[jobIDRaw]); cgroup != "" {
			a.Workload = snapshot.WorkloadID(snapshot.Slurm, cgroup)
		}
	}
	return a, p.err
}

// ClusterName returns a cluster's name as Slurm's database has it, whatever case it was given in.
func ClusterName(name string) string { return strings.ToLower(name) }

// queueName returns the level of a queue's path for an account, whose name may have dots.
func queueName(account string) string { return strings.ReplaceAll(account, ".", "_") }

// parser reads a row's values, and keeps the first error.
type parser struct {
	row *row
	err error
}

func parse[T any](p *parser, c column, read func(string) (T, error)) T {
	value, err := read(p.row[c])
	if err != nil {
		p.fail(fmt.Errorf("%s: %w", columnNames[c], err))
	}
	return value
}

func (p *parser) fail(err error) { p.err = cmp.Or(p.err, err) }

func (p *parser) text(c column) string {
	if absent(p.row[c]) {
		return ""
	}
	return p.row[c]
}

func (p *parser) duration(c column) time.Duration { return parse(p, c, parseDuration) }

func (p *parser) count(c column) int64 {
	if p.text(c) == "" {
		return 0
	}
	return parse(p, c, func(text string) (int64, error) { return parseCount(text, 1) })
}

// units reads a number of seconds or minutes.
func (p *parser) units(c column, unit time.Duration) time.Duration {
	return time.Duration(min(p.count(c), maxSeconds/int64(unit/time.Second))) * unit
}

func (p *parser) resources(a *record.Allocation, shared *memo) {
	source := allocTRES
	if p.text(allocTRES) == "" {
		source = reqTRES
	}
	t := parse(p, source, shared.parseTRES)
	a.Resources, a.GPUModel = t.total(), t.model()
	if shared == nil { // Only an export has the older columns.
		p.olderResources(a, source == reqTRES)
	}
}

// olderResources fills in what the trackable resources leave out.
func (p *parser) olderResources(a *record.Allocation, requested bool) {
	// A job may be given more CPUs than it asked for, as on a node that it has to itself.
	if cpus := p.count(allocCPUS); cpus > 0 && requested {
		a.Resources[resource.CPU] = cpus * resource.Milli
	}
	if cpus := p.count(reqCPUS); cpus > 0 && a.Resources[resource.CPU] == 0 {
		a.Resources[resource.CPU] = cpus * resource.Milli
	}
	if a.Resources[resource.Memory] == 0 {
		p.requestedMemory(a.Resources)
	}
	for _, c := range [...]column{allocGRES, reqGRES} {
		if p.text(c) != "" && a.Resources[resource.GPU] == 0 {
			addGPUs(a, parseGRES(p.row[c]))
		}
	}
}

func addGPUs(a *record.Allocation, t tres) {
	if gpus := t.amounts[resource.GPU]; gpus > 0 {
		a.Resources, a.GPUModel = maps.Clone(a.Resources), t.model()
		a.Resources[resource.GPU] = gpus
	}
}

// requestedMemory reads ReqMem, which before Slurm 21.08 was for each node (n) or CPU (c).
func (p *parser) requestedMemory(v resource.Vector) {
	times := int64(1)
	switch text := p.text(reqMem); {
	case text == "" || strings.HasSuffix(text, "?"):
		return
	case strings.HasSuffix(text, "c"):
		times = v[resource.CPU] / resource.Milli
	case strings.HasSuffix(text, "n"):
		times = cmp.Or(p.count(nNodes), int64(len(parse(p, nodeList, parseHosts))))
	}
	each := parse(p, reqMem, func(text string) (int64, error) { return parseCount(strings.TrimRight(text, "nc"), mebibyte) })
	if each > 0 && times > 0 && times <= maxCount/each { // A request for 0 is for all that the nodes have.
		v[resource.Memory] = each * times
	}
}
