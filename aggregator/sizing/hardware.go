package sizing

import (
	"cmp"
	"fmt"
	"math"
	"regexp"
	"strings"

	"github.com/fleetload/fleetload/aggregator/load"
)

// Hardware is what a node was measured to have.
type Hardware struct {
	Size     Vector
	GPUModel string
}

// PoolName is the same for like hardware under one scheduler, which may be
// empty: site-long-64c-512g-8x-h100, say.
func (h Hardware) PoolName(scheduler string) string {
	name := fmt.Sprintf("%.100s %.0fc %.0fg", scheduler, math.Ceil(h.Size[load.CPU]), installed(h.Size[load.Memory]))
	if h.HasGPU("") {
		name += fmt.Sprintf(" %gx %.60s", h.Size[load.GPU], cmp.Or(strings.TrimPrefix(slug(h.GPUModel), "nvidia-"), "gpu"))
	}
	return slug(name)
}

// HasGPU reports whether there is a GPU that could be of a model, such as h100.
func (h Hardware) HasGPU(model string) bool {
	return h.Size[load.GPU] > 0 && (model == "" || h.GPUModel == "" || strings.Contains(slug(h.GPUModel), slug(model)))
}

// installed rounds memory up to a size that is sold, since firmware and the
// kernel keep a little, and not the same on every machine.
func installed(gib float64) float64 {
	fraction, exponent := math.Frexp(gib)
	return math.Ceil(math.Ldexp(math.Ceil(fraction*8)/8, exponent))
}

var notInSlug = regexp.MustCompile(`[^a-z0-9]+`)

func slug(text string) string {
	return strings.Trim(notInSlug.ReplaceAllString(strings.ToLower(text), "-"), "-")
}

// Flavor returns the nearest of some flavors that the hardware could be, if there is one.
func (h Hardware) Flavor(flavors []Flavor) (nearest Flavor, found bool) {
	const tolerance = 0.2 // What is measured falls a little short of what is sold.
	least := math.Inf(1)
	for _, f := range flavors {
		if f.Shared || f.RemoteDisk {
			size := f.Size
			for d := range load.GPU {
				if h.Size[d] > 0 && (f.Shared || d == load.Disk) {
					size[d] = min(h.Size[d], size[d])
				}
			}
			f = f.cut(size)
		}
		distance, could := 0.0, f.Size[load.GPU] == h.Size[load.GPU] && (f.GPUModel == "" || h.HasGPU(f.GPUModel))
		for d := range load.Dimensions {
			if f.Size[d] > 0 && h.Size[d] > 0 {
				distance += gap(f.Size[d], h.Size[d])
				could = could && (d == load.Disk || gap(f.Size[d], h.Size[d]) <= tolerance)
			}
		}
		if could && distance < least {
			nearest, found, least = f, true, distance
		}
	}
	return nearest, found
}
