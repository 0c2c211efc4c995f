#!/bin/sh
# Makes the services' users, and moves those that are running to the new version.
set -e

# Without systemd, as in a container, there are no services.
if command -v systemd-sysusers >/dev/null; then
  systemd-sysusers @PACKAGE@.conf
fi
if [ -d /run/systemd/system ]; then
  systemctl daemon-reload
  # systemctl reports a failure, which must not leave the package half installed.
  systemctl try-restart @RUNNING@ || true
fi
