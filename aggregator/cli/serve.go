package cli

import (
	"errors"
	"fmt"
	"os"
	"runtime/debug"
	"time"

	"github.com/spf13/cobra"

	"github.com/fleetload/fleetload/aggregator/history"
	"github.com/fleetload/fleetload/aggregator/server"
	"github.com/fleetload/fleetload/shared/program"
	"github.com/fleetload/fleetload/shared/token"
)

func serveCommand() *cobra.Command {
	cfg := &server.Config{CSV: downloads(), IdleAfter: 15 * time.Minute, MinFree: 1 << 30, Retention: history.DefaultRetention}
	cfg.Cluster.StreamBytes = 4 << 30
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Run the aggregator, with its own NATS server or on an existing cluster",
		Example: "  fleetload serve --data-dir /var/lib/fleetload --listen :9470 --http :9471\n" +
			"  fleetload serve --nats tls://nats.example.org:4222 --nats-credentials fleetload.creds --http :9471",
		Args: program.Arguments(0, 0),
	}
	flags := cmd.Flags()
	flags.StringVar(&cfg.Listen, "listen", "127.0.0.1:9470", "`HOST:PORT` for NATS; leave out the host to take agents from the network")
	flags.StringVar(&cfg.HTTP, "http", "127.0.0.1:9471", "`HOST:PORT` for the HTTP API")
	flags.StringVar(&cfg.Advertise, "advertise", "", "the `HOST` that tokens tell other machines to use (default: the one listened on, or this machine's name)")
	flags.Var((*program.Size)(&cfg.MinFree), "min-free", "stop taking snapshots while the disk has less than this free")
	flags.Var((*program.Duration)(&cfg.Retention.Raw), "keep-raw", "how long to keep every snapshot; 0 is for ever")
	flags.Var((*program.Duration)(&cfg.Retention.Minutes), "keep-minutes", "how long to keep minute roll-ups; 0 is for ever")
	flags.Var((*program.Duration)(&cfg.Retention.Hours), "keep-hours", "how long to keep hour roll-ups (default: for ever)")
	flags.Var((*program.Duration)(&cfg.IdleAfter), "idle-after", "how long a held GPU must be under 5% busy to count as idle")
	flags.StringVar(&cfg.Site.CertFile, "tls-cert", "", "PEM `FILE` of the site's own certificate, for browsers and stock clients; read again when it changes")
	flags.StringVar(&cfg.Site.KeyFile, "tls-key", "", "PEM `FILE` of that certificate's key")
	flags.StringVar(&cfg.Cluster.Servers, "nats", "", "`URL`s of an existing JetStream cluster to use instead of --listen, separated by commas")
	flags.StringVar(&cfg.Cluster.CredentialsFile, "nats-credentials", "", "`FILE` of credentials for that cluster: .creds, an NKey seed, USER:PASSWORD, or a PEM certificate and key")
	flags.StringVar(&cfg.Cluster.CAFile, "nats-ca", "", "PEM `FILE` of the authority that certifies that cluster (default: the system's)")
	flags.IntVar(&cfg.Cluster.Replicas, "nats-replicas", 3, "copies of each stream that is made there")
	flags.Var((*program.Size)(&cfg.Cluster.StreamBytes), "nats-stream-size", "how much the streams of snapshots and of changes each keep for a standby, when they are made")
	logLevel := program.AddLogLevel(cmd)
	program.Configurable(cmd, cfg.Sections())

	cmd.RunE = func(cmd *cobra.Command, _ []string) (err error) {
		if cfg.DataDir, err = dataDir(cmd); err != nil {
			return err
		}
		if err := check(cfg); err != nil {
			return err
		}
		// Most of the heap is connections and buffers that stay, so letting it double would only waste memory.
		if os.Getenv("GOGC") == "" {
			debug.SetGCPercent(40)
		}
		cfg.Log = logLevel.Logger()
		return server.Run(cmd.Context(), cfg, func(address token.Token) {
			cfg.Log.Info().Str("nats", address.NATS).Str("http", address.HTTP).Str("data_dir", cfg.DataDir).Msg("ready")
		})
	}
	return cmd
}

func check(cfg *server.Config) error {
	// The quarter of this that is never written to must hold what Badger writes in the background.
	const leastFree = 256 << 20
	const leastStream = 64 << 20
	outlasts := func(a, b time.Duration) bool { return b != 0 && (a == 0 || a > b) }
	switch keep := cfg.Retention; {
	case cfg.MinFree < leastFree:
		return fmt.Errorf("min-free is %s: set it to 256MiB or more, because a full disk would crash the database", (*program.Size)(&cfg.MinFree))
	case cfg.IdleAfter < time.Second || cfg.IdleAfter > 24*time.Hour:
		return fmt.Errorf("idle-after is %s: set it from 1s to 24h", cfg.IdleAfter)
	case cfg.Cluster.Servers == "" && cfg.Cluster.CAFile+cfg.Cluster.CredentialsFile != "":
		return errors.New("nats-credentials and nats-ca are for an existing cluster: name it with --nats, or leave them out")
	case cfg.Cluster.Replicas < 1 || cfg.Cluster.Replicas > 5:
		return fmt.Errorf("nats-replicas is %d: set it from 1 to 5", cfg.Cluster.Replicas)
	case cfg.Cluster.StreamBytes < leastStream:
		return fmt.Errorf("nats-stream-size is %s: set it to 64MiB or more, so that the largest change fits", (*program.Size)(&cfg.Cluster.StreamBytes))
	case outlasts(keep.Raw, keep.Minutes) || outlasts(keep.Minutes, keep.Hours):
		return fmt.Errorf("keep-raw is %s, keep-minutes %s and keep-hours %s: each must be at least the one before, or 0 for ever",
			(*program.Duration)(&keep.Raw), (*program.Duration)(&keep.Minutes), (*program.Duration)(&keep.Hours))
	default:
		return nil
	}
}
