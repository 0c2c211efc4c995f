package api

import (
	"context"

	"github.com/nats-io/nats.go"
)

// ServeNATS answers operations and publishes views and events, until ctx ends.
func (s *Service) ServeNATS(ctx context.Context, _ *nats.Conn) { s.PublishViews(ctx) }
