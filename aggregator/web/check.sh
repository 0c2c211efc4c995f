#!/usr/bin/env bash
# Type-checks and lints the page. It needs Node.js, which building and running do not.
set -euo pipefail
cd "$(dirname "$0")"
[ node_modules/.package-lock.json -nt package-lock.json ] || npm ci --no-audit --no-fund --ignore-scripts
npx --no tsc
npx --no -- biome ci --error-on-warnings
