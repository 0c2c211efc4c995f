#!/usr/bin/env bash
# Debian's Docker in a box, with one image, rig/busybox. It touches no firewall,
# route or bridge, and pulls nothing. See box.sh for the commands.
source "$(dirname "$0")/box.sh"

PACKAGES=(docker.io runc busybox-static)

start() {
  mount -t tmpfs tmpfs /opt # containerd would make /opt/containerd on the host.
  echo '{"deprecated-key-path": "/run/key.json"}' >/run/daemon.json # And dockerd, /etc/docker/key.json.
  dockerd --config-file /run/daemon.json --data-root "$DIR/data" --log-level warn \
    --iptables=false --ip6tables=false --ip-forward=false --ip-masq=false --bridge=none \
    --exec-opt native.cgroupdriver=cgroupfs &
  await 60 docker version

  mkdir -p /run/image/bin
  cp /bin/busybox /run/image/bin/
  chroot /run/image /bin/busybox --install -s /bin
  tar -C /run/image -c . | docker import - rig/busybox
}

# The developer's own settings must not lead to another engine.
export DOCKER_HOST=unix:///run/docker.sock DOCKER_CONFIG=/run/docker-client
unset DOCKER_CONTEXT

rig_main "$@"
