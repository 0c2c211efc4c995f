package broker

import (
	"fmt"
	"strings"

	"github.com/rs/zerolog"

	"github.com/fleetload/fleetload/aggregator/refusal"
)

// serverLog takes the server's log, which is its only report of what it refuses and of failing to start.
type serverLog struct {
	log      zerolog.Logger
	refusals *refusal.Counter
	fatal    chan error
}

func (l *serverLog) Errorf(format string, v ...any) {
	err := fmt.Errorf(format, v...)
	switch text := err.Error(); {
	case strings.Contains(text, "authentication error"): // The gate has counted it.
	case strings.Contains(text, "maximum payload exceeded"):
		l.refusals.Add(refusal.Oversized, err)
	case strings.Contains(text, " Violation - "):
		l.refusals.Add(refusal.Forbidden, err)
	case strings.Contains(text, "TLS handshake error"), strings.Contains(text, "parser ERROR"):
		// The rest of the line quotes what was sent, which could be a secret.
		who, _, _ := strings.Cut(text, " - ")
		l.refusals.Add(refusal.Malformed, fmt.Errorf("%s did not speak NATS over TLS, or does not trust this aggregator", who))
	default:
		l.log.Error().Msg(text)
	}
}

func (l *serverLog) Fatalf(format string, v ...any) {
	select {
	case l.fatal <- fmt.Errorf(format, v...):
	default:
		l.log.Error().Msgf(format, v...)
	}
}

func (l *serverLog) Warnf(format string, v ...any)   { l.log.Warn().Msgf(format, v...) }
func (l *serverLog) Noticef(format string, v ...any) { l.log.Debug().Msgf(format, v...) }
func (*serverLog) Debugf(string, ...any)             {}
func (*serverLog) Tracef(string, ...any)             {}
