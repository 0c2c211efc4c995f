package cli

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/fleetload/fleetload/aggregator/advisor"
	"github.com/fleetload/fleetload/aggregator/api"
	"github.com/fleetload/fleetload/aggregator/load"
	"github.com/fleetload/fleetload/aggregator/sizing"
	"github.com/fleetload/fleetload/shared/resource"
)

func adviseCommand() *cobra.Command {
	var in api.AdviseInput
	cmd := &cobra.Command{
		Use:     "advise [POOL]",
		Short:   "Say what each pool of nodes is short of, and what size it should be",
		Example: "  fleetload advise\n  fleetload advise inference --config pools.yaml --samples week.csv",
		Args:    optionalArgument(&in.Pool),
	}
	config := cmd.Flags().String("config", "", "with --samples, the YAML `FILE` that has the flavors and pools")
	samples := cmd.Flags().String("samples", "", "advise on a CSV `FILE` with the header time,node,cpu,memory,disk,gpu,gpu_memory, and ask no aggregator")
	cmd.AddCommand(adviceHistoryCommand())
	return watchable(prints(cmd, func(cmd *cobra.Command) ([]sizing.Advice, error) {
		switch {
		case *config != "" && *samples != "":
			return adviseOnFile(in.Pool, *config, *samples)
		case *samples != "":
			return nil, errors.New("--samples needs --config too: name the file that has the pool and its flavors")
		case *config != "":
			return nil, errors.New("--config needs --samples too: an aggregator takes its pools from `fleetload serve --config`")
		}
		client, err := connect(cmd)
		if err != nil {
			return nil, err
		}
		return api.Advise.Call(cmd.Context(), client, in)
	}, describeAdvice))
}

func adviseOnFile(name, config, samples string) ([]sizing.Advice, error) {
	var settings advisor.Settings
	if err := settings.Sections().Read(config); err != nil {
		return nil, err
	}
	pool, err := settings.PoolForSamples(name)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", config, err)
	}
	file, err := os.Open(samples)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	advice, err := advisor.FromSamples(pool, file)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", samples, err)
	}
	return []sizing.Advice{advice}, nil
}

func describeAdvice(all []sizing.Advice) sheet {
	s := list(all, func(a sizing.Advice) []field {
		return slices.Concat(
			[]field{{"POOL", "pool", text(a.Pool)}, {"STATUS", "status", adviceStatus(a.Status)}, {"", "reason", text(string(a.Reason))}},
			bottleneckFields(a.Bottleneck, a.Loads), planFields(&a.Current, "CURRENT", "current_"), planFields(a.Target, "TARGET", "target_"),
			[]field{{"COST", "cost_change", costChange(&a)}, {"", "summary", text(a.Summary)}},
		)
	}).orNote("There are no pools, since no node is reporting.")
	for _, a := range all {
		s.notes = append(s.notes, a.Pool+": "+a.Summary)
		for _, plan := range a.Suggestions {
			s.notes = append(s.notes, fmt.Sprintf("  Outside its limits, %s would do better.", plan))
		}
		for _, assumption := range a.Assumptions {
			s.notes = append(s.notes, "  "+assumption)
		}
	}
	return s
}

// adviceStatus keeps a table from suggesting that anything is being changed.
func adviceStatus(s sizing.Status) cell {
	if s == sizing.Rescaling {
		return text(string(s)).shownAs("should rescale")
	}
	return text(string(s))
}

// bottleneckFields show the loads in the bottleneck alone in a table, and all of them in CSV.
func bottleneckFields(bottleneck *resource.Name, l sizing.Loads) []field {
	fields := []field{{"BUSIEST", "bottleneck", unknown}, {"PEAK", "", unknown}, {"IDEAL", "", unknown}}
	for d := range load.Dimensions {
		if bottleneck != nil && *bottleneck == d.Resource() {
			fields[0].cell, fields[1].cell, fields[2].cell = text(string(*bottleneck)), ratio(l.Peak, d), ratio(l.Ideal, d)
		}
		fields = append(fields, field{"", "peak_" + string(d.Resource()), ratio(l.Peak, d)}, field{"", "ideal_" + string(d.Resource()), ratio(l.Ideal, d)})
	}
	return fields
}

func planFields(p *sizing.Plan, title, key string) []field {
	fields := []field{{title, "", unknown}, {"", key + "nodes", unknown}, {"", key + "groups", unknown}, {"", key + "flavor", unknown}}
	if p != nil {
		fields[0].shown = fmt.Sprint(p.Nodes, " ", p.Flavor)
		fields[1].cell, fields[2].cell, fields[3].cell = plain(p.Nodes), plain(p.Groups), text(p.Flavor)
	}
	return fields
}

func costChange(a *sizing.Advice) cell {
	if a.Status != sizing.Rescaling {
		return unknown
	}
	return plain(a.CostChange).shownAs(fmt.Sprintf("%+.0f%%", 100*a.CostChange))
}

func adviceHistoryCommand() *cobra.Command {
	var in api.AdviseInput
	cmd := &cobra.Command{
		Use:     "history POOL",
		Short:   "List a pool's decisions and scaling events",
		Example: "  fleetload advise history inference",
		Args:    requiredArgument(&in.Pool),
	}
	return calls(cmd, api.GetAdviceHistory, &in, func(past advisor.Past) sheet {
		type entry struct {
			time       time.Time
			what       string
			bottleneck *resource.Name
			loads      sizing.Loads
			layout     *sizing.Plan
		}
		var entries []entry
		for _, e := range past.Events {
			what := "changed"
			if e.First {
				what = "formed"
			}
			entries = append(entries, entry{e.Started, what, nil, e.Loads, &e.Layout})
		}
		for _, a := range past.Decisions {
			entries = append(entries, entry{a.Time, string(a.Status), a.Bottleneck, a.Loads, a.Target})
		}
		slices.SortStableFunc(entries, func(a, b entry) int { return a.time.Compare(b.time) })
		return list(entries, func(e entry) []field {
			return slices.Concat([]field{{"TIME", "time", moment(e.time)}, {"WHAT", "what", text(e.what)}}, planFields(e.layout, "LAYOUT", ""), bottleneckFields(e.bottleneck, e.loads))
		})
	})
}
