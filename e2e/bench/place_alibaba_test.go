package bench

import (
	"compress/gzip"
	"encoding/csv"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/fleetload/fleetload/aggregator/placement"
	"github.com/fleetload/fleetload/shared/resource"
)

// replayAlibaba fills the nodes of Alibaba's 2023 GPU trace with its pods, which never leave:
// with their departures the trace holds at most 60 of 6,212 GPUs, and no rule strands any.
func replayAlibaba(b *testing.B) {
	dir := os.Getenv("FLEETLOAD_TESTDATA")
	if dir == "" {
		b.Skip("FLEETLOAD_TESTDATA does not name a folder with the Alibaba trace")
	}
	nodes, pods := readAlibaba(b, filepath.Join(dir, "jobs", "openb_nodes.csv")), readAlibaba(b, filepath.Join(dir, "jobs", "openb_pods.csv.gz"))
	compare := func(b *testing.B, nodes, pods []resource.Vector) {
		ours, first, best := fill(b, nodes, pods, byPlace), fill(b, nodes, pods, firstFit), fill(b, nodes, pods, bestFit)
		report(b, map[string]float64{
			"x-peer":        first.once / ours.once,
			"once-stranded": ours.once, "once-first-fit": first.once, "once-best-fit": best.once,
			"full-stranded": ours.full, "full-first-fit": first.full, "full-best-fit": best.full,
		})
	}
	b.Run("AsRecorded", func(b *testing.B) { compare(b, nodes, pods) })
	b.Run("Shuffled", func(b *testing.B) {
		random := rand.New(rand.NewPCG(1, 1))
		half := func(all []resource.Vector) []resource.Vector {
			all = slices.Clone(all)
			random.Shuffle(len(all), func(i, j int) { all[i], all[j] = all[j], all[i] })
			return all[:len(all)/2]
		}
		compare(b, half(nodes), half(pods))
	})
}

// readAlibaba reads the nodes or the pods. Both start with a name, CPU, memory and a count of GPUs.
func readAlibaba(b *testing.B, path string) (rows []resource.Vector) {
	file, err := os.Open(path)
	require.NoError(b, err)
	defer file.Close()
	text := io.Reader(file)
	if strings.HasSuffix(path, ".gz") {
		text, err = gzip.NewReader(file)
		require.NoError(b, err)
	}
	records, err := csv.NewReader(text).ReadAll()
	require.NoError(b, err)
	for _, record := range records[1:] {
		column := func(i int) int64 {
			n, err := strconv.ParseInt(record[i], 10, 64)
			require.NoError(b, err)
			return n
		}
		share := int64(resource.Milli)
		if records[0][4] == "gpu_milli" {
			share = column(4)
		}
		rows = append(rows, resource.Vector{resource.CPU: column(1), resource.Memory: column(2) << 20, resource.GPU: column(3) * share})
	}
	return rows
}

// pod is what a pod asks for, and bin what a node has left. They judge every rule
// device by device, and share no code with the model.
type (
	pod struct{ cpu, memory, gpu int64 }
	bin struct {
		cpu, memory int64
		devices     []int64 // In rising order.
	}
)

func podOf(v resource.Vector) pod { return pod{v[resource.CPU], v[resource.Memory], v[resource.GPU]} }

// seat returns the fullest devices that hold a pod, and how much it takes of each.
func (n *bin) seat(p pod) (devices []int64, each int64, ok bool) {
	each, count := min(p.gpu, resource.Milli), int((p.gpu+resource.Milli-1)/resource.Milli)
	first, _ := slices.BinarySearch(n.devices, each)
	if p.cpu > n.cpu || p.memory > n.memory || first+count > len(n.devices) {
		return nil, 0, false
	}
	return n.devices[first : first+count], each, true
}

func (n *bin) gpus(atLeast int64) (sum int64) {
	for _, free := range n.devices {
		if free >= atLeast {
			sum += free
		}
	}
	return sum
}

// packing is the nodes, for the judge and for the model.
type packing struct {
	bins  []bin
	hosts []placement.Host // Each is named for its position.
}

// A rule returns the position of the node for a pod, or -1.
type rule func(*testing.B, *packing, resource.Vector) int

func byPlace(b *testing.B, c *packing, want resource.Vector) int {
	plan, err := placement.Place(placement.Request{Count: 1, Resources: want}, c.hosts, nil)
	require.NoError(b, err)
	if plan.Refused {
		require.Equal(b, -1, firstFit(b, c, want), "a pod that fits was refused")
		return -1
	}
	i, err := strconv.Atoi(plan.Steps[0].Host)
	require.NoError(b, err)
	return i
}

func firstFit(_ *testing.B, c *packing, want resource.Vector) int {
	p := podOf(want)
	return slices.IndexFunc(c.bins, func(n bin) bool {
		_, _, ok := n.seat(p)
		return ok
	})
}

// bestFit takes the node with the least left, weighing CPU and GPU by the largest node's.
func bestFit(_ *testing.B, c *packing, want resource.Vector) int {
	p, best, least := podOf(want), -1, int64(0)
	for i := range c.bins {
		n := &c.bins[i]
		if _, _, ok := n.seat(p); ok {
			if left := n.cpu/128 + n.gpus(0)/8; best < 0 || left < least {
				best, least = i, left
			}
		}
	}
	return best
}

func (c *packing) put(b *testing.B, i int, want resource.Vector) {
	n, h, p := &c.bins[i], &c.hosts[i], podOf(want)
	devices, each, ok := n.seat(p)
	require.True(b, ok, "a pod was put where it does not fit")
	for d := range devices {
		devices[d] -= each
	}
	slices.Sort(n.devices)
	n.cpu, n.memory, h.Free = n.cpu-p.cpu, n.memory-p.memory, h.Free.Less(want)
	h.PartGPUs = slices.DeleteFunc(slices.Clone(n.devices), func(free int64) bool { return free%resource.Milli == 0 })
}

// stranded returns the free GPUs that a pod cannot use, as a mean over the pods that want any.
func (c *packing) stranded(pods []resource.Vector) float64 {
	shapes, count, sum := map[pod]int64{}, int64(0), int64(0)
	for _, want := range pods {
		if p := podOf(want); p.gpu > 0 {
			shapes[p], count = shapes[p]+1, count+1
		}
	}
	for p, times := range shapes {
		for _, n := range c.bins {
			lost := n.gpus(0)
			if _, each, ok := n.seat(p); ok {
				lost -= n.gpus(each)
			}
			sum += lost * times
		}
	}
	return float64(sum) / float64(count) / resource.Milli
}

// outcome is the GPUs stranded after one pass of the pods, and those left free
// once the pods, repeated, have asked for 130% of all GPUs.
type outcome struct{ once, full float64 }

func fill(b *testing.B, nodes, pods []resource.Vector, choose rule) (out outcome) {
	var c packing
	var total, asked, placed int64
	for i, node := range nodes {
		all := podOf(node)
		c.bins = append(c.bins, bin{all.cpu, all.memory, slices.Repeat([]int64{resource.Milli}, int(all.gpu/resource.Milli))})
		c.hosts = append(c.hosts, placement.Host{Name: strconv.Itoa(i), Capacity: node, Free: node})
		total += all.gpu
	}
	for turn := 0; asked < total*13/10; turn++ {
		if turn == len(pods) {
			out.once = c.stranded(pods)
		}
		want := pods[turn%len(pods)]
		asked += want[resource.GPU]
		if i := choose(b, &c, want); i >= 0 {
			c.put(b, i, want)
			placed += want[resource.GPU]
		}
	}
	out.full = float64(total-placed) / resource.Milli
	return out
}
