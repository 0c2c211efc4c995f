package cli

import "github.com/spf13/cobra"

func placeCommands() []*cobra.Command { return nil }
