package cli

import (
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/fleetload/fleetload/aggregator/api"
	"github.com/fleetload/fleetload/aggregator/load"
)

func historyCommand() *cobra.Command {
	var in api.HistoryInput
	cmd := &cobra.Command{
		Use:   "history [NODE]",
		Short: "Show the load of a node, a pool or the fleet over time, by default the last hour",
		Example: "  fleetload history n1 --since 24h --step 15m\n" +
			"  fleetload history n1 --gpu 0 --step raw\n" +
			"  fleetload history --select type=h100 --from 2026-03-01 --to 2026-04-01",
		Args: optionalArgument(&in.Node),
	}
	flags := cmd.Flags()
	flags.StringVar(&in.Step, "step", "", "a `DURATION` for each row, or raw for every snapshot (default: to suit the period)")
	flags.BoolVar(&in.Host, "host", false, "the node's swap, traffic and pressure instead of its load")
	flags.StringVar(&in.GPU, "gpu", "", "one of the node's GPUs, by `INDEX` or UUID")
	flags.StringVar(&in.Filesystem, "filesystem", "", "one of the node's filesystems, by `MOUNT` point")
	flags.StringVar(&in.Workload, "workload", "", "one of the node's workloads, as `JOB` in the jobs table")
	addSelect(cmd, &in.Filter)
	addPeriod(cmd, &in.Period)
	return calls(cmd, api.GetHistory, &in, historySheet)
}

func historySheet(points []api.Point) sheet {
	like := api.Point{Load: &load.Load{}} // Every point has the same fields.
	if len(points) > 0 {
		like = points[0]
	}
	measures, peaks := slices.Sorted(maps.Keys(like.Use)), slices.Sorted(maps.Keys(like.Peak))
	s := list(points, func(p api.Point) []field {
		fields := []field{{"TIME", "time", moment(p.Time)}}
		if like.Load != nil {
			fields = append(fields, loadFields(valueOf(p.Load), "", "")...)
		}
		for _, name := range measures {
			fields = append(fields, measureField(name, p.Use[name]))
		}
		for _, name := range peaks {
			fields = append(fields, field{"", "peak_" + name, maybe(p.Peak[name], plain)}, field{"", "max_" + name, maybe(p.Highest[name], plain)})
		}
		if like.Coverage != nil {
			fields = append(fields, field{"OBSERVED", "coverage", maybe(p.Coverage, percent)})
		}
		if like.NodesObserved != nil {
			fields = append(fields, field{"NODES OBSERVED", "nodes_observed", maybe(p.NodesObserved, plain)})
		}
		return fields
	}).orNote("Nothing was recorded in that period.")
	if len(points) < 2 {
		return s
	}
	series := func(value func(api.Point) *float64) (values []*float64) {
		for _, p := range points {
			values = append(values, value(p))
		}
		return values
	}
	for d := range load.Dimensions {
		s.trends = append(s.trends, trend{dimensionTitles[d], series(func(p api.Point) *float64 {
			if ratio, known := valueOf(p.Load).Get(d); known {
				return &ratio
			}
			return nil
		}), percent, 1})
	}
	for _, name := range measures {
		s.trends = append(s.trends, trend{
			title: measureField(name, nil).title, values: series(func(p api.Point) *float64 { return p.Use[name] }),
			format: func(v float64) cell { return measureField(name, &v).cell },
		})
	}
	return s
}

// measureField formats a measure by the unit that its name ends in.
func measureField(name string, value *float64) field {
	title, format := name, percent
	if stem, ok := strings.CutSuffix(name, "_bytes"); ok {
		title, format = stem, size[float64]
	} else if stem, ok := strings.CutSuffix(name, "_bytes_per_second"); ok {
		title, format = stem+"/s", size[float64]
	} else if unit := name[strings.LastIndex(name, "_")+1:]; slices.Contains([]string{"cores", "devices", "watts", "celsius"}, unit) {
		format = plain[float64]
	}
	return field{strings.ToUpper(strings.ReplaceAll(title, "_", " ")), name, maybe(value, format)}
}

func peakCommand() *cobra.Command {
	var in api.NodesInput
	cmd := &cobra.Command{
		Use:   "peak [NODE]",
		Short: "Show the peak load of a node, a pool or the fleet, by default over the last day",
		Long: "Show the peak load of a node, a pool or the fleet, by default over the last day.\n" +
			"That is each node's highest one-minute mean, averaged over the nodes.",
		Example: "  fleetload peak --select type=h100 --since 7d",
		Args:    optionalArgument(&in.Node),
	}
	addSelect(cmd, &in.Filter)
	addPeriod(cmd, &in.Period)
	return calls(cmd, api.GetPeak, &in, func(p api.Peak) sheet {
		return list([]api.Peak{p}, func(p api.Peak) []field {
			return append([]field{
				{"FROM", "from", moment(p.From)},
				{"TO", "to", moment(p.To)},
				{"NODES MEASURED", "", outOf(plain(p.NodesMeasured), plain(p.Nodes))},
				{"", "nodes", plain(p.Nodes)},
				{"", "nodes_measured", plain(p.NodesMeasured)},
			}, loadFields(p.Peak, "", "")...)
		})
	})
}
