#!/bin/sh
# Data and users always stay. A purge deletes the tokens along with the settings.
set -e

if [ "$1" = purge ]; then
  rm -f @TOKENS@
fi
if [ -d /run/systemd/system ]; then
  systemctl daemon-reload
fi
