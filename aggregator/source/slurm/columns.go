package slurm

import (
	"regexp"
	"strings"
	"time"
)

// column is one of sacct's fields that is read. Some are squeue's too.
type column int

const (
	jobID column = iota
	jobIDRaw
	sluid
	originalSLUID
	cluster
	user
	uid
	account
	partition
	qos
	state
	reason
	submit
	start
	end
	resized
	elapsed
	elapsedRaw
	suspended
	timelimit
	timelimitRaw
	allocTRES
	reqTRES
	allocGRES
	reqGRES
	allocCPUS
	reqCPUS
	reqMem
	nNodes
	nodeList
	totalCPU
	userCPU
	systemCPU
	maxRSS
	nTasks
	tresUsage
	jobName
	columnCount

	unread column = -1 // A field whose values have no delimiter in them.
	prose  column = -2 // One that is not read either, but may hold anything.
)

// row is the text of a job or a step. A column that the input lacks is empty.
type row [columnCount]string

var columnNames = [columnCount]string{
	jobID: "JobID", jobIDRaw: "JobIDRaw", sluid: "SLUID", originalSLUID: "OriginalSLUID", cluster: "Cluster",
	user: "User", uid: "UID", account: "Account", partition: "Partition", qos: "QOS", state: "State", reason: "Reason",
	submit: "Submit", start: "Start", end: "End", resized: "ResizeTime", elapsed: "Elapsed", elapsedRaw: "ElapsedRaw",
	suspended: "Suspended", timelimit: "Timelimit", timelimitRaw: "TimelimitRaw",
	allocTRES: "AllocTRES", reqTRES: "ReqTRES", allocGRES: "AllocGRES", reqGRES: "ReqGRES",
	allocCPUS: "AllocCPUS", reqCPUS: "ReqCPUS", reqMem: "ReqMem", nNodes: "NNodes", nodeList: "NodeList",
	totalCPU: "TotalCPU", userCPU: "UserCPU", systemCPU: "SystemCPU", maxRSS: "MaxRSS", nTasks: "NTasks", tresUsage: "TRESUsageInTot", jobName: "JobName",
}

func columnNamed(name string) column {
	for c, known := range columnNames {
		if strings.EqualFold(name, known) {
			return column(c)
		}
	}
	switch strings.ToLower(name) {
	case "ncpus":
		return allocCPUS
	case "allocnodes":
		return nNodes
	case "admincomment", "comment", "systemcomment", "extra", "constraints", "container", "licenses", "submitline", "workdir", "stdin", "stdout", "stderr":
		return prose
	default:
		return unread
	}
}

// free reports whether users choose the column's text, which sacct prints without escaping it.
func (c column) free() bool { return c == jobName || c == prose }

// A job, a task or range of tasks in an array, or a part of a heterogeneous job; and then any step.
var idSyntax = regexp.MustCompile(`^\d+(_\d+|_\[[^|]*|\+\d+)?(\.\S+)?$`)

// admits reports whether a text could be the column's, which shows whether a row's fields are in their places.
func (c column) admits(text string) bool {
	var err error
	switch c {
	case jobID, jobIDRaw:
		return idSyntax.MatchString(text)
	case state:
		_, known := stateNamed(text)
		return known
	case submit, start, end:
		_, err = parseTime(text, time.UTC)
		return err == nil && text != ""
	case elapsed, suspended, timelimit, totalCPU, userCPU, systemCPU:
		_, err = parseDuration(text)
	case uid, elapsedRaw, timelimitRaw, allocCPUS, reqCPUS, nNodes, maxRSS, nTasks:
		if !absent(text) {
			_, err = parseCount(text, 1)
		}
	case allocTRES, reqTRES:
		_, err = parseTRES(text)
	}
	return err == nil
}
