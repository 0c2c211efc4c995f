package sizing

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/fleetload/fleetload/aggregator/load"
	"github.com/fleetload/fleetload/shared/resource"
)

var spoken = map[resource.Name]string{
	resource.CPU: "CPU", resource.Memory: "memory", resource.Disk: "disk", resource.GPU: "GPU", resource.GPUMemory: "GPU memory",
}

// summary says what is short, what to do, and what that costs.
func summary(a *Advice, p *Pool) string {
	finding := "Load is unknown"
	switch {
	case a.Backlog != nil:
		finding = batchFinding(a)
	case a.Bottleneck != nil:
		finding = loadFinding(a)
	case a.Reason == WarmingUp:
		return "Every node is warming up, out of service or on an old generation, so there is no advice yet."
	case a.Kind == Batch:
		return "No node of this pool can take jobs, so there is no advice."
	case a.Reason == NoData:
		return "No node of this pool has reported a load that counts, so there is no advice."
	}
	text := strings.ToUpper(finding[:1]) + finding[1:] + ": " + action(a, p) + "."
	if a.Backlog != nil && a.Backlog.BlockedJobs > 0 {
		text += " " + blockage(a.Backlog)
	}
	return text
}

func blockage(b *Backlog) string {
	const mostNamed = 3
	var causes []string
	others := b.BlockedJobs
	queues := slices.SortedFunc(maps.Keys(b.OverLimit), func(x, y string) int { return cmp.Or(b.OverLimit[y]-b.OverLimit[x], cmp.Compare(x, y)) })
	for _, queue := range queues[:min(len(queues), mostNamed)] {
		causes, others = append(causes, fmt.Sprintf("%d would pass the limit of %s", b.OverLimit[queue], queue)), others-b.OverLimit[queue]
	}
	if others > 0 {
		causes = append(causes, fmt.Sprintf("%d would wait on a limit, a hold or a dependency", others))
	}
	return fmt.Sprintf("More nodes would not help %s: %s.", counted(b.BlockedJobs, "waiting job"), strings.Join(causes, ", and "))
}

// loadFinding speaks of a bottleneck only if it is short.
func loadFinding(a *Advice) string {
	var d load.Dimension
	for d.Resource() != *a.Bottleneck {
		d++
	}
	peak, _ := a.Peak.Get(d)
	ideal, known := a.Ideal.Get(d)
	switch name := spoken[*a.Bottleneck]; {
	case !known:
		return fmt.Sprintf("%s is the busiest, with a peak of %.0f%%", name, 100*peak)
	case peak > ideal:
		return fmt.Sprintf("%s is the bottleneck, with a peak of %.0f%% against an ideal %.0f%%", name, 100*peak, 100*ideal)
	default:
		return fmt.Sprintf("nothing is short, and %s has a peak of %.0f%% against an ideal %.0f%%", name, 100*peak, 100*ideal)
	}
}

func batchFinding(a *Advice) string {
	if a.Bottleneck == nil {
		return "nothing is running"
	}
	finding := spoken[*a.Bottleneck] + " runs out first"
	if b := a.Backlog; b.StrandedGPUs > 0 {
		finding += fmt.Sprintf(", with %s stranded for lack of %s", counted(b.StrandedGPUs, "GPU"), spoken[b.StrandedBy])
	}
	return finding
}

func action(a *Advice, p *Pool) string {
	keep := "keep " + counted(a.Current.Nodes, "node")
	switch a.Reason {
	case NoSharedWork:
		return "these machines share no work, so no number of them is advised"
	case FixedSize:
		return "the pool's limits fix it at " + a.Current.String()
	case SwitchedOff:
		return "advice is switched off for this pool"
	case Changing:
		return "wait until the nodes that are being retired have left"
	case SingleNode:
		return "raise the pool's limit above one node to get advice"
	case ByLoad:
		return move(a)
	case ByLimits:
		return "to be within the pool's limits, " + move(a)
	case ByBacklog:
		return clearing(a.Backlog) + ", so " + move(a)
	case NoCandidate, Limited:
		return shortfall(a)
	case CoolingOff:
		return keep + ", since " + patience(a, p)
	}
	if a.Backlog != nil {
		return keep + ", since no job is waiting for more"
	}
	return keep
}

func move(a *Advice) string {
	text := fmt.Sprintf("go from %s to %s", a.Current, a.Target)
	switch {
	case a.Current.Flavor != a.Target.Flavor:
	case !a.Current.sameSize(*a.Target):
		text += " of " + a.Target.size()
	case a.Current.Groups == 1 && a.Target.Groups == 1:
		text = fmt.Sprintf("go from %s to %d", counted(a.Current.Nodes, "node"), a.Target.Nodes)
	}
	switch percent := math.Round(100 * a.CostChange); {
	case percent > 0:
		text += fmt.Sprintf(", which costs %g%% more", percent)
	case percent < 0:
		text += fmt.Sprintf(", which costs %g%% less", -percent)
	default:
		text += ", which costs about the same"
	}
	if a.Current.Price != nil && a.Target.Price != nil {
		text += fmt.Sprintf(" (%.2f an hour in place of %.2f)", *a.Target.Price, *a.Current.Price)
	}
	return text
}

func clearing(b *Backlog) string {
	return fmt.Sprintf("%s would clear %s", counted(b.NodesToClear, "more node"), counted(b.WaitingJobs, "waiting job"))
}

func shortfall(a *Advice) string {
	switch {
	case a.Backlog != nil:
		return clearing(a.Backlog) + ", but the pool is at its limit"
	case len(a.Suggestions) > 0:
		return fmt.Sprintf("nothing within the pool's limits is enough, so widen them to allow %s", a.Suggestions[0])
	default:
		return "nothing within the pool's limits is enough, so add a larger flavor or widen them"
	}
}

func patience(a *Advice, p *Pool) string {
	switch observed := time.Duration(a.Observed) * time.Second; {
	case a.NodesMeasured < a.Current.Nodes:
		return fmt.Sprintf("shrinking needs every node measured and only %d are", a.NodesMeasured)
	case observed < p.LeastHistory:
		return fmt.Sprintf("shrinking needs %g hours of history and there are %.1f", p.LeastHistory.Hours(), math.Floor(10*observed.Hours())/10)
	default:
		return "it changed too lately to shrink"
	}
}

func (m *model) assumptions() (list []string) {
	if len(m.Measured.traffic) == 0 {
		list = append(list, fmt.Sprintf("No request rate is reported, so requests are taken to be %.0f%% of the work, and not to grow.", 100*m.requestShare))
	} else if m.Failover.WorstShare == 0 {
		list = append(list, "Not every pool of the failover group reports requests, so this one's are taken to double if another is lost.")
	}
	earlier := m.earlierPressure()
	for d := range load.Dimensions {
		_, known := m.peak.Get(d)
		switch {
		case m.mayShrink && known && !m.claimed(d) && min(earlier[d], 1) > m.pressure[d]*(1+m.ShrinkHeadroom):
			list = append(list, fmt.Sprintf("A higher peak of %s, from before the pool last changed, is taken to come again.", spoken[d.Resource()]))
		case m.unobserved(d) && (m.mayShrink || !known):
			list = append(list, fmt.Sprintf("Too little was observed of %s, so all of it is taken to be needed.", spoken[d.Resource()]))
		case m.claimed(d) && known && !m.lacks(d):
			list = append(list, "GPU memory is taken to be claimed up front, and so is no reason to grow.")
		}
	}
	if m.Flavor.Price == 0 {
		list = append(list, "The flavor has no price, so cost is taken to follow size.")
	}
	return list
}

// String gives a plan as people say it.
func (p Plan) String() string {
	text := counted(p.Nodes, strings.TrimSpace(p.Flavor+" node"))
	if p.Groups > 1 {
		text += fmt.Sprintf(" in %d groups", p.Groups)
	}
	return text
}

func (p Plan) sameSize(other Plan) bool { return SizeOf(p.Resources) == SizeOf(other.Resources) }

func (p Plan) size() string {
	size := SizeOf(p.Resources)
	return fmt.Sprintf("%.1f cores, %.1f GiB of memory and %.0f GB of disk", size[load.CPU], size[load.Memory], size[load.Disk])
}

func counted[N int | float64](n N, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprint(n, " ", noun)
}
