package ledger

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/fleetload/fleetload/aggregator/load"
	"github.com/fleetload/fleetload/shared/record"
	"github.com/fleetload/fleetload/shared/resource"
)

// Price is the cost of holding one core, device or GiB for an hour.
type Price struct {
	Resource resource.Name `yaml:"resource"`
	Model    string        `yaml:"model"` // Words of a GPU model's name, such as H100.
	PerHour  *float64      `yaml:"per_hour"`
	From     string        `yaml:"from"` // A date in the report's zone.
}

// Prices is a price list.
type Prices []Price

// Normalize checks the prices, and puts the one that prevails first: that of the longer model, and then the later.
func (prices Prices) Normalize() (err error) {
	for i := range prices {
		if err := prices[i].normalize(); err != nil {
			return fmt.Errorf("price %d: %w", i+1, err)
		}
		if j := slices.IndexFunc(prices[:i], func(p Price) bool { p.PerHour = prices[i].PerHour; return p == prices[i] }); j >= 0 {
			return fmt.Errorf("prices %d and %d are for the same thing from the same date: remove one", j+1, i+1)
		}
	}
	slices.SortStableFunc(prices, func(a, b Price) int {
		return cmp.Or(cmp.Compare(len(b.Model), len(a.Model)), cmp.Compare(b.From, a.From))
	})
	return nil
}

var lookAlike = regexp.MustCompile(`(?i)^(gres/)?(v?cpus?|v?cores?|mem|memory|ram|gpus?|gpu.?mem(ory)?|nvidia\.com/gpu)[._-]?$`)

func (p *Price) normalize() (err error) {
	if p.Model != "" {
		p.Resource, p.Model = cmp.Or(p.Resource, resource.GPU), words(p.Model)
	}
	if p.Resource, err = resource.ParseName(string(p.Resource)); err != nil {
		return err
	}
	switch _, err := time.Parse(time.DateOnly, p.From); {
	case lookAlike.MatchString(string(p.Resource)) && dimensionOf(p.Resource) == load.Dimensions:
		return fmt.Errorf("%s is not a resource: write cpu, memory, gpu, gpu_memory or disk", p.Resource)
	case p.From != "" && err != nil:
		return fmt.Errorf("from is %q: write a date as 2026-03-01", p.From)
	case p.PerHour == nil || !(*p.PerHour >= 0) || math.IsInf(*p.PerHour, 0):
		return fmt.Errorf("give %s a per_hour of 0 or more", p.Resource)
	case p.Model != "" && p.Resource != resource.GPU:
		return fmt.Errorf("only a gpu has a model, not %s", p.Resource)
	default:
		return nil
	}
}

// words puts a space around each word, so that A10 is not found in A100. Schedulers leave out the maker.
func words(model string) string {
	fields := strings.FieldsFunc(strings.ToLower(model), func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) })
	return " " + strings.Join(slices.DeleteFunc(fields, func(word string) bool { return word == "nvidia" || word == "tesla" }), " ") + " "
}

var migProfile = regexp.MustCompile(` \d+g \d+gb `)

// covers reports whether a price is for a model. That of a whole device is not that of a slice.
func (p *Price) covers(model string) bool {
	own := words(model)
	// A node with several models lists them, which does not say whose price a job there should pay.
	return p.Model == "" || strings.Contains(own, p.Model) && !strings.Contains(model, ",") && migProfile.MatchString(own) == migProfile.MatchString(p.Model)
}

// IsModel reports whether a GPU's model has some words in its name, as "NVIDIA H100 PCIe" has "h100".
func IsModel(model, name string) bool { return strings.Contains(words(model), words(name)) }

func (p *Price) start(zone *time.Location) int64 {
	from, _ := time.ParseInLocation(time.DateOnly, p.From, zone) // With none it has always held.
	return from.UnixMilli()
}

// Changes returns the times within a period at which a price starts to hold.
func (prices Prices) Changes(period Span, zone *time.Location) (times []int64) {
	for _, p := range prices {
		if t := p.start(zone); period.Has(t) {
			times = append(times, t)
		}
	}
	return times
}

// ByModel reports whether any price depends on the GPU's model.
func (prices Prices) ByModel() bool { return len(prices) > 0 && prices[0].Model != "" }

// Unmatched has a sentence for each price of a model that seems to miss its mark among some models.
func (prices Prices) Unmatched(models []string, now int64) (sentences []string) {
	var apart []string
	for _, model := range models {
		apart = slices.AppendSeq(apart, maps.Keys(record.ParseModels(model)))
	}
	models = slices.Compact(slices.Sorted(slices.Values(apart)))
	priced := func(model string, at int64) bool {
		return slices.ContainsFunc(prices, func(p Price) bool { return p.Model != "" && p.covers(model) && p.start(time.UTC) <= at })
	}
	for _, p := range prices {
		name := strings.TrimSpace(p.Model)
		if len(models) > 0 && !slices.ContainsFunc(models, p.covers) {
			sentences = append(sentences, fmt.Sprintf("The price of %q fits no GPU. The models are: %s.", name, strings.Join(models, "; ")))
			continue
		}
		for _, model := range models {
			switch {
			case name == "" || priced(model, now):
			case p.covers(model):
				sentences = append(sentences, fmt.Sprintf("%s has no price of its own until %s.", model, p.From))
			case strings.Contains(words(model), name) && !priced(model, Open):
				sentences = append(sentences, fmt.Sprintf("%s has no price of its own: that of %q does not fit it.", model, name))
			}
		}
	}
	slices.Sort(sentences)
	return slices.Compact(sentences)
}

// Bill is the cost of allocated hours.
type Bill struct {
	Cost     float64
	Priced   bool   // Whether any of the hours had a price.
	Unpriced Totals // The hours that had none.
}

// Charge adds hours that were held from a time on, with no change of price. Each model of a mix has its share of the GPUs' hours.
func (prices Prices) Charge(b *Bill, held *Totals, model string, from int64, zone *time.Location) {
	for name, sum := range held.All {
		if name != resource.GPU || !strings.Contains(model, "=") {
			b.add(name, sum, prices.of(name, model, from, zone))
			continue
		}
		mix, gpus, rest := record.ParseModels(model), int64(0), sum.clamp()
		for _, amount := range mix {
			gpus += amount
		}
		for _, one := range slices.Sorted(maps.Keys(mix)) {
			part := share(rest, mix[one], gpus)
			rest, gpus = rest-part, gpus-mix[one]
			b.add(name, Wide{Low: uint64(part)}, prices.of(name, one, from, zone))
		}
	}
}

// of returns the price that prevails at a time, or nil.
func (prices Prices) of(name resource.Name, model string, at int64, zone *time.Location) *float64 {
	for i := range prices {
		if p := &prices[i]; p.Resource == name && p.covers(model) && p.start(zone) <= at {
			return p.PerHour
		}
	}
	return nil
}

func (b *Bill) add(name resource.Name, sum Wide, perHour *float64) {
	switch unit := float64(name.Unit() * HourMillis); {
	case sum == Wide{}:
	case perHour == nil:
		b.Unpriced.addCustom(name, sum)
	case name.InBytes():
		b.Cost, b.Priced = b.Cost+sum.Float()/unit/(1<<30)**perHour, true
	default:
		b.Cost, b.Priced = b.Cost+sum.Float()/unit**perHour, true
	}
}
