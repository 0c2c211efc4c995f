package bench

import (
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/rs/zerolog"
	"github.com/stretchr/testify/require"

	"github.com/fleetload/fleetload/aggregator/api"
	"github.com/fleetload/fleetload/aggregator/store"
	"github.com/fleetload/fleetload/e2e/harness"
	"github.com/fleetload/fleetload/e2e/sim"
	"github.com/fleetload/fleetload/shared/snapshot"
	"github.com/fleetload/fleetload/shared/subject"
)

// BenchmarkDisk compares the size of both stores' files once they have merged and stopped.
func BenchmarkDisk(b *testing.B) {
	b.Run("series", func(b *testing.B) {
		dir := os.Getenv("FLEETLOAD_TESTDATA")
		if dir == "" {
			b.Skip("FLEETLOAD_TESTDATA does not name a folder of public series")
		}
		// The series are years old, which is the only reason for these settings.
		a, peer := harness.Serve(b, "--keep-raw", "0", "--keep-minutes", "0"), startVictoria(b, 1, "-retentionPeriod", "50y")
		token, values := a.Token("agent"), 0
		for node, t := range (seriesReader{b, dir}).all() {
			link, err := sim.Dial(token, node, seriesRun)
			require.NoError(b, err)
			for _, s := range t.snapshots(b) {
				require.NoError(b, link.Send(s))
			}
			requireStored(b, a, &sim.Fleet{Links: []*sim.Link{link}})
			link.Close()

			for key, byTime := range t {
				var samples []sample
				for at, value := range byTime {
					samples = append(samples, sample{at, value})
				}
				peer.write(appendSeries(nil, samples, "__name__", "c"+strconv.Itoa(int(key.column)), "id", key.part, "node", node))
				values += len(samples)
			}
		}
		compareSizes(b, a, peer, values)
	})

	b.Run("agent", func(b *testing.B) {
		const snapshots = 600
		a, peer := harness.Serve(b), startVictoria(b, 1)
		observer, err := a.Admin.Connect("observer")
		require.NoError(b, err)
		defer observer.Close()
		recording, err := observer.SubscribeSync(subject.Snapshot.Any())
		require.NoError(b, err)
		require.NoError(b, observer.Flush())

		agent, values := harness.Start(b, a.AgentCommand("--name", "n1", "--interval", "1s")), 0
		for seq := uint64(0); seq < snapshots; {
			msg, err := recording.NextMsg(time.Minute)
			require.NoError(b, err)
			s, err := snapshot.Decode(msg.Data, nil)
			require.NoError(b, err)
			if s.Seq > seq {
				peer.write(appendSnapshot(nil, "n1", s))
				seq, values = s.Seq, values+len(s.Values)
			}
		}
		agent.Stop()
		compareSizes(b, a, peer, values)
	})
}

func compareSizes(b *testing.B, a *harness.Aggregator, peer *victoria, values int) {
	b.Helper()
	peer.flush(values)
	peer.merge()
	peer.Stop()
	theirs := fileBytes(b, peer.dir, ".bin", "cache") // Its data and index, without its caches.

	harness.Call(a, api.Flush, api.FlushInput{Merge: true})
	a.Stop()
	whole := fileBytes(b, a.Dir, ".sst", "")
	// The peer has no roll-ups. Everything else stays: keys, indexes, the ledger and tokens.
	s, err := store.Open(a.Dir, 0, zerolog.Nop())
	require.NoError(b, err)
	require.NoError(b, s.Drop(store.LoadMinutes.Key(""), store.LoadHours.Key(""), store.DetailMinutes.Key(""), store.DetailHours.Key("")))
	require.NoError(b, s.Close())
	ours, n := fileBytes(b, a.Dir, ".sst", "")+fileBytes(b, a.Dir, ".vlog", ""), float64(values)

	report(b, map[string]float64{
		"x-peer": theirs / ours, "B/value": ours / n, "peer-B/value": theirs / n, "B/value-with-roll-ups": whole / n, "values": n,
	})
}

func fileBytes(b *testing.B, dir, suffix, skipDir string) (total float64) {
	b.Helper()
	require.NoError(b, filepath.Walk(dir, func(path string, info fs.FileInfo, err error) error {
		switch {
		case err != nil:
			return err
		case info.Name() == skipDir:
			return filepath.SkipDir
		case strings.HasSuffix(path, suffix):
			total += float64(info.Size())
		}
		return nil
	}))
	return total
}
