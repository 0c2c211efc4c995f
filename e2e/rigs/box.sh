# Sourced by every rig, as `RIG.sh COMMAND DIR [ARG...]`:
#
#   up DIR            start, print "ready", and stop when standard input closes
#   exec DIR CMD...   run CMD in the box
#   watch DIR CMD...  the same, but on the caller's network
#
# The box has its own pid, mount, network, UTS, IPC and cgroup namespaces, so to a
# program inside it looks like a node. Its cgroup root is a new child of the
# caller's cgroup in each hierarchy, so nothing inside can reach another cgroup.
#
# A rig sets PACKAGES, defines start, which runs in the box, and calls rig_main "$@".
set -euo pipefail
RIG=$(realpath "$0")

die() {
  echo "${RIG##*/}: $*" >&2
  exit 1
}

# await SECONDS COMMAND... repeats a command until it succeeds.
await() {
  local deadline=$((SECONDS + $1))
  shift
  until "$@" >/dev/null 2>&1; do
    ((SECONDS < deadline)) || die "timed out waiting for: $*"
    sleep 0.1
  done
}

install_packages() {
  local package missing=() apt=(env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=300)
  for package; do
    [ "$(dpkg-query -Wf '${db:Status-Status}' "$package" 2>/dev/null)" = installed ] || missing+=("$package")
  done
  ((${#missing[@]} > 0)) || return 0
  "${apt[@]}" update || true # One broken source need not stop the install.
  "${apt[@]}" install -y --no-install-recommends "${missing[@]}"
}

# plan_cgroups prints "MOUNTPOINT TYPE OPTIONS CGROUP" for each hierarchy.
plan_cgroups() {
  local name id controllers path type options point
  name=rig-$(sha256sum <<<"$DIR" | cut -c1-8)
  while IFS=: read -r id controllers path; do
    if [ "$id" = 0 ]; then type=cgroup2 controllers=rw; else type=cgroup; fi
    options=${controllers/#name=/none,name=}
    point=$(findmnt -rnf -t $type -O "${controllers%%,*}" -o TARGET) || continue
    echo "$point $type $options $point${path%/}/$name"
  done </proc/self/cgroup
}

make_cgroups() {
  local options cgroup file
  while read -r _ _ options cgroup; do
    mkdir "$cgroup"
    if [ "$options" = cpuset ]; then # It admits no process until these are set.
      for file in cpuset.cpus cpuset.mems; do cat "${cgroup%/*}/$file" >"$cgroup/$file"; done
    fi
  done <"$DIR/cgroups"
}

join_cgroups() {
  local cgroup
  while read -r _ _ _ cgroup; do echo $BASHPID >"$cgroup/cgroup.procs"; done <"$DIR/cgroups"
}

remove_cgroups() {
  local cgroup
  # A frozen process, such as a suspended job's, cannot die.
  awk '$3 == "freezer" {print $4}' "$DIR/cgroups" | while read -r cgroup; do
    find "$cgroup" -name freezer.state -exec sh -c 'echo THAWED >"$0"' {} \; || true
  done
  while read -r _ _ _ cgroup; do
    [ ! -d "$cgroup" ] || await 60 find "$cgroup" -depth -type d -delete # Busy until its last process is gone.
  done <"$DIR/cgroups"
}

# box_init is the box's first process. Everything inside ends with it.
box_init() {
  local point type options
  umount -R /sys/fs/cgroup
  mount -t tmpfs -o mode=755 tmpfs /sys/fs/cgroup
  while read -r point type options _; do
    mkdir -p "$point"
    mount -t "$type" -o "$options" cgroup "$point"
  done <"$DIR/cgroups"
  mount -t tmpfs -o mode=755 tmpfs /run
  ip link set lo up
  hostname node1
  echo '127.0.0.1 localhost node1' >/run/hosts
  mount --bind /run/hosts /etc/hosts

  start
  touch "$DIR/ready"
  sleep infinity # Meanwhile bash reaps orphans.
}

box_up() {
  [ "$(id -u)" = 0 ] || die "needs root"
  [ "$(stat -fc %T /sys/fs/cgroup)" = tmpfs ] || die "needs cgroup v1 or hybrid"
  install_packages iproute2 procps "${PACKAGES[@]}" >&2
  mkdir -p "$DIR"
  [ ! -e "$DIR/cgroups" ] || die "$DIR is in use"
  plan_cgroups >"$DIR/cgroups"
  trap box_down EXIT
  make_cgroups
  (
    join_cgroups
    # The parent-death signal ends the box even if this script is killed outright.
    exec setsid setpriv --pdeathsig KILL \
      unshare --cgroup --mount --net --uts --ipc --pid --kill-child --mount-proc bash "$RIG" init "$DIR"
  ) </dev/null >&2 &
  local box=$!
  until [ -e "$DIR/ready" ]; do
    kill -0 $box 2>/dev/null || die "the box did not start"
    sleep 0.1
  done
  pgrep -P $box >"$DIR/init.pid"
  echo ready
  while read -r; do :; done
}

box_down() {
  trap '' INT TERM PIPE
  {
    jobs -pr | xargs -r kill -KILL
    wait
  } 2>/dev/null
  remove_cgroups
  rm -f "$DIR"/{cgroups,ready,init.pid}
}

# box_enter [NSENTER_OPTION...] -- COMMAND...
box_enter() {
  [ -e "$DIR/init.pid" ] || die "nothing is running in $DIR"
  join_cgroups
  exec nsenter --target "$(<"$DIR/init.pid")" --cgroup --mount --uts --ipc --pid --wdns="$PWD" "$@"
}

rig_main() {
  local usage="usage: up DIR | exec DIR CMD... | watch DIR CMD..."
  (($# >= 2)) || die "$usage"
  DIR=$(realpath -m "$2")
  case $1 in
    up) box_up ;;
    init) box_init ;;
    exec) box_enter --net -- "${@:3}" ;;
    watch) box_enter -- "${@:3}" ;;
    *) die "$usage" ;;
  esac
}
