package subject_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/fleetload/fleetload/shared/subject"
)

func FuzzNodeName(f *testing.F) {
	f.Add("GPU-01.example.org.")
	f.Add("a~b.*")
	f.Fuzz(func(t *testing.T, text string) {
		name, err := subject.NodeName(text)
		if err != nil {
			return
		}
		sent := subject.Snapshot.For(name)
		require.False(t, strings.ContainsAny(strings.TrimPrefix(sent, string(subject.Snapshot)), ".*> \t\r\n"), sent)
		read, err := subject.Snapshot.Node(sent)
		require.NoError(t, err)
		require.Equal(t, name, read)
	})
}
