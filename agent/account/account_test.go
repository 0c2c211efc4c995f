package account

import (
	"os/user"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fleetload/fleetload/agent/host/treetest"
	"github.com/fleetload/fleetload/shared/snapshot"
)

func resolve(t *testing.T, u *Users, id string) snapshot.Facts {
	items := []snapshot.Item{{Facts: snapshot.Facts{User: id}}}
	u.Resolve(t.Context(), items)
	return items[0].Facts
}

func TestUsersUnderAnotherRoot(t *testing.T) {
	u := New(treetest.Write(t, t.TempDir(), treetest.Files{
		"etc/passwd": "root:x:0:0::/root:\nbroken\nada:x:7:100::/home/ada:/bin/sh\n",
		"etc/group":  "vision:x:5:bob,ada\nspeech:x:6:adam\nusers:x:100:ada\n",
	}))
	ada := snapshot.Facts{User: "ada", Groups: []string{"users", "vision"}}
	for id, want := range map[string]snapshot.Facts{"7": ada, "ada": ada, "8": {User: "8"}, "": {}} {
		assert.Equal(t, want, resolve(t, u, id))
	}
}

func TestUsersOfThisMachine(t *testing.T) {
	root := nameService{}.find("0")
	require.NotNil(t, root)
	assert.Equal(t, root, nameService{}.find("root"))
	assert.Equal(t, "root", nameService{}.groups(root)[0])
}

// slowDirectory answers each look-up with the next user sent to it.
type slowDirectory struct {
	answers chan *user.User
	calls   atomic.Int32
}

func (d *slowDirectory) find(string) *user.User {
	d.calls.Add(1)
	return <-d.answers
}

func (*slowDirectory) groups(*user.User) []string { return make([]string, 2*snapshot.MaxGroups) }

func TestHungLookUpIsWaitedForOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		directory := &slowDirectory{answers: make(chan *user.User)}
		u := &Users{database: directory}

		start := time.Now()
		assert.Equal(t, "7", resolve(t, u, "7").User)
		assert.Equal(t, "7", resolve(t, u, "7").User)
		assert.Equal(t, patience, time.Since(start))

		directory.answers <- &user.User{Username: "ada"}
		synctest.Wait()
		assert.Equal(t, "ada", resolve(t, u, "7").User)
		assert.Len(t, resolve(t, u, "7").Groups, snapshot.MaxGroups)
		assert.EqualValues(t, 1, directory.calls.Load())

		time.Sleep(2 * lifetime)
		close(directory.answers) // Now every look-up fails.
		assert.Equal(t, "ada", resolve(t, u, "7").User)
		assert.EqualValues(t, 2, directory.calls.Load())
	})
}

func FuzzFiles(f *testing.F) {
	f.Add("ada:x:7:100::/home/ada:\nusers:x:100:ada\n")
	dir := f.TempDir()
	f.Fuzz(func(t *testing.T, text string) {
		database := files(treetest.Write(t, dir, treetest.Files{"passwd": text, "group": text}))
		if u := database.find("7"); u != nil {
			for _, name := range append(database.groups(u), u.Username) {
				require.NotContains(t, name, ":")
			}
		}
	})
}
