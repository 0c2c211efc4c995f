package workload

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fleetload/fleetload/shared/snapshot"
)

func TestPathShapes(t *testing.T) {
	for path, want := range map[string]string{
		"/docker/<id>":                      "docker/<id>",
		"/system.slice/docker-<id>.scope":   "docker/<id>",
		"/teams/vision/<id>":                "docker/<id>",
		"/system.slice:docker:<id>":         "docker/<id>",
		"/docker/<id>/kubepods/pod<uid>/ab": "docker/<id>",

		"/machine.slice/libpod-<id>.scope":                                  "podman/<id>",
		"/machine.slice/libpod-<id>.scope/container":                        "podman/<id>",
		"/libpod_parent/libpod-<id>":                                        "podman/<id>",
		"/system.slice/web.service/libpod-payload-<id>":                     "podman/<id>",
		"/user.slice/user-7.slice/user@7.service/a.slice/libpod-<id>.scope": "podman/<id>",
		"/machine.slice/libpod-conmon-<id>.scope":                           "",
		"/system.slice/crio-conmon-<id>.scope":                              "",

		"/kubepods/pod<uid>/<id>":            "kubernetes/<uid>",
		"/kubepods/besteffort/pod<uid>/<id>": "kubernetes/<uid>",
		"/../../pod<uid>/<id>":               "kubernetes/<uid>",
		"/elsewhere/pod<uid>":                "",

		"/kubepods.slice/kubepods-pod<_uid>.slice/crio-<id>.scope":                                      "kubernetes/<uid>",
		"/kubepods.slice/kubepods-burstable.slice/kubepods-burstable-pod<_uid>.slice/docker-<id>.scope": "kubernetes/<uid>",
		"/kubelet.slice/kubelet-kubepods.slice/kubelet-kubepods-pod<_uid>.slice":                        "kubernetes/<uid>",
		"/system.slice/containerd.service/kubepods-burstable-pod<_uid>.slice:cri-containerd:<id>":       "kubernetes/<uid>",
		"/kubepods.slice/kubepods-burstable.slice":                                                      "",

		"/slurm/uid_7/job_12/step_0/task_0":                         "slurm/12",
		"/slurm_node1/uid_7/job_12/step_batch/<id>":                 "slurm/12",
		"/system.slice/slurmstepd.scope/job_12/step_0/user":         "slurm/12",
		"/hpc.slice/node1_slurmstepd.scope/job_12":                  "slurm/12",
		"/system.slice/slurmstepd.scope/s5K1KKYAYG5D00/step_0":      "slurm/s5K1KKYAYG5D00",
		"/system.slice/slurmstepd.scope/system":                     "",
		"/ci/job_12":                                                "",
		"/hadoop-yarn/container_1700000000000_0001_01_000002":       "yarn/container_1700000000000_0001_01_000002",
		"/yarn/container_e07_1700000000000_0001_01_000002/<id>":     "yarn/container_e07_1700000000000_0001_01_000002",
		"/user.slice/user-7.slice/session-3.scope":                  "user/7",
		"/user.slice/user-7.slice/a.slice/libpod-conmon-<id>.scope": "user/7",
	} {
		var owner identity
		owner.kind, owner.id = snapshot.SplitWorkloadID(expand(want))
		assert.Equal(t, owner, ownerOfPath(expand(path)), path)
	}
}

func FuzzProcessFiles(f *testing.F) {
	f.Add(expand("0::/docker/<id> (deleted)\n3:cpu:/slurm/uid_1/job_2\n"))
	f.Add("Name:\tx\nUid:\t7\t7\n")
	f.Add("ada:x:7:7::/:\n12 13\n")
	f.Fuzz(func(t *testing.T, text string) {
		for _, path := range parseCgroupPaths(text) {
			owner := ownerOfPath(path)
			require.Equal(t, owner.kind == "", owner.id == "")
			require.NotContains(t, owner.id, "/")
		}
		require.Contains(t, text, parseRealUID([]byte(text)))
		require.LessOrEqual(t, len(parsePIDs([]byte(text))), len(strings.Fields(text)))
	})
}
