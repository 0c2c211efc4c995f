package cli

import "github.com/spf13/cobra"

func adviseCommands() []*cobra.Command { return nil }
