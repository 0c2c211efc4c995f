// Fleetload is the aggregator, and the command line for asking it questions.
package main

import (
	"os"

	"github.com/fleetload/fleetload/aggregator/cli"
	"github.com/fleetload/fleetload/shared/program"
)

func main() { os.Exit(program.Main(cli.Command())) }
