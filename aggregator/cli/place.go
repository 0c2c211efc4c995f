package cli

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/fleetload/fleetload/aggregator/api"
	"github.com/fleetload/fleetload/aggregator/placement"
	"github.com/fleetload/fleetload/shared/resource"
)

func placeCommand() *cobra.Command {
	var in api.PlaceInput
	var out api.Placement
	cmd := &cobra.Command{
		Use:   "place NAME (--count N --resources LIST | --type TYPE)",
		Short: "Plan which nodes a service's members should be on, and with --apply reserve them",
		Long: "Plan which nodes a service's members should be on, one to a node, and with --apply reserve them.\n\n" +
			"Each request states the whole placement. A later one of the same name changes it, and --count 0 releases it.",
		Example: "  fleetload place serving --count 4 --resources cpu=8,memory=32Gi,gpu=1 --apply\n" +
			"  fleetload place serving --count 0 --apply\n" +
			"  fleetload place edge --type proxy",
		Args: requiredArgument(&in.Name),
	}
	count := cmd.Flags().Int("count", 0, "the `NUMBER` of members; 0 releases them all")
	apply := cmd.Flags().Bool("apply", false, "record the plan as reserved allocations")
	addPlaceFlags(cmd, &in)
	prints(cmd, func(cmd *cobra.Command) (api.Placement, error) {
		op := api.Place
		if *apply {
			op = api.ApplyPlacement
		}
		if cmd.Flags().Changed("count") {
			in.Count = count
		}
		client, err := connect(cmd)
		if err == nil {
			out, err = op.Call(cmd.Context(), client, in)
		}
		return out, err
	}, func(out api.Placement) sheet { return placementSheet(out, &in) })

	// A shortfall prints its plan, and then fails.
	cmd.PostRunE = func(*cobra.Command, []string) error {
		if out.Deficit == 0 || in.BestEffort {
			return nil
		}
		return errors.New(shortfall(out) + ". Nothing was changed: ask for less, free some nodes, or take what fits with --best-effort")
	}
	return cmd
}

func addPlaceFlags(cmd *cobra.Command, in *api.PlaceInput) {
	flags := cmd.Flags()
	flags.StringVar(&in.Resources, "resources", "", "what each member needs: a `LIST` such as cpu=8,memory=32Gi,gpu=1")
	flags.StringVar(&in.Flavor, "flavor", "", "take the resources and GPU model from this `FLAVOR` of the aggregator's settings")
	flags.IntVar(&in.Groups, "groups", 1, "split the members into this `NUMBER` of equal groups")
	flags.BoolVar(&in.Exclusive, "exclusive", false, "share no node with another owner")
	flags.BoolVar(&in.NoResize, "no-resize", false, "replace members of another size, and never resize them in place")
	flags.IntVar(&in.Spares, "spares", 0, "leave this `NUMBER` of the emptiest nodes for replacing members that are down")
	flags.StringVar(&in.Spread, "spread", "", "spread the members over the values of this `LABEL` (default switch)")
	flags.StringVar(&in.Type, "type", "", "take every node whose label type is `TYPE`")
	flags.IntVar(&in.AtLeast, "at-least", 0, "with --type, the `NUMBER` of nodes below which there is a deficit")
	flags.BoolVar(&in.BestEffort, "best-effort", false, "take what fits, where otherwise a deficit changes nothing and fails")
	flags.BoolVar(&in.Drain, "drain", false, "keep retired members reserved, until a later request without --drain")
	flags.StringArrayVar(&in.Select, "select", nil, "only nodes with the label `KEY=VALUE`; may be repeated")
	flags.StringVar(&in.Cluster, "cluster", "", "only nodes of this `CLUSTER`")
	flags.StringVar(&in.Partition, "partition", "", "only nodes in this `PARTITION`")
	flags.StringVar(&in.GPUModel, "gpu-model", "", "only nodes whose GPU model has these `WORDS`, such as H100")
	flags.StringVar(&in.Queue, "queue", "", "the `QUEUE` that the reservations count in")
	flags.StringVar(&in.User, "user", "", "the `USER` whose they are")
}

func placementSheet(out api.Placement, in *api.PlaceInput) sheet {
	custom := customResources(out.Members, func(s placement.Step) resource.Vector { return s.Resources })
	s := list(out.Members, func(s placement.Step) []field {
		fields := []field{
			{"NODE", "node", text(s.Host)},
			{"ACTION", "action", text(string(s.Action))},
			{"INDEX", "index", plain(s.Index)},
			{"GROUP", "group", plain(s.Group)},
		}
		fields = append(fields, vectorFields(s.Resources, "RESOURCES", "resources", custom...)...)
		return append(fields, field{"REASON TO LEAVE", "reason", text(s.Reason)})
	})
	if out.Deficit > 0 && !in.BestEffort {
		return s // The error says the rest.
	}
	if out.Deficit > 0 {
		s.notes = append(s.notes, shortfall(out))
	} else if in.Type != "" {
		s = s.orNote(fmt.Sprintf("No open node has the label type=%s.", in.Type))
	}
	if !out.Applied {
		s.notes = append(s.notes, "This was a dry run: --apply records it.")
	}
	return s
}

func shortfall(out api.Placement) string {
	return fmt.Sprintf("%s is %d short (%s): %s", out.Name, out.Deficit, *out.Cause, out.Detail)
}

func retireCommand() *cobra.Command {
	var in api.RetireInput
	cmd := &cobra.Command{
		Use:   "retire [NODE]",
		Short: "Flag a node for placements to leave, and list the flagged nodes",
		Long: "Flag a node for placements to leave, and list the flagged nodes.\n\n" +
			"A flagged node takes no new member, and each member on it moves the next time that it is placed.",
		Example: "  fleetload retire n17\n  fleetload retire n17 --undo",
		Args:    optionalArgument(&in.Node),
	}
	cmd.Flags().BoolVar(&in.Undo, "undo", false, "take the flag away")
	return prints(cmd, func(cmd *cobra.Command) ([]api.Flagged, error) {
		client, err := connect(cmd)
		switch {
		case err != nil:
			return nil, err
		case in == api.RetireInput{}:
			return api.ListFlagged.Call(cmd.Context(), client, api.None{})
		default:
			return api.FlagToRetire.Call(cmd.Context(), client, in)
		}
	}, func(nodes []api.Flagged) sheet {
		return list(nodes, func(n api.Flagged) []field {
			return []field{
				{"NODE", "node", text(n.Node)},
				{"FLAGGED", "since", moment(n.Since)},
				{"PLACEMENTS STILL ON IT", "placements", text(strings.Join(n.Placements, " "))},
			}
		}).orNote("No node is flagged to be retired.")
	})
}
