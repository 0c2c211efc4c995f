package cli

import (
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/fleetload/fleetload/aggregator/api"
	"github.com/fleetload/fleetload/aggregator/auth"
)

func tokenCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "token",
		Short: "Create, list, rotate and revoke tokens",
		Args:  cobra.NoArgs,
		RunE:  func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	listing := &cobra.Command{Use: "list", Short: "List tokens, without their secrets", Example: "  fleetload token list"}
	cmd.AddCommand(
		createTokenCommand(),
		calls(listing, api.ListTokens, &api.None{}, func(grants []auth.Grant) sheet { return list(grants, grantFields) }),
		rotateTokenCommand(), revokeTokenCommand(),
	)
	return cmd
}

func grantFields(g auth.Grant) []field {
	return []field{
		{"ID", "id", text(g.ID)},
		{"ROLE", "role", text(string(g.Role))},
		{"NODE", "node", text(g.Node)},
		{"CREATED", "created", moment(g.Created)},
		{"EXPIRES", "expires", expiry(g)},
		{"REPLACED BY", "replaced_by", text(g.ReplacedBy)},
		{"NOTE", "note", text(g.Note)},
	}
}

func expiry(g auth.Grant) cell {
	switch c := moment(g.Expires); {
	case g.ShutOut:
		return text("")
	case g.Expires.IsZero():
		return cell{shown: "never"}
	case g.Expired(time.Now()):
		return c.shownAs(c.shown + " (expired)")
	default:
		return c
	}
}

func newTokenSheet(t api.NewToken) sheet {
	s := single(append(grantFields(t.Grant), field{"", "token", text(t.Token)}))
	s.alone = t.Token
	return s
}

func createTokenCommand() *cobra.Command {
	var in api.TokenInput
	cmd := &cobra.Command{
		Use:     "create --role ROLE",
		Short:   "Make a token and print it, which can be done only once",
		Example: "  fleetload token create --role agent > agent.token",
	}
	cmd.Flags().StringVar(&in.Role, "role", "", "agent, source, reader or admin")
	cmd.Flags().StringVar(&in.Node, "node", "", "the only `NAME` that an agent may use it under, which shared tokens can then no longer use")
	cmd.Flags().StringVar(&in.Note, "note", "", "what it is for, to show in the list")
	cmd.Flags().StringVar(&in.Expires, "expires", "", "the `DURATION` after which it stops working, such as 12h or 90d (default: never)")
	return private(calls(cmd, api.CreateToken, &in, newTokenSheet))
}

func rotateTokenCommand() *cobra.Command {
	var in api.RotateInput
	cmd := &cobra.Command{
		Use:   "rotate ID",
		Short: "Print a token to replace another, which works on for a while",
		Long: "Print a token to replace another, which works on for a while.\n" +
			"The new one has the same role, node, note and lifetime. For a token that has leaked, give --overlap 0.",
		Example: "  fleetload token rotate k3x9q2mabc --overlap 24h > agent.token",
		Args:    requiredArgument(&in.Token),
	}
	cmd.Flags().StringVar(&in.Overlap, "overlap", api.DefaultOverlap, "the `DURATION` for which the old token still works")
	return private(calls(cmd, api.RotateToken, &in, newTokenSheet))
}

// private closes a file to others before a command's output is redirected into it.
func private(cmd *cobra.Command) *cobra.Command {
	cmd.PreRun = func(*cobra.Command, []string) {
		if info, err := os.Stdout.Stat(); err == nil && info.Mode().IsRegular() {
			_ = os.Stdout.Chmod(info.Mode().Perm() & 0o700) // It may be another user's, as under sudo.
		}
	}
	return cmd
}

func revokeTokenCommand() *cobra.Command {
	var in api.RevokeInput
	cmd := &cobra.Command{
		Use:   "revoke ID|TOKEN|NODE",
		Short: "Revoke a token or shut out a node, and close its connections",
		Long: "Revoke a token or shut out a node, and close its connections.\n" +
			"A node is shut out by its name, or by revoking its last token. It comes back only with\n" +
			"a new one, from `fleetload token create --role agent --node NODE`.",
		Example: "  fleetload token revoke k3x9q2mabc\n  fleetload token revoke n17",
		Args:    requiredArgument(&in.Token),
	}
	return calls(cmd, api.RevokeToken, &in, func(g auth.Grant) sheet { return list([]auth.Grant{g}, grantFields) })
}
