package api

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/fleetload/fleetload/aggregator/accounts"
	"github.com/fleetload/fleetload/aggregator/estimate"
)

// excludedRun is the kind of decision that keeps a run out of estimates. Its subject is an estimate.Exclusion in JSON.
const excludedRun = "excluded_run"

// ExcludeInput names a run that is no guide to the next or, with Undo, is one again.
type ExcludeInput struct {
	Run      string `json:"run"` // Its job, or JOB@START if the job has several runs.
	Pipeline string `json:"pipeline,omitempty"`
	Cluster  string `json:"cluster,omitempty"`
	Undo     bool   `json:"undo,omitempty"`
}

func (s *Service) exclusions() (all []estimate.Exclusion, err error) {
	for subject := range s.Accounts.Decisions(excludedRun) {
		var e estimate.Exclusion
		if err := json.Unmarshal([]byte(subject), &e); err != nil {
			return nil, fmt.Errorf("read the exclusion %q: %w", subject, err)
		}
		all = append(all, e)
	}
	return all, nil
}

func (s *Service) excludeRun(ctx context.Context, in ExcludeInput) (PipelineRun, error) {
	cluster, run, err := s.namedRun(ctx, in)
	if err != nil {
		return PipelineRun{}, err
	}
	// Its middle stays within the run if a later record corrects its times a little.
	exclusions := []estimate.Exclusion{{Cluster: cluster, Job: run.Job, At: run.Started.Add(run.Duration / 2).UTC()}}
	if in.Undo {
		if exclusions, err = s.exclusions(); err != nil {
			return PipelineRun{}, err
		}
		exclusions = slices.DeleteFunc(exclusions, func(e estimate.Exclusion) bool { return !e.Covers(cluster, run) })
	}
	var change accounts.Change
	for _, e := range exclusions {
		subject, err := json.Marshal(e)
		if err != nil {
			return PipelineRun{}, err
		}
		change.Decide = append(change.Decide, accounts.Decision{Kind: excludedRun, Subject: string(subject)})
	}
	if in.Undo {
		change = accounts.Change{Revoke: change.Decide}
	}
	_, err = s.apply(ctx, change)
	run.Excluded = !in.Undo
	return runRow(run), err
}

func (s *Service) namedRun(ctx context.Context, in ExcludeInput) (cluster string, run *estimate.Run, err error) {
	job, start := in.Run, ""
	if at := strings.LastIndexByte(job, '@'); at >= 0 {
		if _, err := time.Parse(time.RFC3339, job[at+1:]); err == nil {
			job, start = job[:at], job[at+1:]
		}
	}
	p, err := s.pipelineOfJob(ctx, Whose{Cluster: in.Cluster, Pipeline: in.Pipeline}, job)
	if err != nil {
		return "", nil, err
	}
	if i := slices.IndexFunc(p.Runs, func(r *estimate.Run) bool { return r.StartedAt(start) || start == "" && len(p.Runs) == 1 }); i >= 0 {
		return p.Cluster, p.Runs[i], nil
	}
	return "", nil, invalid("%q does not name one run: write it as the list of runs does, such as %s", in.Run, p.Runs[len(p.Runs)-1].ID)
}
