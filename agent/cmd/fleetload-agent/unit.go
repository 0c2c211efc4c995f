package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"os/user"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/pflag"
)

// The names that the packages use.
const (
	unitName = "fleetload-agent.service"
	unitUser = "fleetload-agent"
)

// packagedUnit is the agent's systemd service.
type packagedUnit struct {
	uid     int
	inImage bool // Systemd is not running, so this is not yet a node.
}

// findPackagedUnit returns nil unless the package is installed and the typed
// flags leave the token where its service looks.
func findPackagedUnit(typed *pflag.FlagSet) (*packagedUnit, error) {
	account, _ := user.Lookup(unitUser)
	if account == nil || typed.Changed("token-file") || typed.Changed("config") {
		return nil, nil
	}
	if os.Geteuid() != 0 {
		return nil, fmt.Errorf("only root can start %s: use sudo, or give --token-file to run an agent of your own", unitName)
	}
	var err error
	typed.Visit(func(f *pflag.Flag) {
		if !slices.Contains(savedInToken, f.Name) {
			err = fmt.Errorf("%s would not see --%s: set it in %s instead", unitName, f.Name, configPath("agent.yaml"))
		}
	})
	if err != nil {
		return nil, err
	}
	uid, err := strconv.Atoi(account.Uid)
	booted, _ := os.Stat("/run/systemd/system") // See sd_booted(3).
	return &packagedUnit{uid: uid, inImage: booted == nil}, err
}

// start has the unit run from now on, and says how it stands.
func (u *packagedUnit) start(ctx context.Context) (string, error) {
	if err := systemctl(ctx, "enable"); err != nil {
		return "", err
	}
	if u.inImage {
		return unitName + " will start at boot.", nil
	}
	return unitName + " is running.", systemctl(ctx, "restart")
}

func systemctl(ctx context.Context, verb string) error {
	output, err := exec.CommandContext(ctx, "systemctl", verb, unitName).CombinedOutput()
	if err != nil {
		return fmt.Errorf("`systemctl %s %s` failed: %w: %s", verb, unitName, err, strings.Join(strings.Fields(string(output)), " "))
	}
	return nil
}
