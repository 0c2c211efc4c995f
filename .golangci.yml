version: "2"

run:
  build-tags: [e2e]

formatters:
  enable: [gofumpt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/fleetload/fleetload]

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - errorlint
    - forbidigo
    - gocritic
    - misspell
    - modernize
    - nilerr
    - nolintlint
    - revive
    - testifylint
    - unconvert
    - unparam
    - usestdlibvars
    - wastedassign
  exclusions:
    presets: [std-error-handling]
    rules:
      # Only the models are barred from reading the clock.
      - linters: [forbidigo]
        path-except: ^aggregator/(ledger|load|sizing|placement|estimate)/
      # A test may assemble whatever real parts it needs.
      - linters: [depguard]
        path: _test\.go$
  settings:
    forbidigo:
      forbid:
        - pattern: ^time\.(Now|Since|Until|Sleep|After|Tick|NewTimer|NewTicker)$
          msg: models take the time as input
    nolintlint:
      require-explanation: true
      require-specific: true
    depguard:
      # The import rules of docs/architecture.md.
      rules:
        shared:
          files: ["${base-path}/shared/**"]
          deny:
            - {pkg: github.com/fleetload/fleetload/agent, desc: shared imports nothing of ours}
            - {pkg: github.com/fleetload/fleetload/aggregator, desc: shared imports nothing of ours}
            - {pkg: github.com/fleetload/fleetload/e2e, desc: shared imports nothing of ours}
        agent:
          files: ["${base-path}/agent/**"]
          deny:
            - {pkg: github.com/fleetload/fleetload/aggregator, desc: the agent imports only shared}
            - {pkg: github.com/fleetload/fleetload/e2e, desc: the agent imports only shared}
            - {pkg: github.com/nats-io/nats-server, desc: the agent stays small}
            - {pkg: github.com/dgraph-io/badger, desc: the agent stays small}
            - {pkg: github.com/shirou/gopsutil/v3/process, desc: it holds a descriptor per process}
        aggregator:
          files: ["${base-path}/aggregator/**"]
          deny:
            - {pkg: github.com/fleetload/fleetload/agent, desc: the programs meet only in shared}
            - {pkg: github.com/fleetload/fleetload/e2e, desc: the programs meet only in shared}
        models:
          files:
            - "${base-path}/aggregator/ledger/**"
            - "${base-path}/aggregator/load/**"
            - "${base-path}/aggregator/sizing/**"
            - "${base-path}/aggregator/placement/**"
            - "${base-path}/aggregator/estimate/**"
          list-mode: strict
          allow:
            - $gostd
            - github.com/fleetload/fleetload/shared/frame
            - github.com/fleetload/fleetload/shared/record
            - github.com/fleetload/fleetload/shared/resource
            - github.com/fleetload/fleetload/shared/snapshot
            - github.com/fleetload/fleetload/aggregator/ledger
            - github.com/fleetload/fleetload/aggregator/load
            - github.com/fleetload/fleetload/aggregator/sizing
            - github.com/fleetload/fleetload/aggregator/placement
            - github.com/fleetload/fleetload/aggregator/estimate
          deny:
            - {pkg: net/http, desc: models are pure functions of their input}
            - {pkg: os, desc: models are pure functions of their input}
        state:
          files:
            - "${base-path}/aggregator/accounts/**"
            - "${base-path}/aggregator/advisor/**"
            - "${base-path}/aggregator/auth/**"
            - "${base-path}/aggregator/meter/**"
            - "${base-path}/aggregator/wire/**"
            - "${base-path}/aggregator/block/**"
            - "${base-path}/aggregator/broker/**"
            - "${base-path}/aggregator/cluster/**"
            - "${base-path}/aggregator/stream/**"
            - "${base-path}/aggregator/fleet/**"
            - "${base-path}/aggregator/history/**"
            - "${base-path}/aggregator/ingest/**"
            - "${base-path}/aggregator/store/**"
          deny:
            - {pkg: github.com/fleetload/fleetload/aggregator/api, desc: state does not know the edges}
            - {pkg: github.com/fleetload/fleetload/aggregator/cli, desc: state does not know the edges}
            - {pkg: github.com/fleetload/fleetload/aggregator/exporter, desc: state does not know the edges}
            - {pkg: github.com/fleetload/fleetload/aggregator/server, desc: state does not know the edges}
            - {pkg: github.com/fleetload/fleetload/aggregator/source, desc: state does not know the edges}
            - {pkg: github.com/fleetload/fleetload/aggregator/web, desc: state does not know the edges}
        sources:
          files: ["${base-path}/aggregator/source/**"]
          list-mode: lax
          allow: [github.com/fleetload/fleetload/aggregator/source]
          deny:
            - {pkg: github.com/fleetload/fleetload/aggregator, desc: a source imports only shared}
