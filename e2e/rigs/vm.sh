#!/usr/bin/env bash
# vm.sh DIR makes the disk, kernel and ssh key of a Debian 12 guest in DIR, unless
# this same script has made them already. It needs root, and Debian 12 in apt's sources.
source "$(dirname "$0")/box.sh"

dir=$1 root=$1/root
install_packages qemu-system-x86 openssh-client mmdebstrap e2fsprogs
cmp -s "$0" "$dir/made-by" && exit

mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Codename: bookworm' 'Component: main' | sed -n 1p)
[ -n "$mirror" ] || die "apt has no source for Debian 12: add one, and run apt-get update"
rm -rf --one-file-system "$dir"
mkdir -p "$dir"
mmdebstrap --mode=root --variant=apt --dpkgopt='path-exclude=/usr/share/locale/*' \
  --include=linux-image-cloud-amd64,systemd-sysv,udev,dbus,libpam-systemd,openssh-server,procps,rpm,podman,crun \
  bookworm "$root" "$mirror"

ssh-keygen -q -t ed25519 -N '' -C guest -f "$dir/key"
install -D -m 600 "$dir/key.pub" "$root/root/.ssh/authorized_keys"
echo node1 >"$root/etc/hostname"
# The guest's name is its network address, so what connects to that name is not on loopback.
printf '127.0.0.1 localhost\n10.0.2.15 node1\n' >"$root/etc/hosts"
: >"$root/etc/resolv.conf"
printf '[Match]\nName=e*\n[Network]\nAddress=10.0.2.15/24\nLinkLocalAddressing=no\n' >"$root/etc/systemd/network/guest.network"
chroot "$root" systemctl enable systemd-networkd.service
chroot "$root" systemctl mask apt-daily.timer apt-daily-upgrade.timer e2scrub_reap.service systemd-networkd-wait-online.service \
  podman.socket podman.service podman-restart.service podman-auto-update.service podman-auto-update.timer

cp "$root"/boot/vmlinuz-* "$dir/kernel"
cp "$root"/boot/initrd.img-* "$dir/initrd"
mkfs.ext4 -qF -d "$root" "$dir/disk" 6G
rm -rf --one-file-system "$root"
cp "$0" "$dir/made-by"
