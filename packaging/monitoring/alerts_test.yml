# Run with `promtool test rules alerts_test.yml`. Each series has a sample a minute.
rule_files: [alerts.yml]

tests:
  - name: a node is silent for longer than a reboot
    interval: 1m
    input_series:
      - {series: 'fleetload_node_silent{node="gone"}', values: 0 1x10}
      - {series: 'fleetload_node_silent{node="rebooted"}', values: 0 1x3 0x6}
    alert_rule_test:
      - {alertname: FleetloadNodeSilent, eval_time: 5m}
      - alertname: FleetloadNodeSilent
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: warning, node: gone}
            exp_annotations:
              summary: gone has stopped reporting.
              description: Check the node and its agent. If it is gone for good, `fleetload decommission` ends this alert.

  - name: a GPU is idle, and not free, working in bursts or unmeasured
    interval: 1m
    input_series:
      - {series: 'fleetload_gpu_utilization_ratio{node="n1",gpu="0"}', values: 0.04x20}
      - {series: 'fleetload_gpu_holders{node="n1",gpu="0"}', values: 1x20}
      - {series: 'fleetload_gpu_utilization_ratio{node="n1",gpu="1"}', values: 0x20}
      - {series: 'fleetload_gpu_holders{node="n1",gpu="1"}', values: 0x20}
      - {series: 'fleetload_gpu_utilization_ratio{node="n1",gpu="2"}', values: 0x9 0.05 0x9}
      - {series: 'fleetload_gpu_holders{node="n1",gpu="2"}', values: 1x20}
      - {series: 'fleetload_gpu_holders{node="n1",gpu="3"}', values: 1x20}
    alert_rule_test:
      - {alertname: FleetloadGPUHeldIdle, eval_time: 14m}
      - alertname: FleetloadGPUHeldIdle
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: info, node: n1, gpu: "0"}
            exp_annotations:
              summary: GPU 0 of n1 is held and idle.
              description: "`fleetload idle` says who holds it, and for how long."

  - name: a pool should grow and then meets its limit, beside one that should shrink
    interval: 1m
    input_series:
      - {series: 'fleetload_pool_info{pool="web",kind="stateless",status="rescaling",reason="load"}', values: 1x29 stale}
      - {series: 'fleetload_pool_info{pool="web",kind="stateless",status="insufficient",reason="limited"}', values: _x30 1x30}
      - {series: 'fleetload_pool_cost_change_ratio{pool="web"}', values: 0.5x29 0x30}
      - {series: 'fleetload_pool_info{pool="db",kind="sharded",status="rescaling",reason="load"}', values: 1x60}
      - {series: 'fleetload_pool_cost_change_ratio{pool="db"}', values: "-0.25x60"}
    alert_rule_test:
      - {alertname: FleetloadPoolShort, eval_time: 59m}
      - alertname: FleetloadPoolShort
        eval_time: 60m
        exp_alerts:
          - exp_labels: {severity: warning, pool: web}
            exp_annotations:
              summary: The pool web is short of capacity.
              description: "`fleetload advise` says what is short, and how many nodes there should be."

  - name: a source that polls is stale, beside a quiet sender of records
    interval: 1m
    input_series:
      - {series: 'fleetload_source_stale{cluster="hpc",scheduler="slurm"}', values: 0 1x10}
      - {series: 'fleetload_source_stale{cluster="k8s",scheduler="kubernetes"}', values: 0x10}
      - {series: 'fleetload_source_stale{cluster="scripts"}', values: 1x10}
    alert_rule_test:
      - {alertname: FleetloadSourceStale, eval_time: 5m}
      - alertname: FleetloadSourceStale
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: warning, cluster: hpc, scheduler: slurm}
            exp_annotations:
              summary: The slurm source of "hpc" is stale.
              description: Its queues are out of date, and its usage is provisional. `fleetload status` has its last error.

  - name: two aggregators of one fleet raise each alert once, though one is lost meanwhile
    interval: 1m
    input_series:
      - {series: 'fleetload_node_silent{instance="a",node="n1"}', values: 1x60}
      - {series: 'fleetload_node_silent{instance="b",node="n1"}', values: 1x60}
      - {series: 'fleetload_source_stale{instance="a",cluster="hpc",scheduler="slurm"}', values: 1x60}
      - {series: 'fleetload_source_stale{instance="b",cluster="hpc",scheduler="slurm"}', values: 1x60}
      - {series: 'fleetload_gpu_utilization_ratio{instance="a",node="n2",gpu="0"}', values: 0x60}
      - {series: 'fleetload_gpu_utilization_ratio{instance="b",node="n2",gpu="0"}', values: 0x60}
      - {series: 'fleetload_gpu_holders{instance="a",node="n2",gpu="0"}', values: 1x60}
      - {series: 'fleetload_gpu_holders{instance="b",node="n2",gpu="0"}', values: 1x60}
      - {series: 'fleetload_pool_cost_change_ratio{instance="a",pool="web"}', values: 0.5x29 stale}
      - {series: 'fleetload_pool_cost_change_ratio{instance="b",pool="web"}', values: _x20 0.5x40}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 60m
        exp_samples:
          - {labels: '{alertname="FleetloadNodeSilent"}', value: 1}
          - {labels: '{alertname="FleetloadSourceStale"}', value: 1}
          - {labels: '{alertname="FleetloadGPUHeldIdle"}', value: 1}
          - {labels: '{alertname="FleetloadPoolShort"}', value: 1}

  - name: the disk nears the floor, and then passes it
    interval: 1m
    input_series:
      - {series: fleetload_storage_floor_bytes, values: 1073741824x30}
      - {series: fleetload_storage_free_bytes, values: 2147483648x9 1610612736x9 536870912x10}
      - {series: fleetload_accepting, values: 1x19 0x10}
    alert_rule_test:
      - {alertname: FleetloadDiskNearFloor, eval_time: 14m}
      - alertname: FleetloadDiskNearFloor
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: The aggregator has 1.5GiB of disk left.
              description: Under min-free it will stop taking snapshots. Make room, or shorten retention.
      - {alertname: FleetloadNotAccepting, eval_time: 21m}
      - alertname: FleetloadNotAccepting
        eval_time: 22m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: The aggregator has stopped taking snapshots.
              description: "`fleetload status` says why: most often the disk is under min-free. Agents keep their backlog meanwhile."

  - name: the aggregator is down, beside another job
    interval: 1m
    input_series:
      - {series: 'up{job="fleetload"}', values: 1 0x10}
      - {series: 'up{job="other"}', values: 0x10}
    alert_rule_test:
      - {alertname: FleetloadDown, eval_time: 5m}
      - alertname: FleetloadDown
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: critical, job: fleetload}
            exp_annotations:
              summary: The aggregator cannot be scraped.
              description: Prometheus's page of targets says why. Check the service, and that the token has not expired.
