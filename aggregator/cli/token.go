package cli

import (
	"cmp"

	"github.com/spf13/cobra"

	"github.com/fleetload/fleetload/aggregator/api"
	"github.com/fleetload/fleetload/aggregator/auth"
	"github.com/fleetload/fleetload/shared/program"
)

func tokenCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "token",
		Short: "Create, list and revoke tokens",
		Args:  cobra.NoArgs,
		RunE:  func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	listing := &cobra.Command{Use: "list", Short: "List tokens, without their secrets", Example: "  fleetload token list"}
	cmd.AddCommand(
		createTokenCommand(),
		calls(listing, api.ListTokens, &api.None{}, func(grants []auth.Grant) sheet { return list(grants, grantFields) }),
		revokeTokenCommand(),
	)
	return cmd
}

func grantFields(g auth.Grant) []field {
	return []field{
		{"ID", "id", text(g.ID)},
		{"ROLE", "role", text(string(g.Role))},
		{"NODE", "node", text(g.Node)},
		{"CREATED", "created", moment(g.Created)},
		{"NOTE", "note", text(g.Note)},
	}
}

func createTokenCommand() *cobra.Command {
	var in api.TokenInput
	cmd := &cobra.Command{
		Use:     "create --role ROLE",
		Short:   "Make a token and print it, which can be done only once",
		Example: "  fleetload token create --role agent > agent.token",
	}
	cmd.Flags().StringVar(&in.Role, "role", "", "agent, source, reader or admin")
	cmd.Flags().StringVar(&in.Node, "node", "", "the only `NAME` that an agent may use it under")
	cmd.Flags().StringVar(&in.Note, "note", "", "what it is for, to show in the list")
	return calls(cmd, api.CreateToken, &in, func(t api.NewToken) sheet {
		s := single(append(grantFields(t.Grant), field{"", "token", text(t.Token)}))
		s.alone = t.Token
		return s
	})
}

func revokeTokenCommand() *cobra.Command {
	var in api.RevokeInput
	cmd := &cobra.Command{
		Use:     "revoke ID",
		Short:   "Revoke a token, by its id or the token itself, and close its connections",
		Example: "  fleetload token revoke k3x9q2mabc",
		Args: func(cmd *cobra.Command, args []string) error {
			in.Token = cmp.Or(args...)
			return program.Arguments(1, 1)(cmd, args)
		},
	}
	return calls(cmd, api.RevokeToken, &in, func(g auth.Grant) sheet { return list([]auth.Grant{g}, grantFields) })
}
