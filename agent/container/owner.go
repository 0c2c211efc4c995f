package container

import (
	"os/user"
	"path"
	"regexp"
	"strconv"
	"strings"

	"github.com/fleetload/fleetload/agent/account"
)

const (
	ownerLabel = "fleetload.user"
	// Compose and Dev Containers record the folder that they were run in.
	composeLabel      = "com.docker.compose.project.working_dir"
	devContainerLabel = "devcontainer.local_folder"

	// maxHomeDepth allows for homes such as /gpfs/fs1/home/physics/a/ada.
	maxHomeDepth = 8
)

var userName = regexp.MustCompile(`^[\pL\pN_][\pL\pN_.@+\\-]{0,63}$`)

// ownerOf returns the name of whoever started a container, or "". An engine that
// runs as root keeps no record of that, so it goes by what the person left in
// the container's settings, the most deliberate first.
func ownerOf(c, image *inspection, users *account.Users) string {
	if name := c.Config.Labels[ownerLabel]; userName.MatchString(name) && name != "root" && name != "0" {
		return name
	}
	// A name, or an image's own uid, means a user of the image and not of this machine.
	uid, _, _ := strings.Cut(c.Config.User, ":")
	if _, err := strconv.Atoi(uid); err == nil && c.Config.User != image.Config.User {
		if u := users.Find(uid); isPerson(u) {
			return u.Username
		}
	}

	// Anybody may read a colleague's data, so only a folder that is written to counts.
	folders := []string{c.Config.Labels[composeLabel], c.Config.Labels[devContainerLabel]}
	for _, m := range c.Mounts {
		if m.Type == "bind" && m.RW {
			folders = append(folders, m.Source)
		}
	}
	var owner string
	for _, folder := range folders {
		if name := homeOwner(folder, users); owner == "" {
			owner = name
		} else if name != "" && name != owner {
			return ""
		}
	}
	return owner
}

// homeOwner returns the person in whose home a folder is, or "". It goes by the
// path alone, because homes are often private or on a file server.
func homeOwner(folder string, users *account.Users) string {
	names := strings.Split(path.Clean(folder), "/")
	for depth := 2; depth < min(len(names), maxHomeDepth); depth++ {
		u := users.Find(names[depth])
		if isPerson(u) && path.Clean(u.HomeDir) == strings.Join(names[:depth+1], "/") {
			return u.Username
		}
	}
	return ""
}

func isPerson(u *user.User) bool { return u != nil && account.IsPersonal(u.Uid) }
