#!/usr/bin/env bash
# Starts an aggregator on loopback with an agent (run) or a simulated fleet (demo), until Ctrl-C.
set -euo pipefail
cd "$(dirname "$0")/.."
mode=$1 dir=.run/$1
fleetload() { bin/fleetload "$@" --data-dir "$dir/data"; }

pids=()
stop() {
  trap '' INT TERM
  for ((i = ${#pids[@]} - 1; i >= 0; i--)); do
    kill "${pids[i]}" 2>/dev/null || true
    wait "${pids[i]}" || true
  done
}
trap stop EXIT
trap 'exit 0' INT TERM

# await COMMAND... repeats a command until it succeeds, or something started here has died.
await() {
  until "$@" >/dev/null 2>&1; do
    for pid in "${pids[@]}"; do kill -0 "$pid" 2>/dev/null || exit 1; done
    sleep 0.2
  done
}
# A node's CPU load is known from its second snapshot, and the simulator polls once its past is sent.
measured() {
  if [ "$mode" = run ]; then
    [[ $(fleetload status) == *"% cpu"* ]]
  else
    [[ $(fleetload status --format json) == *'"scheduler": "simulated"'* ]]
  fi
}

settings=()
if [ "$mode" = demo ]; then
  rm -rf "$dir"
  settings=(--config e2e/sim/settings.yaml)
fi
mkdir -p "$dir"
bin/fleetload serve --data-dir "$dir/data" --log-level warn "${settings[@]}" &
pids+=($!)
await fleetload status

if [ "$mode" = run ]; then
  bin/fleetload-agent join - --token-file "$dir/agent.token" 2>/dev/null <"$dir/agent.token" ||
    (umask 077 && fleetload token create --role agent --note 'make run' >"$dir/agent.token")
  bin/fleetload-agent run --token-file "$dir/agent.token" --state-dir "$dir/agent" --interval 2s --log-level warn &
else
  echo "Simulating a day of a made-up cluster..." >&2
  bin/fleetload-simulate --token-file "$dir/data/admin.token" &
fi
pids+=($!)
await measured

echo
if [ "$mode" = run ]; then fleetload nodes; else fleetload status; fi
reader=$(fleetload token create --role reader --expires 24h --note "make $mode")
cat <<EOT

Running. Ctrl-C stops it. Open the page with this link, which signs you in for a day:

  http://${FLEETLOAD_HTTP:-127.0.0.1:9471}/#token=$reader

Or in another terminal, from this folder:

  export FLEETLOAD_DATA_DIR=$dir/data
  bin/fleetload status        # also: nodes, gpus, jobs, queues, usage, idle, advise, estimate
EOT
wait -n
