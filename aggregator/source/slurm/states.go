package slurm

import (
	"strings"

	"github.com/fleetload/fleetload/shared/record"
)

// outcome is what one of Slurm's states means.
type outcome struct {
	state  record.State
	reason string
}

var states = map[string]outcome{
	"PENDING":       {state: record.Pending},
	"REQUEUE_FED":   {state: record.Pending},
	"REQUEUE_HOLD":  {state: record.Pending},
	"RESV_DEL_HOLD": {state: record.Pending},
	"SPECIAL_EXIT":  {state: record.Pending},
	"EXPEDITING":    {state: record.Pending},
	"CONFIGURING":   {state: record.Starting},
	"POWER_UP_NODE": {state: record.Starting},
	"RUNNING":       {state: record.Running},
	"SIGNALING":     {state: record.Running},
	"STOPPED":       {state: record.Running}, // Unlike a suspended job, it keeps its CPUs.
	"SUSPENDED":     {state: record.Suspended},

	"COMPLETED":     {state: record.Completed},
	"COMPLETING":    {state: record.Completed},
	"RESIZING":      {record.Completed, "resized"},
	"FAILED":        {state: record.Failed},
	"BOOT_FAIL":     {record.Failed, "boot_fail"},
	"LAUNCH_FAILED": {record.Failed, "launch_failed"},
	"NODE_FAIL":     {record.Failed, "node_fail"},
	"RECONFIG_FAIL": {record.Failed, "reconfig_fail"},
	"OUT_OF_MEMORY": {record.Failed, record.OutOfMemory},
	"TIMEOUT":       {record.Failed, record.OutOfTime},
	"CANCELLED":     {record.Killed, "cancelled"},
	"DEADLINE":      {record.Killed, "deadline"},
	"REQUEUED":      {record.Killed, "requeued"},
	"REVOKED":       {record.Killed, "revoked"},
	"PREEMPTED":     {state: record.Preempted},
}

// endedStates selects every run that is over, for sacct --state.
const endedStates = "BF,CA,CD,DL,F,NF,OOM,PR,RQ,RS,RV,TO"

// stateNamed reads a state such as CANCELLED by 1000.
func stateNamed(text string) (outcome, bool) {
	word, _, _ := strings.Cut(text, " ")
	o, known := states[strings.ToUpper(word)]
	return o, known
}
