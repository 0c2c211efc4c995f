package api

import "github.com/fleetload/fleetload/aggregator/auth"

// endpoints lists every operation, with what it does. Those listed are served over HTTP and NATS.
func endpoints() []endpoint {
	schemas := Operation[None, Schemas]{Name: "schemas", Role: auth.Reader, Run: (*Service).schemas}
	return []endpoint{
		GetStatus.serve("The fleet at a glance"),
		ListNodes.serve("Each node's load, capacity and allocations"),
		ListGPUs.serve("Each GPU's use and holders"),
		GetHistory.serve("The load of nodes, or of one part of a node, over time"),
		GetPeak.serve("The peak load of a set of nodes"),
		Decommission.serve("Take a node out of the fleet, or put it back"),
		ListJobs.serve("Jobs, with what they asked for and used"),
		ListQueues.serve("The queue tree now"),
		GetQueueHistory.serve("A queue's allocated, pending and used resources over time"),
		GetUsage.serve("Resource-time allocated and used, by group"),
		GetFleetUsage.serve("Where the fleet's GPU time went"),
		ListIdle.serve("The stretches in which a held GPU was idle"),
		SumIdle.serve("Those stretches added up by user, team or queue"),
		ListUnmatched.serve("The team members and prices in the settings that match nothing"),
		SendRecords.serve("Store allocation, queue, node and poll records"),
		ResumeSource.serve("What the ledger knows of a source"),
		ImportPart.serve("Store one part of a file that `fleetload import` has read"),
		ListImports.serve("The imported files"),
		UndoImport.serve("Take an import out of the ledger"),
		ListTokens.serve("The tokens, without their secrets"),
		CreateToken.serve("Make a token"),
		RotateToken.serve("Make a token's successor"),
		RevokeToken.serve("Revoke a token or shut out a node, and close its connections"),
		Flush.serve("Write what has been received to disk"),
		Advise.serve("How large each pool should be"),
		GetAdviceHistory.serve("A pool's past advice and changes"),
		Place.serve("Choose nodes for a service, and record nothing"),
		ApplyPlacement.serve("Choose nodes for a service, and reserve them"),
		FlagToRetire.serve("Flag a node for placements to leave, or unflag it"),
		ListFlagged.serve("The nodes that are flagged to retire"),
		ListPipelines.serve("The recurring pipelines"),
		GetEstimate.serve("What a pipeline's next run should reserve"),
		ListRuns.serve("The runs behind an estimate"),
		ExcludeRun.serve("Leave a run out of estimates, or put it back"),
		GetGrid.serve("Nodes and their GPUs, in the compact form that the page draws"),
		GetGridHistory.serve("Recent use of the GPUs in the grid"),
		schemas.serve("The JSON Schemas of every NATS subject"),
	}
}
