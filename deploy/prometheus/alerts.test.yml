# For `promtool test rules`. Each alert is seen quiet where it should be, and firing where it should be.
rule_files: [alerts.yml]
evaluation_interval: 1m

tests:
  - name: one coordinator of two is enough
    interval: 1m
    input_series:
      - { series: 'up{job="reeltrace-coordinator", instance="a"}', values: 0x10 }
      - { series: 'up{job="reeltrace-coordinator", instance="b"}', values: 1x4 0x5 }
      - { series: 'up{job="something-else", instance="c"}', values: 0x10 }
    alert_rule_test:
      - { alertname: ReeltraceNoCoordinator, eval_time: 5m }
      - alertname: ReeltraceNoCoordinator
        eval_time: 6m
        exp_alerts:
          - exp_labels: { severity: critical }
            exp_annotations: { summary: "No coordinator answers, so nothing can be added or searched." }
      - { alertname: ReeltraceNodeDown, eval_time: 1m }
      - alertname: ReeltraceNodeDown
        eval_time: 4m
        exp_alerts:
          - exp_labels: { severity: warning, job: reeltrace-coordinator, instance: a }
            exp_annotations: { summary: a does not answer Prometheus. }

  - name: partitions lose one replica, then both
    interval: 1m
    input_series:
      - { series: 'reeltrace_partitions{state="degraded", instance="a"}', values: 0x4 170x10 }
      - { series: 'reeltrace_partitions{state="missing", instance="a"}', values: 0x11 85x3 }
    alert_rule_test:
      - { alertname: ReeltracePartitionsDegraded, eval_time: 9m }
      - alertname: ReeltracePartitionsDegraded
        eval_time: 10m
        exp_alerts:
          - exp_labels: { severity: warning }
            exp_annotations: { summary: 170 partitions are short of a replica. }
      - { alertname: ReeltracePartitionsMissing, eval_time: 12m }
      - alertname: ReeltracePartitionsMissing
        eval_time: 13m
        exp_alerts:
          - exp_labels: { severity: critical, state: missing, instance: a }
            exp_annotations: { summary: "a reaches no replica of 85 partitions, so searches fail." }

  - name: nodes leave
    interval: 1m
    input_series:
      - { series: 'reeltrace_nodes{kind="shard-node", state="up"}', values: 2x9 1x10 }
      - { series: 'reeltrace_nodes{kind="shard-node", state="drained"}', values: 0x9 1x10 }
      - { series: 'reeltrace_nodes{kind="extractor-worker", state="up"}', values: 1x9 0x10 }
      - { series: reeltrace_replicas, values: 2x20 }
    alert_rule_test:
      - { alertname: ReeltraceTooFewShardNodes, eval_time: 14m }
      - alertname: ReeltraceTooFewShardNodes
        eval_time: 15m
        exp_alerts:
          - exp_labels: { severity: warning }
            exp_annotations: { summary: "Working shard nodes: 1, fewer than the replicas asked for." }
      - { alertname: ReeltraceNoWorker, eval_time: 11m }
      - alertname: ReeltraceNoWorker
        eval_time: 12m
        exp_alerts:
          - exp_labels: { severity: warning }
            exp_annotations: { summary: No extractor worker is running. }

  - name: a long move is fine while it copies
    interval: 1m
    input_series:
      - { series: 'reeltrace_partitions{state="moving"}', values: 40x60 }
      - { series: 'reeltrace_moved_bytes_total{instance="leader"}', values: 0+1000x30 30000x30 }
      - { series: 'reeltrace_moved_bytes_total{instance="other"}', values: 0x60 }
    alert_rule_test:
      - { alertname: ReeltraceMovesStuck, eval_time: 45m }
      - alertname: ReeltraceMovesStuck
        eval_time: 55m
        exp_alerts:
          - exp_labels: { severity: warning }
            exp_annotations: { summary: "40 partitions should move, but nothing is being copied." }

  - name: without etcd, the lack of a leader is no news
    interval: 1m
    input_series:
      - { series: 'reeltrace_etcd_up{instance="a"}', values: 1x4 0x4 1x5 }
      - { series: 'reeltrace_leader{instance="a"}', values: 1x4 0x10 }
    alert_rule_test:
      - { alertname: ReeltraceEtcdUnreachable, eval_time: 5m }
      - alertname: ReeltraceEtcdUnreachable
        eval_time: 6m
        exp_alerts:
          - exp_labels: { severity: critical, instance: a }
            exp_annotations: { summary: "a cannot reach etcd, so losing any shard node would stop its searches." }
      - { alertname: ReeltraceNoLeader, eval_time: 9m }
      - alertname: ReeltraceNoLeader
        eval_time: 12m
        exp_alerts:
          - exp_labels: { severity: warning }
            exp_annotations: { summary: "No coordinator leads, so lost replicas are neither dropped nor rebuilt." }

  - name: a disk fills
    interval: 1m
    input_series:
      - { series: 'reeltrace_shard_writable{instance="a"}', values: 1x4 0x10 }
      - { series: 'reeltrace_ready{instance="a"}', values: 1x4 0x10 }
    alert_rule_test:
      - { alertname: ReeltraceShardNotWritable, eval_time: 5m }
      - alertname: ReeltraceShardNotWritable
        eval_time: 6m
        exp_alerts:
          - exp_labels: { severity: critical, instance: a }
            exp_annotations: { summary: a cannot write to its disk. }
      - { alertname: ReeltraceNodeNotReady, eval_time: 9m }
      - alertname: ReeltraceNodeNotReady
        eval_time: 10m
        exp_alerts:
          - exp_labels: { severity: warning, instance: a }
            exp_annotations: { summary: a runs but is not ready. Its log says why. }

  - name: a certificate nears its end
    interval: 1m
    input_series:
      # 30 days and 5 minutes after the test's start.
      - { series: 'reeltrace_certificate_expiry_timestamp_seconds{instance="a"}', values: 2592300x10 }
    alert_rule_test:
      - { alertname: ReeltraceCertificateEnding, eval_time: 4m }
      - alertname: ReeltraceCertificateEnding
        eval_time: 6m
        exp_alerts:
          - exp_labels: { severity: warning, instance: a }
            exp_annotations: { summary: The certificate of a ends within 30 days. }

  - name: a store needs half its size free, and at least a gibibyte
    interval: 1m
    input_series:
      - { series: 'reeltrace_shard_disk_bytes{instance="small"}', values: 1000x10 }
      - { series: 'reeltrace_shard_disk_free_bytes{instance="small"}', values: 536870912x10 }
      - { series: 'reeltrace_shard_disk_bytes{instance="large"}', values: 10000000000x10 }
      - { series: 'reeltrace_shard_disk_free_bytes{instance="large"}', values: 4294967296x10 }
      - { series: 'reeltrace_shard_disk_bytes{instance="roomy"}', values: 10000000000x10 }
      - { series: 'reeltrace_shard_disk_free_bytes{instance="roomy"}', values: 6000000000x10 }
    alert_rule_test:
      - { alertname: ReeltraceDiskLow, eval_time: 4m }
      - alertname: ReeltraceDiskLow
        eval_time: 5m
        exp_alerts:
          - exp_labels: { severity: warning, instance: small }
            exp_annotations: { summary: small has 512MiB of disk left. }
          - exp_labels: { severity: warning, instance: large }
            exp_annotations: { summary: large has 4GiB of disk left. }

  - name: data is quarantined
    interval: 1m
    input_series:
      - { series: 'reeltrace_shard_damaged_stores{instance="rotten"}', values: 0x2 1x5 }
    alert_rule_test:
      - { alertname: ReeltraceStoreDamaged, eval_time: 2m }
      - alertname: ReeltraceStoreDamaged
        eval_time: 4m
        exp_alerts:
          - exp_labels: { severity: warning, instance: rotten }
            exp_annotations: { summary: "rotten has quarantined damaged or diverged data." }

  - name: scrubs stop on one node
    interval: 5m
    input_series:
      - { series: 'reeltrace_scrubs_total{instance="stuck"}', values: 0x900 }
      - { series: 'reeltrace_scrubs_total{instance="sound"}', values: 1x299 2x299 3x300 }
      - { series: 'reeltrace_process_start_time_seconds{instance="stuck"}', values: 0x900 }
      - { series: 'reeltrace_process_start_time_seconds{instance="sound"}', values: 0x900 }
    alert_rule_test:
      - { alertname: ReeltraceScrubOverdue, eval_time: 71h }
      - alertname: ReeltraceScrubOverdue
        eval_time: 74h
        exp_alerts:
          - exp_labels: { severity: warning, instance: stuck }
            exp_annotations: { summary: stuck has not checked its whole store for three days. }

  - name: failures count, but not the mistakes of callers or refused adds
    interval: 1m
    input_series:
      - series: reeltrace_request_duration_seconds_count{job="reeltrace-coordinator", method="FindVideo", code="Ok"}
        values: 0+60x40
      - series: reeltrace_request_duration_seconds_count{job="reeltrace-coordinator", method="FindVideo", code="Unavailable"}
        values: 0x14 0+20x25
      - series: reeltrace_request_duration_seconds_count{job="reeltrace-coordinator", method="FindVideo", code="ResourceExhausted"}
        values: 0x14 0+20x25
      - series: reeltrace_request_duration_seconds_count{job="reeltrace-coordinator", method="Ingest", code="InvalidArgument"}
        values: 0+60x40
      - series: reeltrace_request_duration_seconds_count{job="reeltrace-coordinator", method="Ingest", code="ResourceExhausted"}
        values: 0+60x40
    alert_rule_test:
      - { alertname: ReeltraceRequestsFailing, eval_time: 24m }
      - alertname: ReeltraceRequestsFailing
        eval_time: 30m
        exp_alerts:
          - exp_labels: { severity: critical, method: FindVideo }
            exp_annotations: { summary: 20% of FindVideo requests fail. }
      - { alertname: ReeltraceSearchesRefused, eval_time: 25m }
      - alertname: ReeltraceSearchesRefused
        eval_time: 30m
        exp_alerts:
          - exp_labels: { severity: warning }
            exp_annotations: { summary: 20% of searches are refused because the cluster is busy. }

  - name: searches slow down
    interval: 1m
    input_series:
      - { series: 'reeltrace_stage_duration_seconds_bucket{stage="window", le="23.8"}', values: 0+10x15 150x25 }
      - { series: 'reeltrace_stage_duration_seconds_bucket{stage="window", le="59.6"}', values: 0+10x40 }
      - { series: 'reeltrace_stage_duration_seconds_bucket{stage="window", le="+Inf"}', values: 0+10x40 }
    alert_rule_test:
      - { alertname: ReeltraceSearchesSlow, eval_time: 20m }
      - alertname: ReeltraceSearchesSlow
        eval_time: 30m
        exp_alerts:
          - exp_labels: { severity: warning }
            exp_annotations: { summary: One window of a search in twenty takes more than 30 seconds. }
