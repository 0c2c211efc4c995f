package slurm

import (
	"context"
	"errors"
	"fmt"
	"os"
	osuser "os/user"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

// What seldom changes is read again after this long.
const staleAfter = 5 * time.Minute

// site is how the cluster is set up.
type site struct {
	read       time.Time
	cluster    string
	accounting bool // It has slurmdbd.
	sluids     bool // Its jobs' cgroups may be named by SLUID.
}

var release = regexp.MustCompile(`\d\d\.\d\d`)

func (s *scheduler) refreshSite(ctx context.Context) error {
	if time.Since(s.site.read) < staleAfter {
		return nil
	}
	config, err := s.readConfig(ctx, "scontrol")
	if err != nil {
		return err
	}
	version, err := s.lines(ctx, "squeue", "--version")
	if err != nil {
		return err
	}
	found := site{
		read: time.Now(), cluster: config["ClusterName"],
		accounting: strings.Contains(config["AccountingStorageType"], "slurmdbd"),
		sluids:     release.FindString(strings.Join(version, " ")) >= "26.05",
	}
	if err := s.checkAccess(ctx, config, found.accounting); err != nil {
		return err
	}
	s.site = found
	return nil
}

// readConfig returns the settings of the controller (scontrol) or the database (sacctmgr).
func (s *scheduler) readConfig(ctx context.Context, command string) (map[string]string, error) {
	lines, err := s.lines(ctx, command, "show", "config")
	if err != nil {
		return nil, err
	}
	config := map[string]string{}
	for _, line := range lines {
		if key, value, ok := strings.Cut(line, "="); ok {
			config[strings.TrimSpace(key)] = strings.TrimSpace(value) // The database's follow the client's.
		}
	}
	if config["SlurmUser"] == "" && config["SlurmUserId"] == "" {
		return nil, fmt.Errorf("`%s show config` printed no settings: check that it works for this user", command)
	}
	return config, nil
}

var errPrivate = errors.New("PrivateData hides other users' jobs from this user: " +
	"run the source as SlurmUser, or give its user the right with `sacctmgr modify user NAME set AdminLevel=Operator`")

// checkAccess refuses to work where Slurm would silently leave things out, which would look like an empty cluster.
func (s *scheduler) checkAccess(ctx context.Context, config map[string]string, accounting bool) error {
	if uid := os.Getuid(); uid == 0 || strings.HasSuffix(config["SlurmUser"], "("+strconv.Itoa(uid)+")") {
		return nil
	}
	private := config["PrivateData"]
	if accounting {
		database, err := s.readConfig(ctx, "sacctmgr")
		if err != nil {
			return err
		}
		private += "," + database["PrivateData"]
	}
	if !slices.ContainsFunc([]string{"jobs", "accounts", "users"}, func(kind string) bool { return strings.Contains(private, kind) }) {
		return nil
	} else if !accounting {
		return errPrivate
	}
	me, err := osuser.Current()
	if err != nil {
		return err
	}
	levels, err := s.lines(ctx, "sacctmgr", "--noheader", "--parsable2", "show", "user", me.Username, "format=AdminLevel")
	if err == nil && !slices.Contains(levels, "Operator") && !slices.Contains(levels, "Administrator") {
		return errPrivate
	}
	return err
}
