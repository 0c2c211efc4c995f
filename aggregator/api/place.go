package api

import (
	"cmp"
	"context"
	"regexp"
	"slices"
	"strings"

	"github.com/fleetload/fleetload/aggregator/accounts"
	"github.com/fleetload/fleetload/aggregator/auth"
	"github.com/fleetload/fleetload/aggregator/placement"
	"github.com/fleetload/fleetload/aggregator/sizing"
	"github.com/fleetload/fleetload/shared/record"
	"github.com/fleetload/fleetload/shared/resource"
)

// The operations of placement. A deficit is part of their result, and not an error.
var (
	Place          = Operation[PlaceInput, Placement]{Name: "place", Role: auth.Reader, Run: (*Service).place}
	ApplyPlacement = Operation[PlaceInput, Placement]{Name: "place/apply", Role: auth.Admin, Changes: true, Run: (*Service).applyPlacement}
	FlagToRetire   = Operation[RetireInput, []Flagged]{Name: "retire", Role: auth.Admin, Changes: true, Run: (*Service).flagToRetire}
	ListFlagged    = Operation[None, []Flagged]{Name: "retire/list", Role: auth.Reader, Run: (*Service).flagged}
)

// PlaceInput states the whole of what a placement should be. See placement.Request.
type PlaceInput struct {
	Name string `json:"name"`

	Count     *int   `json:"count,omitempty"`     // 0 releases every member.
	Resources string `json:"resources,omitempty"` // Of each member, such as cpu=8,memory=32Gi.
	Flavor    string `json:"flavor,omitempty"`    // In place of resources.
	Groups    int    `json:"groups,omitempty"`
	Exclusive bool   `json:"exclusive,omitempty"`
	NoResize  bool   `json:"no_resize,omitempty"`
	Spares    int    `json:"spares,omitempty"`
	Spread    string `json:"spread,omitempty"` // A label, over whose values the members are spread.

	Type    string `json:"type,omitempty"`
	AtLeast int    `json:"at_least,omitempty"`

	BestEffort bool `json:"best_effort,omitempty"`
	Drain      bool `json:"drain,omitempty"` // Retired members stay reserved until a request without it.

	Select    []string `json:"select,omitempty"`
	Cluster   string   `json:"cluster,omitempty"`
	Partition string   `json:"partition,omitempty"`
	GPUModel  string   `json:"gpu_model,omitempty"` // Words of the model's name, such as H100.

	Queue string `json:"queue,omitempty"` // Whose the reservations are.
	User  string `json:"user,omitempty"`
}

// Placement is the result of `place`.
type Placement struct {
	Name    string           `json:"name"`
	Add     []string         `json:"add"`
	Keep    []string         `json:"keep"` // With those that are resized in place.
	Retire  []string         `json:"retire"`
	Deficit int              `json:"deficit"`
	Cause   *placement.Cause `json:"cause"`
	Detail  string           `json:"detail,omitempty"`
	Applied bool             `json:"applied"`
	Members []placement.Step `json:"members"`
}

func (s *Service) place(_ context.Context, in PlaceInput) (Placement, error) {
	site, plan, err := s.plan(&in)
	if err != nil {
		return Placement{}, err
	}
	return site.describe(plan), nil
}

func (s *Service) applyPlacement(ctx context.Context, in PlaceInput) (Placement, error) {
	s.placing.Lock()
	defer s.placing.Unlock()
	site, plan, err := s.plan(&in)
	if err != nil {
		return Placement{}, err
	}
	out := site.describe(plan)
	if plan.Refused {
		return out, nil
	}
	records, err := site.reservations(plan, s.Now())
	if err == nil && len(records) > 0 {
		// If the caller hangs up, the next placement must still wait for this one.
		_, err = s.apply(context.WithoutCancel(ctx), accounts.Change{Records: record.Batch{Allocations: records}})
	}
	out.Applied = err == nil
	return out, err
}

func (s *Service) plan(in *PlaceInput) (*placeSite, placement.Plan, error) {
	request, err := s.placeRequest(in)
	if err != nil {
		return nil, placement.Plan{}, err
	}
	site, err := s.survey(in)
	if err != nil {
		return nil, placement.Plan{}, err
	}
	plan, err := placement.Place(request, site.hosts, site.members)
	if err != nil {
		return nil, plan, invalid("%v", err)
	}
	return site, plan, nil
}

// A name starts with a letter, so that the ledger never takes it for the number of a scheduler's job.
var placementName = regexp.MustCompile(`^[a-z][a-z0-9._-]{0,62}$`)

// placeRequest normalises the input, and returns the part of it that the model needs.
func (s *Service) placeRequest(in *PlaceInput) (r placement.Request, err error) {
	in.Name = strings.ToLower(strings.TrimSpace(in.Name))
	r = placement.Request{
		Groups: in.Groups, Exclusive: in.Exclusive, NoResize: in.NoResize, Spares: in.Spares,
		Type: in.Type, AtLeast: in.AtLeast, BestEffort: in.BestEffort, Drain: in.Drain,
	}
	switch {
	case !placementName.MatchString(in.Name):
		return r, invalid("%.70q is not a placement's name: start with a letter, and use up to 63 letters, digits, dots, dashes and underscores", in.Name)
	case (in.Count == nil) == (in.Type == ""):
		return r, invalid("give either a count with resources, or a type; a count of 0 releases the placement")
	case in.Resources != "" && in.Flavor != "":
		return r, invalid("give either resources or a flavor, not both")
	case in.Resources != "":
		r.Resources, err = resource.ParseVector(in.Resources)
	case in.Flavor != "":
		var f sizing.Flavor
		f, err = s.Advice.Flavor(in.Flavor)
		r.Resources, in.GPUModel = f.Size.Resources().Less(f.Overhead.Resources()), cmp.Or(in.GPUModel, f.GPUModel)
	}
	if in.Count != nil {
		r.Count = *in.Count
	}
	if err == nil {
		// A dry run refuses whatever could not be recorded.
		err = (&record.Allocation{ID: in.Name, Queue: in.Queue, User: in.User, Partition: in.Partition, Resources: r.Resources.Over(nil)}).Normalize()
	}
	if err != nil {
		return r, invalid("%v", err)
	}
	return r, nil
}

func (site *placeSite) describe(plan placement.Plan) Placement {
	out := Placement{
		Name: site.in.Name, Add: []string{}, Keep: []string{}, Retire: []string{},
		Deficit: plan.Deficit, Detail: plan.Detail, Members: make([]placement.Step, len(plan.Steps)),
	}
	if plan.Deficit > 0 {
		out.Cause = &plan.Cause
	}
	lists := map[placement.Action]*[]string{placement.Add: &out.Add, placement.Keep: &out.Keep, placement.Resize: &out.Keep, placement.Retire: &out.Retire}
	for i, step := range plan.Steps {
		step.Host, step.Resources = site.nodes[step.Host].Name, step.Resources.Over(nil)
		out.Members[i], *lists[step.Action] = step, append(*lists[step.Action], step.Host)
	}
	for _, list := range lists {
		slices.Sort(*list)
	}
	return out
}
