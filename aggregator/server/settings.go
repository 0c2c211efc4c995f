package server

import (
	"cmp"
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
	return teams, cmp.Or(
		inSection("teams", err), inSection("rules", a.Rules.Normalize()), inSection("prices", a.Prices.Normalize()),
		inSection("queues", (&record.Batch{Queues: a.Queues}).Normalize()), inSection("nodes", (&record.Batch{Nodes: a.Nodes}).Normalize()),
	)
}

func inSection(name string, err error) error {
	if err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	return nil
}
