package bench

import (
	"compress/gzip"
	"encoding/csv"
	"encoding/json"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/fleetload/fleetload/shared/frame"
	"github.com/fleetload/fleetload/shared/snapshot"
)

// traces are the series of one public file, which stands for one node.
type traces map[trace]map[int64]float64

type trace struct {
	part   string
	column frame.Column
}

// add keeps twelve significant digits, as VictoriaMetrics does. What lies beyond
// them is left over from binary fractions, as in 44.833999999999996.
func (t traces) add(part string, column int, unixMilli int64, value float64) {
	key := trace{part, frame.Column(column)}
	if t[key] == nil {
		t[key] = map[int64]float64{}
	}
	t[key][unixMilli], _ = strconv.ParseFloat(strconv.FormatFloat(value, 'e', 11, 64), 64)
}

// snapshots returns the traces as whole numbers, each trace scaled by the least
// power of ten that loses nothing.
func (t traces) snapshots(b *testing.B) []*snapshot.Snapshot {
	b.Helper()
	const foreignKind = 200 // The aggregator stores kinds that it does not know.
	byTime := map[int64]map[string]*snapshot.Item{}
	for key, values := range t {
		places := 0
		for _, v := range values {
			_, fraction, _ := strings.Cut(strconv.FormatFloat(v, 'f', -1, 64), ".")
			places = max(places, len(fraction))
		}
		for at, v := range values {
			whole, fraction, _ := strings.Cut(strconv.FormatFloat(v, 'f', -1, 64), ".")
			scaled, err := strconv.ParseInt(whole+fraction+strings.Repeat("0", places-len(fraction)), 10, 64)
			require.NoError(b, err)
			if byTime[at] == nil {
				byTime[at] = map[string]*snapshot.Item{}
			}
			if byTime[at][key.part] == nil {
				byTime[at][key.part] = &snapshot.Item{Key: frame.Key{Kind: foreignKind, ID: key.part}}
			}
			byTime[at][key.part].Set(key.column, scaled)
		}
	}
	var snapshots []*snapshot.Snapshot
	for i, at := range slices.Sorted(maps.Keys(byTime)) {
		var items []snapshot.Item
		for _, item := range byTime[at] {
			items = append(items, *item)
		}
		header := snapshot.Header{Run: seriesRun, Seq: uint64(i + 1), Time: at}
		snapshots = append(snapshots, snapshot.New(header, snapshot.Agent{Interval: time.Minute}, items))
	}
	return snapshots
}

const seriesRun = 0x9e3779b97f4a7c15 // As long as a real one.

// seriesReader reads the public series under FLEETLOAD_TESTDATA.
type seriesReader struct {
	*testing.B
	dir string
}

func (r seriesReader) all() map[string]traces {
	all := map[string]traces{
		"azure": r.azure(), "bitbrains": r.bitbrains(), "bitbrains-vm": r.bitbrainsVM(),
		"emmy": r.emmy(), "planetlab": r.planetLab(), "surf": r.surf(),
	}
	files, err := os.ReadDir(filepath.Join(r.dir, "series", "nab"))
	require.NoError(r, err)
	for i, file := range files {
		t := traces{}
		for _, row := range r.rows("series/nab/"+file.Name(), ',') {
			t.add("", 0, r.time(row[0]), r.number(row[1]))
		}
		all["nab-"+strconv.Itoa(i)] = t
	}
	return all
}

func (r seriesReader) azure() traces {
	t := traces{}
	for _, row := range r.rows("series/azure_llm_conv.csv.gz", ',') {
		t.add("", 0, r.time(row[0]), r.number(row[1]))
		t.add("", 1, r.time(row[0]), r.number(row[2]))
	}
	return t
}

// bitbrains expands the rows in which the publisher merged equal samples.
func (r seriesReader) bitbrains() traces {
	const step = 300_000
	t := traces{}
	for _, row := range r.rows("series/bitbrains_cpu.csv.gz", ',') {
		for back := range max(int64(r.number(row[2]))/step, 1) {
			t.add(row[0], 0, int64(r.number(row[1]))*1000-back*step, r.number(row[4]))
		}
	}
	return t
}

func (r seriesReader) bitbrainsVM() traces {
	t := traces{}
	for _, row := range r.rows("series/bitbrains_one_vm_raw.csv.gz", ';') {
		for column, text := range row[1:] {
			t.add("", column, int64(r.number(row[0]))*1000, r.number(text))
		}
	}
	return t
}

func (r seriesReader) emmy() traces {
	const start = 1608923076_000
	var metrics map[string]struct {
		Node struct {
			Timestep int64
			Series   []struct {
				Hostname string
				Data     []*float64
			}
		}
	}
	require.NoError(r, json.NewDecoder(r.open("series/emmy_1403244_data.json.gz")).Decode(&metrics))
	t := traces{}
	for column, name := range slices.Sorted(maps.Keys(metrics)) {
		for _, series := range metrics[name].Node.Series {
			for i, value := range series.Data {
				if value != nil {
					t.add(series.Hostname, column, start+int64(i)*metrics[name].Node.Timestep*1000, *value)
				}
			}
		}
	}
	return t
}

func (r seriesReader) planetLab() traces {
	t, start := traces{}, r.time("2011-03-03 00:00:00")
	for _, row := range r.rows("series/planetlab_cpu.csv.gz", ',') {
		for i, text := range row[1:] {
			t.add(row[0], 0, start+int64(i)*300_000, r.number(text))
		}
	}
	return t
}

// surf starts each job's samples at its submission.
func (r seriesReader) surf() traces {
	const step = 30_000
	t, next := traces{}, map[string]int64{}
	for _, row := range r.rows("jobs/surf_jobs.csv.gz", ',') {
		next[row[0]] = int64(r.number(row[1])) / step * step
	}
	for _, row := range r.rows("series/surf_job_cpu_30s.csv.gz", ',') {
		t.add(row[0], 0, next[row[0]], r.number(row[1]))
		next[row[0]] += step
	}
	return t
}

func (r seriesReader) open(name string) io.Reader {
	file, err := os.Open(filepath.Join(r.dir, name))
	require.NoError(r, err)
	r.Cleanup(func() { _ = file.Close() })
	if !strings.HasSuffix(name, ".gz") {
		return file
	}
	unzipped, err := gzip.NewReader(file)
	require.NoError(r, err)
	return unzipped
}

func (r seriesReader) rows(name string, comma rune) [][]string {
	reader := csv.NewReader(r.open(name))
	reader.Comma, reader.TrimLeadingSpace = comma, true
	rows, err := reader.ReadAll()
	require.NoError(r, err)
	return rows[1:]
}

func (r seriesReader) number(text string) float64 {
	v, err := strconv.ParseFloat(text, 64)
	require.NoError(r, err)
	return v
}

func (r seriesReader) time(text string) int64 {
	t, err := time.Parse(time.DateTime, text)
	require.NoError(r, err)
	return t.UnixMilli()
}
