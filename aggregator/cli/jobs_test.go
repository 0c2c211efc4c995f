package cli

import (
	"io"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fleetload/fleetload/aggregator/api"
	"github.com/fleetload/fleetload/shared/record"
)

func TestAJobGoesByItsTaskAndSaysWhyEachRunEnded(t *testing.T) {
	job := api.Job{Job: "105", Task: "101_4", Runs: []record.Allocation{{State: record.Killed, Reason: "requeued"}, {State: record.Running}}}
	var table strings.Builder
	require.NoError(t, jobsSheet(api.JobsInput{Job: "105"}, []api.Job{job}).writeTable(&table, screen{}, io.Discard))
	assert.Regexp(t, `(?s)^Job +101_4\n.*killed: requeued`, table.String())
}
