package ledger

import (
	"fmt"
	"slices"

	"github.com/fleetload/fleetload/shared/record"
	"github.com/fleetload/fleetload/shared/snapshot"
)

// Rule gives a queue to the workloads that meet all of its conditions.
type Rule struct {
	User   string            `yaml:"user"`
	Group  string            `yaml:"group"`
	Labels map[string]string `yaml:"labels"`
	Queue  string            `yaml:"queue"`
}

// Rules give queues to workloads that no record claims. The first that fits decides.
type Rules []Rule

// Normalize checks the rules.
func (rules Rules) Normalize() (err error) {
	for i := range rules {
		if rules[i].Queue == "" {
			return fmt.Errorf("rule %d has no queue", i+1)
		}
		if rules[i].Queue, err = record.QueuePath(rules[i].Queue); err != nil {
			return fmt.Errorf("rule %d: %w", i+1, err)
		}
	}
	return nil
}

func (rules Rules) queue(w *snapshot.Facts) string {
	for _, r := range rules {
		fits := within(r.User, w.User) && (r.Group == "" || slices.Contains(w.Groups, r.Group))
		for key, value := range r.Labels {
			fits = fits && w.Labels[key] == value
		}
		if fits {
			return r.Queue
		}
	}
	return ""
}
