#!/bin/sh
# Stops the services for good, unless this is an upgrade.
set -e

# dpkg names the action, and rpm counts the versions that will be left.
[ "$1" = remove ] || [ "$1" = 0 ] || exit 0

if command -v systemctl >/dev/null; then
  systemctl disable @ENABLED@ || true
fi
if [ -d /run/systemd/system ]; then
  systemctl stop @RUNNING@ || true
fi
