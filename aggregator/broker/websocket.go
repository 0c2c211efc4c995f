package broker

import "net/http"

// WebSocket serves NATS to browsers.
func (*Broker) WebSocket() http.Handler { return http.NotFoundHandler() }
