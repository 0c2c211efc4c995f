#!/usr/bin/env bash
# Debian's Podman in a box, as root and with its socket, and one image, rig/busybox.
# Its CDI device nvidia.com/gpu=1 is a /dev/nvidia5 with nothing behind it.
source "$(dirname "$0")/box.sh"
source "$(dirname "$0")/containers-common.sh"

PACKAGES=(podman runc busybox-static)

start() {
  mount -t tmpfs tmpfs /var/lib # Podman keeps a cache here wherever its store is.
  mkdir /run/dev /run/cdi /run/podman
  cp -a /dev/{null,zero,full,random,urandom,tty,fd,stdin,stdout,stderr} /run/dev
  mknod /run/dev/nvidia5 c 195 5
  mkdir /run/dev/shm
  mount --bind /run/dev /dev
  cat >/run/cdi/nvidia.json <<'END'
{"cdiVersion": "0.5.0", "kind": "nvidia.com/gpu", "devices": [{"name": "1", "containerEdits": {"deviceNodes": [{"path": "/dev/nvidia5"}]}}]}
END
  printf '[containers]\ndefault_ulimits = ["nofile=1024:1024", "nproc=1024:1024"]\n' >"$CONTAINERS_CONF"
  printf '[engine]\ncgroup_manager = "cgroupfs"\nevents_logger = "none"\nruntime = "runc"\n' >>"$CONTAINERS_CONF"
  printf '[network]\nnetwork_config_dir = "/run/networks"\n' >>"$CONTAINERS_CONF"
  busybox_image | podman import - rig/busybox
  podman system service --time 0 unix:///run/podman/podman.sock &
  await 60 podman --remote version
}

# The developer's own settings must not lead to another engine.
export CONTAINERS_CONF=/run/containers.conf STORAGE_DRIVER=vfs
unset CONTAINER_HOST CONTAINER_CONNECTION

rig_main "$@"
