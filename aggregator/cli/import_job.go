package cli

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"hash"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"runtime/debug"
	"strings"
	"sync/atomic"
	"time"

	"github.com/schollz/progressbar/v3"
	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"
	"golang.org/x/term"

	"github.com/fleetload/fleetload/aggregator/api"
	"github.com/fleetload/fleetload/aggregator/importer"
	"github.com/fleetload/fleetload/aggregator/source/slurm"
	"github.com/fleetload/fleetload/aggregator/tabular"
	"github.com/fleetload/fleetload/aggregator/wire"
	"github.com/fleetload/fleetload/shared/record"
	"github.com/fleetload/fleetload/shared/resource"
)

// importJob reads a whole file into a temporary one, so that a refused file stores nothing, and then sends that.
type importJob struct {
	sacct, dryRun     bool
	timezone, cluster string

	result    imported
	anyGPU    bool
	unbounded int // Allocations that hold, with no word of until when.
	spool     *os.File
	parts     []int64 // The size of each in the spool.
	encoded   []byte  // The last.
	hash      hash.Hash
}

// A part must fit in one NATS message, for an aggregator that passes it on to a standby.
const partBytes = 768 << 10

func (j *importJob) run(cmd *cobra.Command, name string) (_ imported, err error) {
	debug.SetGCPercent(400) // Little is live at a time, so by default a fifth of the work is collection.
	var client *api.Client
	if !j.dryRun {
		if client, err = connect(cmd); err != nil {
			return j.result, err
		}
	}
	if j.spool, err = os.CreateTemp("", "fleetload-import-"); err != nil {
		return j.result, err
	}
	defer j.spool.Close()
	if err := os.Remove(j.spool.Name()); err != nil { // It lasts as long as it is open.
		return j.result, err
	}
	if err := j.read(cmd.Context(), name); err != nil {
		return j.result, fmt.Errorf("%s: %w; nothing was stored", j.result.Name, err)
	}
	// Never 0, and short enough to type.
	j.result.ID = api.ImportID(binary.BigEndian.Uint64(j.hash.Sum(nil))>>16 | 1)
	if !j.dryRun {
		err = j.send(cmd.Context(), client)
	}
	return j.result, err
}

func progress(total int64, what string) *progressbar.ProgressBar {
	return progressbar.NewOptions64(total, progressbar.OptionSetDescription(what), progressbar.OptionSetWriter(os.Stderr),
		progressbar.OptionSetVisibility(term.IsTerminal(int(os.Stderr.Fd()))), progressbar.OptionThrottle(100*time.Millisecond), progressbar.OptionClearOnFinish())
}

func (j *importJob) read(ctx context.Context, name string) error {
	j.result.Name, j.hash = "standard input", sha256.New()
	file, size := os.Stdin, int64(-1)
	zone, err := zoneOf(j.timezone)
	if name != "-" && err == nil {
		j.result.Name = filepath.Base(name)
		file, err = os.Open(name)
	}
	if err != nil {
		return err
	}
	defer file.Close()
	if info, err := file.Stat(); err == nil && info.Size() > 0 {
		size = info.Size()
	}
	bar := progress(size, "Checking")
	defer func() { _ = bar.Finish() }() // It only draws.

	var from io.Reader = new(progressbar.NewReader(file, bar))
	read := importer.Read
	if j.sacct {
		if from, err = tabular.Text(from); err != nil {
			return err
		}
		read, j.cluster = slurm.ReadSacct, slurm.ClusterName(j.cluster)
	}
	if err := read(from, zone, func(b record.Batch) error { return cmp.Or(ctx.Err(), j.add(&b)) }); err != nil {
		if !j.sacct && j.result.Records == 0 && strings.Contains(err.Error(), "header") {
			return fmt.Errorf("%w (for the output of sacct, add --sacct)", err)
		}
		return err
	}
	if j.result.Records == 0 {
		return errors.New("it has no records")
	}
	if j.sacct && !j.anyGPU {
		j.result.Notes = append(j.result.Notes, "No job has a GPU. If some had, export AllocTRES, and add gres/gpu to AccountingStorageTRES in slurm.conf.")
	}
	if time.Until(j.result.To) > importer.ClockSkew {
		j.result.Notes = append(j.result.Notes, "Some of its times have yet to come. If the zone was wrong, undo the import and give --timezone.")
	}
	if j.unbounded > 0 {
		j.result.Notes = append(j.result.Notes, fmt.Sprintf(
			"%d of the allocations are still running, and their hours are provisional until a later record, or one with updated (in sacct, Elapsed), confirms them.", j.unbounded))
	}
	return nil
}

func (j *importJob) add(b *record.Batch) error {
	j.result.Records += b.Len()
	for i := range b.Allocations {
		a := &b.Allocations[i]
		for _, t := range [...]time.Time{a.Submitted, a.Started, a.Ended} {
			if !t.IsZero() && (j.result.From.IsZero() || t.Before(j.result.From)) {
				j.result.From = t
			}
			if t.After(j.result.To) {
				j.result.To = t
			}
		}
		a.Cluster, j.anyGPU = cmp.Or(a.Cluster, j.cluster), j.anyGPU || a.Resources[resource.GPU] > 0
		if a.State.Holds() && !a.Updated.After(a.Started) {
			j.unbounded++
		}
	}
	for i := range b.Queues {
		b.Queues[i].Cluster = cmp.Or(b.Queues[i].Cluster, j.cluster)
	}
	for i := range b.Nodes {
		b.Nodes[i].Cluster = cmp.Or(b.Nodes[i].Cluster, j.cluster)
	}
	return j.write(*b)
}

// write adds records to the spool, in halves if they are too many for one part.
func (j *importJob) write(b record.Batch) error {
	j.encoded = wire.Append(j.encoded[:0], &b, wire.Batch)
	if len(j.encoded) > partBytes && b.Len() > 1 {
		first, second := b.Split()
		return cmp.Or(j.write(first), j.write(second))
	}
	j.parts = append(j.parts, int64(len(j.encoded)))
	_, err := io.MultiWriter(j.spool, j.hash).Write(j.encoded)
	return err
}

func (j *importJob) send(ctx context.Context, client *api.Client) error {
	bar := progress(int64(len(j.parts)), "Storing")
	defer func() { _ = bar.Finish() }() // It only draws.
	var added atomic.Int64
	var offset int64
	group, sending := errgroup.WithContext(ctx)
	group.SetLimit(3) // One is decoded while another is written.
	for number := 0; number < len(j.parts) && sending.Err() == nil; number++ {
		in := api.ImportInput{ID: j.result.ID, Name: j.result.Name, Part: number, Parts: len(j.parts), Records: make([]byte, j.parts[number])}
		at := offset
		offset += j.parts[number]
		group.Go(func() error {
			if _, err := j.spool.ReadAt(in.Records, at); err != nil {
				return err
			}
			result, err := api.ImportPart.Call(ctx, client, in)
			added.Add(int64(result.New))
			return cmp.Or(err, bar.Add(1))
		})
	}
	err := cmp.Or(group.Wait(), ctx.Err())
	j.result.New = new(int(added.Load()))
	if failure, refused := errors.AsType[*api.Error](err); refused && failure.Status == http.StatusBadRequest {
		if _, undoErr := api.UndoImport.Call(ctx, client, api.UndoInput{ID: j.result.ID}); undoErr == nil {
			return fmt.Errorf("%s: %w; nothing was stored", j.result.Name, err)
		}
	}
	if err != nil && added.Load() > 0 {
		return fmt.Errorf("%w; part of %s is stored: import it again to finish, or run `fleetload import undo %s`", err, j.result.Name, j.result.ID)
	}
	return err
}
