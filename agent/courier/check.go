package courier

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/fleetload/fleetload/agent/clock"
	"github.com/fleetload/fleetload/shared/receipt"
	"github.com/fleetload/fleetload/shared/snapshot"
	"github.com/fleetload/fleetload/shared/subject"
	"github.com/fleetload/fleetload/shared/token"
)

// checkTimeout allows for an aggregator to which a whole fleet is returning.
const checkTimeout = 30 * time.Second

// Check reports whether a token lets this node deliver snapshots, without
// sending any. It returns how far the node's clock is ahead of the aggregator's.
func Check(ctx context.Context, t token.Token, node string) (time.Duration, error) {
	ctx, cancel := context.WithTimeout(ctx, checkTimeout)
	defer cancel()
	ahead, err := ask(ctx, t, node)
	if err != nil {
		return 0, fmt.Errorf("cannot join the aggregator at %s: %w", t.NATS, explain(t, err))
	}
	return ahead, nil
}

func ask(ctx context.Context, t token.Token, node string) (time.Duration, error) {
	conn, err := t.Connect(node, nats.RetryOnFailedConnect(false), nats.PermissionErrOnSubscribe(true),
		nats.ErrorHandler(func(*nats.Conn, *nats.Subscription, error) {}))
	if err != nil {
		return 0, err
	}
	defer conn.Close()
	receipts, err := conn.SubscribeSync(subject.RunReceipt(node, 0))
	if err != nil {
		return 0, err
	}
	own := clock.New(clock.System)
	asked := own.Now().Uptime
	if err := conn.Publish(subject.Inquiry.For(node), receipt.Encode(receipt.Inquiry{})); err != nil {
		return 0, err
	}
	if err := conn.Flush(); err != nil {
		return 0, err
	}
	if err := conn.LastError(); err != nil {
		return 0, err
	}
	msg, err := receipts.NextMsgWithContext(ctx)
	if err != nil {
		return 0, err
	}
	r, err := receipt.Decode(msg.Data)
	if err == nil && r.Arrived < snapshot.EarliestTime {
		return 0, errors.New("its clock is wrong, so it takes no snapshots; set it, and see `fleetload status`")
	}
	return own.Check(asked, r.Arrived, r.Answered), err
}
