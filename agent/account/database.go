package account

import (
	"iter"
	"os"
	"os/user"
	"path/filepath"
	"slices"
	"strings"
)

func isUID(nameOrUID string) bool { return strings.Trim(nameOrUID, "0123456789") == "" }

// nameService is this machine's own database, with whatever its nsswitch.conf adds.
type nameService struct{}

func (nameService) find(nameOrUID string) *user.User {
	lookUp := user.Lookup
	if isUID(nameOrUID) {
		lookUp = user.LookupId
	}
	u, _ := lookUp(nameOrUID)
	return u
}

func (nameService) groups(u *user.User) (names []string) {
	gids, _ := u.GroupIds() // The primary group is known without them.
	others := slices.DeleteFunc(gids, func(gid string) bool { return gid == u.Gid })
	for _, gid := range append([]string{u.Gid}, others...) {
		if g, err := user.LookupGroupId(gid); err == nil {
			names = append(names, g.Name)
		}
	}
	return names
}

// files is the folder that holds another machine's passwd and group.
type files string

func (f files) find(nameOrUID string) *user.User {
	for row := range f.rows("passwd", 7) {
		u := &user.User{Username: row[0], Uid: row[2], Gid: row[3], HomeDir: row[5]}
		if isUID(nameOrUID) && u.Uid == nameOrUID || !isUID(nameOrUID) && u.Username == nameOrUID {
			return u
		}
	}
	return nil
}

func (f files) groups(u *user.User) (names []string) {
	for row := range f.rows("group", 4) {
		if row[2] == u.Gid {
			names = slices.Insert(names, 0, row[0])
		} else if slices.Contains(strings.Split(row[3], ","), u.Username) {
			names = append(names, row[0])
		}
	}
	return names
}

// rows yields the lines of a file that have the given number of fields.
func (f files) rows(name string, fields int) iter.Seq[[]string] {
	text, _ := os.ReadFile(filepath.Join(string(f), name)) // Without it, users keep their uids.
	return func(yield func([]string) bool) {
		for line := range strings.Lines(string(text)) {
			if row := strings.Split(strings.TrimSpace(line), ":"); len(row) == fields && !yield(row) {
				return
			}
		}
	}
}
