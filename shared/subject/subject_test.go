package subject_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fleetload/fleetload/shared/subject"
)

func TestANameIsOneSubjectToken(t *testing.T) {
	name, err := subject.NodeName(" GPU-01.Lab.example. ")
	require.NoError(t, err)
	assert.Equal(t, "gpu-01.lab.example", name)

	s := subject.Snapshot.For(name)
	assert.Equal(t, "fleetload.v1.snapshot.gpu-01~lab~example", s)
	back, err := subject.Snapshot.Node(s)
	require.NoError(t, err)
	assert.Equal(t, name, back)
}

func TestNamesThatCouldActAsSyntaxAreRefused(t *testing.T) {
	for _, name := range []string{"", ".", "*", "a>", "a b", "a~b", "a\r\nPUB", "-flag", "a\x00", "é", strings.Repeat("n", 254)} {
		_, err := subject.NodeName(name)
		require.ErrorContains(t, err, "is not a node name", "%q", name)
	}
}

func TestAQueuesLevelsAreTokensAndTheRestIsText(t *testing.T) {
	assert.Equal(t, "fleetload.v1.view.queue.root.Vision.a%20b.%2A.%3E%0D%0A", subject.QueueView("root.Vision.a b.*.>\r\n"))
}

func TestANodeHasOneSubject(t *testing.T) {
	for _, other := range []string{"N17", "n17~", "n17~~"} {
		_, err := subject.Snapshot.Node("fleetload.v1.snapshot." + other)
		require.ErrorContains(t, err, "is fleetload.v1.snapshot.n17")
	}
	node, err := subject.NodeName("n17..")
	require.NoError(t, err)
	assert.Equal(t, "n17", node)
}
