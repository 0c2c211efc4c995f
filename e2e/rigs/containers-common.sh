# What the rigs of container engines share.

# busybox_image prints an image's files as a tar archive.
busybox_image() {
  mkdir -p /run/image/bin
  cp /bin/busybox /run/image/bin/
  chroot /run/image /bin/busybox --install -s /bin
  tar -C /run/image -c .
}
