package server

import (
	"fmt"
	"maps"
	"time"

	"github.com/rs/zerolog"

	"github.com/fleetload/fleetload/aggregator/accounts"
	"github.com/fleetload/fleetload/aggregator/api"
	"github.com/fleetload/fleetload/aggregator/auth"
	"github.com/fleetload/fleetload/aggregator/history"
	"github.com/fleetload/fleetload/aggregator/ledger"
	"github.com/fleetload/fleetload/shared/program"
	"github.com/fleetload/fleetload/shared/record"
)

// Config is the aggregator's settings.
type Config struct {
	DataDir   string
	Listen    string // NATS. In both addresses, port 0 picks a free one.
	HTTP      string
	Advertise string // The host to put in tokens, if not the one listened on.
	Cluster   Cluster
	MinFree   int64
	Retention history.Retention
	IdleAfter time.Duration
	Site      auth.Site // The site's own certificate, if it has one.
	Accounting
	CSV    api.CSV
	Advice api.Advice
	Log    zerolog.Logger
}

// Accounting is the part of the settings file that the ledger reads.
type Accounting struct {
	accounts.Settings
	Rules  ledger.Rules
	Teams  []ledger.Team
	Prices ledger.Prices
}

// Sections returns the keys of the settings file that are not flags.
func (cfg *Config) Sections() program.Sections {
	sections := program.Sections{"queues": &cfg.Queues, "nodes": &cfg.Nodes, "rules": (*[]ledger.Rule)(&cfg.Rules), "teams": &cfg.Teams, "prices": (*[]ledger.Price)(&cfg.Prices)}
	maps.Copy(sections, cfg.Advice.Sections())
	return sections
}

// normalize checks the settings, and returns the teams.
func (a *Accounting) normalize() (ledger.Teams, error) {
	teams, err := ledger.NewTeams(a.Teams)
	for section, err := range map[string]error{
		"teams": err, "rules": a.Rules.Normalize(), "prices": a.Prices.Normalize(),
		"queues": (&record.Batch{Queues: a.Queues}).Normalize(), "nodes": (&record.Batch{Nodes: a.Nodes}).Normalize(),
	} {
		if err != nil {
			return teams, fmt.Errorf("%s: %w", section, err)
		}
	}
	return teams, nil
}
