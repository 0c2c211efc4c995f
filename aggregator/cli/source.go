package cli

import "github.com/spf13/cobra"

func sourceCommands() []*cobra.Command { return nil }
