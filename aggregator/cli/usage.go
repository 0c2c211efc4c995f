package cli

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/fleetload/fleetload/aggregator/api"
	"github.com/fleetload/fleetload/shared/resource"
)

func usageCommand() *cobra.Command {
	var in api.UsageInput
	cmd := &cobra.Command{
		Use:   "usage",
		Short: "Report allocated, used and idle hours, and their cost, by default for all time",
		Example: "  fleetload usage --by team --month 2026-03 --format csv\n" +
			"  fleetload usage --by queue,user --since 30d --step week",
	}
	addBy(cmd, &in.By, "queue")
	addStep(cmd, &in.Step)
	addWhose(cmd, &in.Whose)
	addReportPeriod(cmd, &in.Period)
	cmd.AddCommand(fleetUsageCommand())
	return callsWithUnmatched(cmd, api.GetUsage, &in, func(rows []api.Usage) sheet { return usageSheet(in, rows) })
}

// hours shows resource-seconds as hours, with bytes in GiB.
func hours(name resource.Name, seconds api.Decimal) cell {
	if seconds == "" {
		return unknown
	}
	h := seconds.Float() / 3600
	if name.InBytes() {
		h /= 1 << 30
	}
	return inUnit(sixPlaces(h), 1, 2, "")
}

// sixPlaces rounds a quotient, whose further digits would only clutter a spreadsheet.
func sixPlaces(f float64) float64 { return math.Round(f*1e6) / 1e6 }

func hoursKey(prefix string, name resource.Name) string {
	if name.InBytes() {
		return prefix + "_" + string(name) + "_gib_hours"
	}
	return prefix + "_" + string(name) + "_hours"
}

// hoursList names each resource that has any hours.
func hoursList(all api.Seconds) cell {
	var parts []string
	for _, name := range slices.Sorted(maps.Keys(all)) {
		unit := " "
		if name.InBytes() {
			unit = " GiB "
		}
		parts = append(parts, hours(name, all[name]).shown+unit+string(name))
	}
	return text(strings.Join(parts, ", "))
}

// usageColumns says which of the columns that not every site needs are shown.
type usageColumns struct {
	by                                     api.Grouping
	resources                              []resource.Name
	stepped, cost, unpriced, unsure, power bool
}

func usageSheet(in api.UsageInput, rows []api.Usage) sheet {
	c := usageColumns{stepped: in.Step != ""}
	c.by, _ = in.Grouped() // The aggregator has accepted it.
	names := map[resource.Name]api.Decimal{resource.CPU: "", resource.Memory: "", resource.GPU: ""}
	for _, row := range rows {
		maps.Copy(names, row.Allocated)
		c.cost, c.unpriced = c.cost || row.Cost != nil || len(row.Unpriced) > 0, c.unpriced || len(row.Unpriced) > 0
		c.unsure, c.power = c.unsure || len(row.Provisional) > 0, c.power || row.EnergyJoules != nil
	}
	c.resources = slices.Sorted(maps.Keys(names))
	s := covering(list(rows, c.fields), rows, func(u api.Usage) api.Dates { return u.Dates })
	if c.unsure {
		s.notes = append(s.notes, "Provisional hours are since the last word of a quiet source. They are not in the other columns.")
	}
	if c.unpriced {
		s.notes = append(s.notes, "Some hours have no price, and are not in the cost.")
	}
	if c.by[0] && slices.ContainsFunc(rows, func(u api.Usage) bool { return *u.Team == "" }) {
		s.notes = append(s.notes, "Some hours are in no team: --by team,queue,user shows whose they are.")
	}
	return s.orNote("Nothing was allocated in that period.")
}

// groupFields names a row's group. Hours with no name get one, because in a spreadsheet a blank looks like a fault.
func groupFields(g api.Group, by api.Grouping) (fields []field) {
	for i, name := range g.Names() {
		if grouping := api.Groupings[i]; by[i] {
			value := text("(no " + grouping + ")")
			if *name != nil && **name != "" {
				value = text(**name)
			} else if grouping == "user" {
				value = text(unowned)
			}
			fields = append(fields, field{strings.ToUpper(grouping), grouping, value})
		}
	}
	return fields
}

func (c usageColumns) fields(u api.Usage) []field {
	fields := append(groupFields(u.Group, c.by), dateFields(u.Dates, c.stepped)...)
	fields = append(fields, field{titleIf(c.cost, "COST"), "cost", maybe(u.Cost, func(cost float64) cell {
		return inUnit(sixPlaces(cost), 1, 2, "")
	})})
	titles := map[resource.Name]string{resource.CPU: "CORE-HOURS", resource.Memory: "GIB-HOURS", resource.GPU: "GPU-HOURS"}
	for _, name := range c.resources {
		zeroOr := func(s api.Seconds) cell { return hours(name, cmp.Or(s[name], "0")) }
		main := titles[name] != ""
		fields = append(fields,
			field{cmp.Or(titles[name], titleIf(!name.InBytes(), strings.ToUpper(string(name))+"-HOURS")), hoursKey("allocated", name), zeroOr(u.Allocated)},
			field{titleIf(main, "USED"), hoursKey("used", name), hours(name, u.Used[name])},
			field{titleIf(name == resource.GPU, "UNUSED"), hoursKey("unused", name), hours(name, u.Unused[name])},
			field{"", hoursKey("observed", name), zeroOr(u.Observed)},
			field{"", hoursKey("suspended", name), zeroOr(u.Suspended)},
			field{"", hoursKey("provisional", name), zeroOr(u.Provisional)},
			field{"", hoursKey("unpriced", name), zeroOr(u.Unpriced)},
		)
	}
	return append(fields,
		field{"RUNS", "runs_started", plain(u.Started)},
		field{"MEAN WAIT", "mean_wait_seconds", maybe(u.MeanWait, length)},
		field{"", "waiting_hours", plain(sixPlaces(u.WaitingSeconds / 3600))},
		field{titleIf(c.power, "GPU KWH"), "gpu_energy_kwh", maybe(u.EnergyJoules, func(joules float64) cell { return plain(sixPlaces(joules / 3.6e6)) })},
		field{titleIf(c.unpriced, "UNPRICED HOURS"), "", hoursList(u.Unpriced)},
		field{titleIf(c.unsure, "PROVISIONAL HOURS"), "", hoursList(u.Provisional)},
	)
}

func fleetUsageCommand() *cobra.Command {
	var in api.FleetUsageInput
	cmd := &cobra.Command{
		Use:     "fleet",
		Short:   "Account for every GPU-hour: busy, held idle, free, unavailable or not observed",
		Example: "  fleetload usage fleet --since 30d --step week",
	}
	addStep(cmd, &in.Step)
	addReportPeriod(cmd, &in.Period)
	return calls(cmd, api.GetFleetUsage, &in, func(rows []api.FleetUsage) sheet { return fleetUsageSheet(in, rows) })
}

func fleetUsageSheet(in api.FleetUsageInput, rows []api.FleetUsage) sheet {
	column := func(title, key string, seconds api.Decimal) field {
		return field{title, hoursKey(key, resource.GPU), hours(resource.GPU, seconds)}
	}
	return covering(list(rows, func(u api.FleetUsage) []field {
		return append(dateFields(u.Dates, in.Step != ""),
			column("GPU-HOURS", "capacity", u.Capacity), column("BUSY", "busy", u.Busy), column("HELD IDLE", "held_idle", u.HeldIdle),
			column("FREE", "free", u.Free), column("UNAVAILABLE", "unavailable", u.Unavailable), column("NOT OBSERVED", "not_observed", u.NotObserved),
			column("BUSY WITH NO ALLOCATION", "busy_unallocated", u.Unallocated))
	}), rows, func(u api.FleetUsage) api.Dates { return u.Dates })
}
