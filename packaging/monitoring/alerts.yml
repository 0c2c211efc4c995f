# Prometheus alert rules for fleetload. See docs/prometheus.md.
# An active aggregator and its standby report the same fleet, so alerts about the fleet drop `instance`.
groups:
  - name: fleetload
    rules:
      - alert: FleetloadNodeSilent
        expr: max without (instance) (fleetload_node_silent) == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.node }} has stopped reporting."
          description: Check the node and its agent. If it is gone for good, `fleetload decommission` ends this alert.

      # The threshold and the time are the defaults of `fleetload idle`.
      - alert: FleetloadGPUHeldIdle
        expr: max without (instance) (fleetload_gpu_utilization_ratio < 0.05 and fleetload_gpu_holders > 0)
        for: 15m
        labels: {severity: info}
        annotations:
          summary: GPU {{ $labels.gpu }} of {{ $labels.node }} is held and idle.
          description: "`fleetload idle` says who holds it, and for how long."

      # A pool is short if it should cost more, or if nothing within its limits helps.
      # The reason is dropped, so that a change of it does not restart the hour.
      - alert: FleetloadPoolShort
        expr: |
          group without (instance, kind, status, reason, bottleneck) (
            fleetload_pool_info{status="insufficient"}
            or fleetload_pool_cost_change_ratio > 0
          )
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: The pool {{ $labels.pool }} is short of capacity.
          description: "`fleetload advise` says what is short, and how many nodes there should be."

      # Only a source that polls names its scheduler. A sender of records may be quiet for want of news.
      - alert: FleetloadSourceStale
        expr: max without (instance) (fleetload_source_stale{scheduler!=""}) == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The {{ $labels.scheduler }} source of "{{ $labels.cluster }}" is stale.
          description: Its queues are out of date, and its usage is provisional. `fleetload status` has its last error.

      - alert: FleetloadDiskNearFloor
        expr: fleetload_storage_free_bytes < 2 * fleetload_storage_floor_bytes
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The aggregator has {{ $value | humanize1024 }}B of disk left.
          description: Under min-free it will stop taking snapshots. Make room, or shorten retention.

      - alert: FleetloadNotAccepting
        expr: fleetload_accepting == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: The aggregator has stopped taking snapshots.
          description: "`fleetload status` says why: most often the disk is under min-free. Agents keep their backlog meanwhile."

      # Without this, all the others would fall quiet just when the aggregator fails.
      - alert: FleetloadDown
        expr: up{job="fleetload"} == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: The aggregator cannot be scraped.
          description: Prometheus's page of targets says why. Check the service, and that the token has not expired.
