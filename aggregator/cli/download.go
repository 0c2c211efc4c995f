package cli

import (
	"io"

	"github.com/fleetload/fleetload/aggregator/api"
)

// downloads lets HTTP answer with what `--format csv` prints.
func downloads() api.CSV {
	all := api.CSV{}
	offer(all, api.ListNodes, nodesSheet)
	offer(all, api.ListGPUs, func(_ api.Filter, rows []api.GPU) sheet { return gpusSheet(rows) })
	offer(all, api.ListJobs, jobsSheet)
	offer(all, api.ListIdle, func(_ api.IdleInput, rows []api.IdleStretch) sheet { return idleSheet(rows) })
	offer(all, api.SumIdle, idleTotalsSheet)
	offer(all, api.GetUsage, usageSheet)
	offer(all, api.GetFleetUsage, fleetUsageSheet)
	return all
}

func offer[In, Out any](all api.CSV, op api.Operation[In, Out], describe func(In, Out) sheet) {
	all[op.Name] = func(w io.Writer, in, out any) error { return describe(in.(In), out.(Out)).writeCSV(w) }
}
