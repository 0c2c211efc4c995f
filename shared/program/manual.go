//go:build manual

package program

import (
	"github.com/spf13/cobra"
	"github.com/spf13/cobra/doc"
)

// addManual gives a program a command that writes its man pages. Only the build
// of the packages uses it, so that no node carries a Markdown renderer.
func addManual(root *cobra.Command) {
	root.DisableAutoGenTag = true
	root.AddCommand(&cobra.Command{
		Use: "manual DIR", Hidden: true, Args: Arguments(1, 1),
		RunE: func(_ *cobra.Command, args []string) error {
			return doc.GenManTree(root, &doc.GenManHeader{Source: "fleetload " + Version(), Manual: "fleetload"}, args[0])
		},
	})
}
