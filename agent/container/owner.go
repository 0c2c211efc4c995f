package container

import (
	"cmp"
	"path"
	"regexp"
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
	label := c.Config.Labels[ownerLabel]
	if !userName.MatchString(label) || label == "root" || strings.Trim(label, "0") == "" {
		label = ""
	}
	// A committed image passes the label on to whoever runs it, so there it counts last.
	if label != "" && label != image.Config.Labels[ownerLabel] {
		return label
	}
	return cmp.Or(runsAs(c, image, users), worksAtHomeOf(c, users), label)
}

// runsAs ignores a name, or the image's own uid: those are users of the image, not of this machine.
func runsAs(c, image *inspection, users *account.Users) string {
	uid, _, _ := strings.Cut(c.Config.User, ":")
	if c.Config.User == image.Config.User || !account.IsPersonal(uid) {
		return ""
	}
	if u := users.Find(uid); u != nil {
		return u.Username
	}
	return ""
}

// worksAtHomeOf counts only the mounts that are written to, since anybody may read a colleague's data.
func worksAtHomeOf(c *inspection, users *account.Users) (owner string) {
	folders := []string{c.Config.Labels[composeLabel], c.Config.Labels[devContainerLabel]}
	for _, m := range c.Mounts {
		if m.Type == "bind" && m.RW {
			folders = append(folders, m.Source)
		}
	}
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
		if u != nil && account.IsPersonal(u.Uid) && path.Clean(u.HomeDir) == strings.Join(names[:depth+1], "/") {
			return u.Username
		}
	}
	return ""
}
