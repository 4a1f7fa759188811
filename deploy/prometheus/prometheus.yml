# For the Compose cluster. The alerts and the dashboard rely on the names of the jobs.
global:
  scrape_interval: 10s
  evaluation_interval: 10s

rule_files: [alerts.yml]

scrape_configs:
  - job_name: reeltrace-coordinator
    scheme: https
    tls_config: &tls { ca_file: /run/secrets/ca.pem }
    authorization: &token { credentials_file: /run/secrets/metrics-token }
    static_configs:
      - targets: ["coordinator:7471"]

  - job_name: reeltrace-shard-node
    scheme: https
    tls_config: *tls
    authorization: *token
    static_configs:
      - targets: ["shard-1:7471", "shard-2:7471", "shard-3:7471"]

  - job_name: reeltrace-extractor-worker
    scheme: https
    tls_config: *tls
    authorization: *token
    static_configs:
      - targets: ["worker-1:7471", "worker-2:7471"]
