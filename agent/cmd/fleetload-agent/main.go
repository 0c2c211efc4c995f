// Fleetload-agent measures the node that it runs on, and sends snapshots to a fleetload aggregator.
package main

import (
	"os"

	"github.com/spf13/cobra"

	"github.com/fleetload/fleetload/agent/gpu"
	"github.com/fleetload/fleetload/shared/program"
)

// gpuChild runs this same binary again, even if an upgrade has replaced its file.
var gpuChild = []string{"/proc/self/exe", "gpu-child"}

func main() {
	if len(os.Args) == 2 && os.Args[1] == gpuChild[1] {
		// It skips program.Main, which would catch the signals that are meant to end it.
		if gpu.RunChild(os.Stdin, os.Stdout) != nil {
			os.Exit(1)
		}
		return
	}
	useOneProcessor()
	root := &cobra.Command{Use: "fleetload-agent", Short: "Measure this node for a fleetload aggregator"}
	root.AddCommand(runCommand(), onceCommand(), joinCommand(), doctorCommand(), releaseCommand(), resumeCommand(), relayCommand())
	os.Exit(program.Main(root))
}
