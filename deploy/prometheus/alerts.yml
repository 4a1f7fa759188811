# docs/operations.md gives the remedy for each alert. They assume one cluster for each Prometheus.
groups:
  - name: reeltrace-cluster
    rules:
      - alert: ReeltraceNoCoordinator
        expr: absent(up{job="reeltrace-coordinator"} == 1)
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: No coordinator answers, so nothing can be added or searched.

      - alert: ReeltracePartitionsMissing
        expr: reeltrace_partitions{state="missing"} > 0
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} reaches no replica of {{ $value }} partitions, so searches fail."

      - alert: ReeltracePartitionsDegraded
        expr: max(reeltrace_partitions{state="degraded"}) > 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $value }} partitions are short of a replica."

      # Names the cause when partitions stay degraded because no node is left to take another replica.
      - alert: ReeltraceTooFewShardNodes
        expr: max(reeltrace_nodes{kind="shard-node", state="up"}) < max(reeltrace_replicas)
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "Working shard nodes: {{ $value }}, fewer than the replicas asked for."

      - alert: ReeltraceMovesStuck
        expr: max(reeltrace_partitions{state="moving"}) > 0 unless sum(rate(reeltrace_moved_bytes_total[5m])) > 0
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "{{ $value }} partitions should move, but nothing is being copied."

      - alert: ReeltraceEtcdUnreachable
        expr: reeltrace_etcd_up == 0
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} cannot reach etcd, so losing any shard node would stop its searches."

      - alert: ReeltraceNoLeader
        expr: max(reeltrace_leader) == 0 and max(reeltrace_etcd_up) == 1
        for: 2m
        labels: { severity: warning }
        annotations:
          summary: No coordinator leads, so lost replicas are neither dropped nor rebuilt.

      - alert: ReeltraceNoWorker
        expr: max(reeltrace_nodes{kind="extractor-worker", state="up"}) == 0
        for: 2m
        labels: { severity: warning }
        annotations:
          summary: No extractor worker is running.

  - name: reeltrace-nodes
    rules:
      - alert: ReeltraceNodeDown
        expr: up{job=~"reeltrace-.+"} == 0
        for: 2m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} does not answer Prometheus."

      - alert: ReeltraceNodeNotReady
        expr: reeltrace_ready == 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} runs but is not ready. Its log says why."

      - alert: ReeltraceCertificateEnding
        expr: reeltrace_certificate_expiry_timestamp_seconds - time() < 30 * 24 * 3600
        labels: { severity: warning }
        annotations:
          summary: "The certificate of {{ $labels.instance }} ends within 30 days."

      - alert: ReeltraceShardNotWritable
        expr: reeltrace_shard_writable == 0
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} cannot write to its disk."

      - alert: ReeltraceStoreDamaged
        expr: reeltrace_shard_damaged_stores > 0
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} has quarantined damaged or diverged data."

      # Merging needs room, and so does the share of a node that is lost.
      - alert: ReeltraceDiskLow
        expr: reeltrace_shard_disk_free_bytes < clamp_min(reeltrace_shard_disk_bytes / 2, 2 ^ 30)
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} has {{ $value | humanize1024 }}B of disk left."

      - alert: ReeltraceScrubOverdue
        expr: increase(reeltrace_scrubs_total[3d]) == 0 and time() - reeltrace_process_start_time_seconds > 3 * 86400
        for: 1h
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} has not checked its whole store for three days."

  - name: reeltrace-requests
    rules:
      # Only the codes that are the cluster's fault. The wait outlasts the range, so that one failure is no alert.
      - alert: ReeltraceRequestsFailing
        expr: |
          sum by (method) (rate(reeltrace_request_duration_seconds_count{job="reeltrace-coordinator",
            code=~"Unavailable|Internal|DataLoss|DeadlineExceeded|Unknown"}[5m]))
          / sum by (method) (rate(reeltrace_request_duration_seconds_count{job="reeltrace-coordinator"}[5m])) > 0.05
        for: 10m
        labels: { severity: critical }
        annotations:
          summary: "{{ $value | humanizePercentage }} of {{ $labels.method }} requests fail."

      # Refused adds are how a bulk add is paced, so only searches count.
      - alert: ReeltraceSearchesRefused
        expr: |
          sum(rate(reeltrace_request_duration_seconds_count{job="reeltrace-coordinator", method=~"Find.*",
            code="ResourceExhausted"}[5m]))
          / sum(rate(reeltrace_request_duration_seconds_count{job="reeltrace-coordinator", method=~"Find.*"}[5m])) > 0.1
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "{{ $value | humanizePercentage }} of searches are refused because the cluster is busy."

      - alert: ReeltraceSearchesSlow
        expr: |
          histogram_quantile(0.95, sum by (le) (rate(reeltrace_stage_duration_seconds_bucket{stage="window"}[5m]))) > 30
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: One window of a search in twenty takes more than 30 seconds.
