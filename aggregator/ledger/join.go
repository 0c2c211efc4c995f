package ledger

import (
	"cmp"
	"slices"

	"github.com/fleetload/fleetload/aggregator/load"
	"github.com/fleetload/fleetload/shared/record"
	"github.com/fleetload/fleetload/shared/resource"
	"github.com/fleetload/fleetload/shared/snapshot"
)

// ClaimSlack is how long before and after an entry it still claims its workload,
// which a scheduler sets up and clears away outside the times that it reports.
const ClaimSlack = 5 * 60_000

// Claim is an entry on one of its nodes.
type Claim struct {
	*Entry
	Place     *Place
	Confirmed int64 // The last word of its source, or Open.

	credited *Account // Set by a join.
}

// Site is what records say of a node.
type Site struct {
	Node   string
	Claims []Claim // Oldest first.
	Out    []Span  // When it was down or drained.
	// OnYARN says that a source charges whole applications, containers too short for any poll included.
	OnYARN bool
	Until  int64 // When it was decommissioned, or Open.
}

// Covers reports whether a workload is charged by the node's scheduler even if no record claims it.
func (s *Site) Covers(workload string) bool {
	kind, _ := snapshot.SplitWorkloadID(workload)
	return s.OnYARN && kind == snapshot.YARN
}

// Joiner credits what was used on nodes to their accounts, in consecutive pieces of one hour. It is for one goroutine.
type Joiner struct {
	Pieces []Piece
	// Idle are the stretches within the pieces, but for those that are sure to be shorter than shortestIdle.
	Idle []Stretch

	period       Span
	shortestIdle int64
	modelled     map[modelled]*Account
	workloads    map[string]*joined
	site         *Site
	hour         *Hour
}

// Piece is the summary of a part of an hour.
type Piece struct {
	Span
	Summary
	known map[*Account]*Usage // Spares hashing an account's names.
}

// NoIdle is the shortest stretch that asks for none.
const NoIdle = Open

// NewJoiner returns a joiner with nothing in its pieces.
func NewJoiner(pieces []Span, shortestIdle int64) *Joiner {
	j := &Joiner{period: Span{pieces[0].From, pieces[len(pieces)-1].To}, shortestIdle: shortestIdle, modelled: map[modelled]*Account{}, workloads: map[string]*joined{}}
	for _, span := range pieces {
		j.Pieces = append(j.Pieces, Piece{Span: span, known: map[*Account]*Usage{}})
	}
	return j
}

func (p *Piece) of(a *Account) *Usage {
	u := p.known[a]
	if u == nil {
		u = p.Of(*a)
		p.known[a] = u
	}
	return u
}

// Join adds a node's hour.
func (j *Joiner) Join(site *Site, h *Hour) {
	j.site, j.hour = site, h
	clear(j.workloads)
	for i := range site.Claims {
		site.Claims[i].credited = j.accountOf(site.Claims[i].Entry)
	}
	for i := range h.Lives {
		life := &h.Lives[i]
		w := j.workloads[life.Workload]
		if w == nil {
			w = j.identify(life)
		}
		if site.Covers(life.Workload) && len(w.claims) == 0 {
			continue
		}
		j.workloads[life.Workload] = w
		for c := range life.Cells {
			for p := range j.Pieces {
				if life.Cells[c].Overlaps(j.Pieces[p].Span) {
					j.Pieces[p].credit(w, &life.Cells[c])
				}
			}
		}
	}
	others := len(j.Idle)
	if j.joinGPUs(); len(j.Idle) > others {
		j.Idle = j.Idle[:others+len(KeepIdle(j.Idle[others:], j.shortestIdle, j.period))]
	}
}

type modelled struct {
	*Account
	model string
}

// accountOf gives an entry that has GPUs of no known model that of the node's, as its allocated hours get.
func (j *Joiner) accountOf(e *Entry) *Account {
	if e.Account.GPUModel != "" || e.Resources.Standard[load.GPU] == 0 || len(j.hour.GPUs) == 0 {
		return e.Account
	}
	key := modelled{e.Account, j.hour.GPUs[0].Model}
	if j.modelled[key] == nil {
		j.modelled[key] = &Account{e.Account.Owner, e.Account.Pipeline, key.model}
	}
	return j.modelled[key]
}

// joined is a workload with the claims on it, or as its own holder if there are none.
type joined struct {
	claims []*Claim
	Holder
}

func (j *Joiner) identify(life *Life) *joined {
	w := &joined{}
	for i := range j.site.Claims {
		if c := &j.site.Claims[i]; c.Claims(life.Workload) {
			w.claims = append(w.claims, c)
		}
	}
	_, job := snapshot.SplitWorkloadID(life.Workload)
	w.Holder = Holder{ID: life.Workload, Job: job}
	w.Owner = Owner{Cluster: j.hour.Cluster, Queue: cmp.Or(life.Queue, record.DefaultQueue), User: life.User}
	if len(j.hour.GPUs) > 0 {
		w.GPUModel = j.hour.GPUs[0].Model
	}
	return w
}

// nearest returns the claim that is closest in time to a span.
func (w *joined) nearest(span Span) *Claim {
	gap := func(c *Claim) int64 { return max(c.From-span.To, span.From-c.To) }
	return slices.MinFunc(w.claims, func(a, b *Claim) int { return cmp.Compare(gap(a), gap(b)) })
}

// credit divides a cell among the claims on its workload, by how much of it each covers.
func (p *Piece) credit(w *joined, c *Cell) {
	within := c.Cut(p.Span).Len()
	if len(w.claims) == 0 {
		u := p.of(&w.Account)
		for _, into := range [...]*Totals{&u.Allocated, &u.Observed} {
			c.addHeld(into, within)
		}
		c.addUsed(&u.Used, within, c.Len())
		return
	}
	var covered int64
	for _, claim := range w.claims {
		covered += c.Cut(claim.Span).Len()
	}
	if covered == 0 {
		c.addUsed(&p.of(w.nearest(c.Span).credited).Used, within, c.Len())
	}
	for _, claim := range w.claims {
		if part := c.Cut(claim.Span).Cut(p.Span).Len(); part > 0 {
			u := p.of(claim.credited)
			if c.addUsed(&u.Used, part, covered); !claim.Is(Suspended) {
				c.addObserved(&u.Observed, &claim.Place.Resources, part)
			}
		}
	}
}

// addUsed adds a part of the cell's use. GPUs are counted from their devices.
func (c *Cell) addUsed(t *Totals, part, whole int64) {
	if used, millis := c.cpu(); millis > 0 {
		t.AddOne(load.CPU, share(used, part, whole), 1)
	}
	if c.Known.Has(load.Memory) {
		t.AddOne(load.Memory, share(c.Memory, part, whole), kib)
	}
	if c.Known.Has(load.GPUMemory) {
		t.AddOne(load.GPUMemory, share(c.GPUMemory, part, whole), kib)
	}
}

// addHeld adds what the workload held by its own account, over some milliseconds of the cell's span.
func (c *Cell) addHeld(t *Totals, part int64) {
	used, _ := c.cpu()
	t.AddOne(load.CPU, share(resource.Sum(c.CPULimit, share(used, c.UnlimitedMillis, c.Millis)), part, c.Len()), 1)
	t.AddOne(load.Memory, share(c.HeldMemory, part, c.Len()), kib)
	if c.Known.Has(load.GPUMemory) {
		t.AddOne(load.GPUMemory, share(c.GPUMemory, part, c.Len()), kib)
	}
}

// addObserved adds what a record held while its use was measured, over some milliseconds of the cell's span.
func (c *Cell) addObserved(t *Totals, held *Amounts, part int64) {
	if _, millis := c.cpu(); millis > 0 {
		t.AddOne(load.CPU, held.Standard[load.CPU], share(min(millis, c.Len()), part, c.Len()))
	}
	for _, d := range [...]load.Dimension{load.Memory, load.GPUMemory} {
		if c.Known.Has(d) {
			t.AddOne(d, held.Standard[d], share(min(c.Millis, c.Len()), part, c.Len()))
		}
	}
}
