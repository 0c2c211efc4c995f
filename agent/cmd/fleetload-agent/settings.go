package main

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/rs/zerolog"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/fleetload/fleetload/agent/clock"
	"github.com/fleetload/fleetload/agent/container"
	"github.com/fleetload/fleetload/agent/host"
	"github.com/fleetload/fleetload/agent/sampler"
	"github.com/fleetload/fleetload/agent/service"
	"github.com/fleetload/fleetload/shared/program"
	"github.com/fleetload/fleetload/shared/snapshot"
)

// settings are the agent's. Every command takes them all, so that they can share a file.
type settings struct {
	tokenFile, name, aggregator string
	natsCA, natsCredentials     string
	kubeletSocket               string
	root, stateDir              string
	interval                    program.Duration
	spoolSize                   program.Size
	labels                      program.Pairs
	logLevel                    *program.LogLevel
	directories                 host.Directories
	service                     service.Config

	serviceReader *service.Reader // Set by check, if there is a service.
}

func (s *settings) addSettings(cmd *cobra.Command) {
	s.interval, s.labels = program.Duration(10*time.Second), program.Pairs{}
	flags := cmd.Flags()
	flags.StringVar(&s.tokenFile, "token-file", configPath("agent.token"), "`FILE` that holds the agent's token")
	flags.StringVar(&s.name, "name", "", "this node's `NAME` (default: the one its token is bound to, or else its host name)")
	flags.StringVar(&s.aggregator, "aggregator", "", "`HOST:PORT` of the aggregator's NATS, or a cluster's URLs, if it is no longer where the token says")
	flags.StringVar(&s.natsCredentials, "nats-credentials", "", "`FILE` of credentials for an existing NATS cluster: .creds, an NKey seed, USER:PASSWORD, or a PEM certificate and key")
	flags.StringVar(&s.natsCA, "nats-ca", "", "PEM `FILE` of the authority that certifies that cluster (default: the one in the token, or the system's)")
	flags.StringVar(&s.stateDir, "state-dir", program.StateDir("fleetload-agent"), "`DIR` for the spool")
	flags.Var(&s.interval, "interval", "time between snapshots")
	flags.Var(&s.spoolSize, "spool-size", "the most that the spool may hold (default 256MiB, or 16MiB in memory)")
	flags.Var(s.labels, "label", "a label for this node; may be repeated")
	flags.StringVar(&s.root, "root", "/", "read proc/ and sys/ under this `DIR`")
	flags.StringVar(&s.kubeletSocket, "kubelet-socket", container.KubeletSocket, "`PATH` of the kubelet's pod-resources socket, under --root")
	s.logLevel = program.AddLogLevel(cmd)
	program.Configurable(cmd, program.Sections{"directories": &s.directories, "service": &s.service})

	config, usual := flags.Lookup("config"), configPath("agent.yaml")
	config.Usage += " (default " + usual + ", if it exists)"
	if _, err := os.Stat(usual); err == nil {
		_ = config.Value.Set(usual) // Any string will do.
	}
}

func configPath(name string) string { return filepath.Join(program.ConfigDir("fleetload"), name) }

func (s *settings) check() error {
	switch interval := time.Duration(s.interval); {
	case interval < snapshot.MinInterval || interval > snapshot.MaxInterval:
		return fmt.Errorf("interval is %s: set it between %s and %s", interval, snapshot.MinInterval, snapshot.MaxInterval)
	case len(s.labels) > snapshot.MaxLabels:
		return fmt.Errorf("there are %d labels, and the limit is %d", len(s.labels), snapshot.MaxLabels)
	case s.spoolSize != 0 && s.spoolSize < 1<<20:
		return fmt.Errorf("spool-size is %s: set it to 1MiB or more", &s.spoolSize)
	}
	if _, err := os.ReadDir(s.root); err != nil {
		return fmt.Errorf("--root must be a folder that can be read: %w", err)
	}
	if err := s.directories.Check(); err != nil {
		return fmt.Errorf("directories: %w", err)
	}
	if s.service != (service.Config{}) {
		var err error
		if s.serviceReader, err = service.NewReader(s.service); err != nil {
			return fmt.Errorf("service: %w", err)
		}
	}
	return nil
}

// newSampler needs settings that have been checked.
func (s *settings) newSampler(run uint64, agent snapshot.Agent, log zerolog.Logger) *sampler.Sampler {
	return sampler.New(sampler.Config{
		Root: s.root, GPUChild: gpuChild, Run: run, Agent: agent, Clock: clock.New(clock.System), Log: log,
		KubeletSocket: s.kubeletSocket, Directories: s.directories, Service: s.serviceReader,
	})
}

// showOnly leaves out of a command's help the settings that it accepts and ignores.
func showOnly(cmd *cobra.Command, names ...string) {
	cmd.Flags().VisitAll(func(f *pflag.Flag) { f.Hidden = f.Name != "config" && !slices.Contains(names, f.Name) })
}
