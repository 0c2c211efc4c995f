package e2e

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fleetload/fleetload/e2e/harness"
	"github.com/fleetload/fleetload/shared/receipt"
	"github.com/fleetload/fleetload/shared/subject"
)

func TestAnAggregatorThatMostNodesContradictGivesNoTime(t *testing.T) {
	t.Parallel()
	a := harness.Serve(t)
	conn := stockClient(t, createToken(t, a, "--role", "admin"))
	ask := func(node string, ahead time.Duration) (r receipt.Receipt) {
		receipts, err := conn.SubscribeSync(subject.RunReceipt(node, 1))
		require.NoError(t, err)
		q := receipt.Inquiry{Run: 1, Nonce: 1, Clock: time.Now().Add(ahead).UnixMilli()}
		require.NoError(t, conn.Publish(subject.Inquiry.For(node), receipt.Encode(q)))
		for r.Nonce != q.Nonce {
			msg, err := receipts.NextMsg(harness.Patience)
			require.NoError(t, err)
			r, err = receipt.Decode(msg.Data)
			require.NoError(t, err)
		}
		return r
	}

	assert.NotZero(t, ask("n1", time.Hour).Arrived)
	ask("n2", time.Hour)
	third := ask("n3", time.Hour)
	assert.Contains(t, third.Refusal, "most nodes say")
	assert.Zero(t, third.Arrived)
	harness.Await(t, "status says why", func() bool { return strings.Contains(harness.Output(t, a.Command("status")), "clock is wrong") })
	harness.Await(t, "it resumes", func() bool { return ask("n1", 0).Refusal == "" })
}
