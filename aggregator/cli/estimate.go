package cli

import "github.com/spf13/cobra"

func estimateCommands() []*cobra.Command { return nil }
