package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"github.com/fleetload/fleetload/agent/control"
	"github.com/fleetload/fleetload/agent/courier"
	"github.com/fleetload/fleetload/agent/doctor"
	"github.com/fleetload/fleetload/agent/gpu"
	"github.com/fleetload/fleetload/agent/workload"
	"github.com/fleetload/fleetload/shared/snapshot"
)

func doctorCommand() *cobra.Command {
	var s settings
	as := asTable
	cmd := &cobra.Command{
		Use:     "doctor",
		Short:   "Explain why this node is missing or shows too little, with remedies",
		Example: "  sudo fleetload-agent doctor",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			findings, err := s.diagnose(cmd.Context())
			if err == nil {
				err = as.write(cmd.OutOrStdout(), findings, as.rowsOfFindings(findings))
			}
			if err == nil && slices.ContainsFunc(findings, func(f doctor.Finding) bool { return f.Status == doctor.Problem }) {
				return errors.New("there are problems; each is listed with its remedy")
			}
			return err
		},
	}
	s.addSettings(cmd)
	showOnly(cmd, "token-file", "aggregator", "name", "state-dir", "root")
	cmd.Flags().Var(&as, "format", "table, json or csv")
	return cmd
}

func (s *settings) diagnose(ctx context.Context) ([]doctor.Finding, error) {
	if err := s.check(); err != nil {
		return nil, err
	}
	// The running agent has other permissions than this command, and its own are what count.
	taken, agent := s.askAgent()
	if taken == nil {
		taken = s.takeOne(ctx)
	}
	survey := workload.TakeSurvey(s.root)
	return slices.Concat(
		[]doctor.Finding{agent}, s.checkDelivery(ctx), doctor.Readings(taken),
		[]doctor.Finding{doctor.Driver(taken, gpu.MayHaveDevice()), doctor.Cgroups(survey), doctor.Permissions(survey)},
		doctor.Workloads(taken, survey),
	), nil
}

// askAgent returns the running agent's newest snapshot, or nil.
func (s *settings) askAgent() (*snapshot.Snapshot, doctor.Finding) {
	status, err := control.Ask(s.stateDir, control.Request{})
	if errors.Is(err, control.ErrNoAgent) {
		return nil, doctor.Finding{
			Check: "agent", Status: doctor.Warning, Detail: err.Error() + ", so what follows is what this user sees",
			Remedy: "start it with `systemctl start fleetload-agent` or `fleetload-agent run`, or name its folder with --state-dir",
		}
	}
	var taken *snapshot.Snapshot
	if err == nil {
		taken, err = snapshot.Decode(status.Snapshot, nil)
	}
	switch {
	case err != nil:
		return nil, doctor.Failure("agent", err.Error(), "look at its log, and restart it")
	case status.Refusal != "":
		return taken, doctor.Failure("agent", "the aggregator is not taking its snapshots: "+status.Refusal, "see `fleetload status`")
	default:
		return taken, doctor.Finding{Check: "agent", Status: doctor.OK, Detail: fmt.Sprintf("running, with %d snapshots taken", taken.Seq)}
	}
}

// checkDelivery checks the token, the connection and the clock, as far as each allows the next.
func (s *settings) checkDelivery(ctx context.Context) []doctor.Finding {
	t, node, err := s.loadToken()
	if err != nil {
		return []doctor.Finding{doctor.Failure("token", err.Error(), "run `fleetload-agent join` with a new token")}
	}
	token := doctor.Finding{Check: "token", Status: doctor.OK, Detail: "in " + s.tokenFile}
	if t.Shared() {
		token.Detail += ", and shared with other nodes, as an image needs; `fleetload-agent join` binds it to this one"
	}
	if info, err := os.Stat(s.tokenFile); err == nil && info.Mode()&0o004 != 0 {
		token.Status, token.Detail, token.Remedy = doctor.Warning, "every user can read "+s.tokenFile, "give it to the agent's user, with mode 600"
	}
	ahead, err := courier.Check(ctx, t, node)
	if err != nil {
		return []doctor.Finding{token, doctor.Failure("connection", err.Error(), "check the address and any firewall, or set another with --aggregator")}
	}
	connection := doctor.Finding{Check: "connection", Status: doctor.OK, Detail: fmt.Sprintf("the aggregator at %s accepts %s", t.NATS, node)}
	return []doctor.Finding{token, connection, doctor.Clock(ahead)}
}

// rowsOfFindings puts a remedy in a column of CSV, and on a line of its own in a table.
func (f format) rowsOfFindings(findings []doctor.Finding) [][]string {
	rows := [][]string{{"check", "status", "detail"}}
	if f == asCSV {
		rows[0] = append(rows[0], "remedy")
	}
	for _, found := range findings {
		rows = append(rows, []string{found.Check, string(found.Status), found.Detail, found.Remedy}[:len(rows[0])])
		if f == asTable && found.Remedy != "" {
			rows = append(rows, []string{"", "", "Remedy: " + found.Remedy})
		}
	}
	return rows
}
