#!/usr/bin/env bash
# Debian's Docker in a box, with one image, rig/busybox, and one user, ada. It touches
# no firewall, route or bridge, and pulls nothing. See box.sh for the commands.
source "$(dirname "$0")/box.sh"
source "$(dirname "$0")/containers-common.sh"

PACKAGES=(docker.io runc busybox-static)

start() {
  mount -t tmpfs tmpfs /opt # containerd would make /opt/containerd on the host.
  echo '{"deprecated-key-path": "/run/key.json"}' >/run/daemon.json # And dockerd, /etc/docker/key.json.
  install -D /bin/true /run/bin/nvidia-container-runtime-hook # Docker accepts --gpus if it finds this.
  PATH=/run/bin:$PATH dockerd --config-file /run/daemon.json --data-root "$DIR/data" --log-level warn \
    --iptables=false --ip6tables=false --ip-forward=false --ip-masq=false --bridge=none \
    --exec-opt native.cgroupdriver=cgroupfs &
  await 60 docker version
  busybox_image | docker import - rig/busybox

  mkdir -p /run/home/ada
  { cat /etc/passwd; echo 'ada:x:42001:42001::/run/home/ada:/bin/sh'; } >/run/passwd
  { cat /etc/group; echo 'vision:x:42001:'; } >/run/group
  mount --bind /run/passwd /etc/passwd
  mount --bind /run/group /etc/group
}

# The developer's own settings must not lead to another engine.
export DOCKER_HOST=unix:///run/docker.sock DOCKER_CONFIG=/run/docker-client
unset DOCKER_CONTEXT

rig_main "$@"
