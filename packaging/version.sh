#!/bin/sh
# Prints the version of this checkout, in a form that deb and rpm both sort rightly:
# 1.2.0 at the tag v1.2.0, 1.2.0~rc1 at v1.2.0-rc1, and 1.2.0+5.g1a2b3c4 five commits later.
cd "$(dirname "$0")/.." || exit
if [ ! -e .git ]; then
  echo 0.0.0
elif described=$(git describe --tags --match 'v[0-9]*' 2>/dev/null); then
  echo "$described" | sed -E 's/^v//; s/-([0-9]+)-g/+\1.g/; s/-/~/g'
else
  echo "0.0.0+$(git rev-list --count HEAD).g$(git rev-parse --short HEAD)"
fi
