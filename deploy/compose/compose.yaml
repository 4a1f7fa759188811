# A whole cluster on one machine. deploy/cluster.sh makes its secrets and images, and starts it.

x-container: &container
  restart: unless-stopped
  init: true
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  logging:
    driver: json-file
    options: { max-size: 20m, max-file: "5" }

x-node: &node
  <<: *container
  image: reeltrace
  secrets: [ca.pem, node.pem, node.key, metrics-token]
  env_file: [node.env]
  # SIGTERM lets the requests in hand finish.
  stop_grace_period: 2m

x-worker: &worker
  <<: *node
  volumes: [/scratch]
  stop_grace_period: 10m

# No service waits for another to be ready: shard nodes and coordinators become ready only together.
services:
  etcd:
    <<: *container
    image: reeltrace-support
    command:
      - etcd
      - --data-dir=/data
      - --logger=zap
      - --auto-compaction-retention=1h
      - --listen-client-urls=https://0.0.0.0:2379
      - --advertise-client-urls=https://etcd:2379
      - --client-cert-auth
      - --trusted-ca-file=/run/secrets/ca.pem
      - --cert-file=/run/secrets/node.pem
      - --key-file=/run/secrets/node.key
      # It has no peers, but always opens their port, which would serve the keys to whoever reaches it.
      - --listen-peer-urls=http://127.0.0.1:2380
    secrets: [ca.pem, node.pem, node.key]
    volumes: ["etcd:/data"]

  coordinator:
    <<: *node
    command: coordinator --advertise coordinator:7470
    secrets: [ca.pem, node.pem, node.key, metrics-token, read-token, write-token]
    environment:
      REELTRACE_READ_TOKEN_FILE: /run/secrets/read-token
      REELTRACE_WRITE_TOKEN_FILE: /run/secrets/write-token
    volumes: [/scratch]
    ports:
      - "127.0.0.1:${GRPC_PORT:-7470}:7470"
      - "127.0.0.1:${HTTP_PORT:-7471}:7471"

  shard-1:
    <<: *node
    command: shard-node --data /data --advertise shard-1:7470
    volumes: ["shard-1:/data"]
  shard-2:
    <<: *node
    command: shard-node --data /data --advertise shard-2:7470
    volumes: ["shard-2:/data"]
  shard-3:
    <<: *node
    command: shard-node --data /data --advertise shard-3:7470
    volumes: ["shard-3:/data"]

  worker-1:
    <<: *worker
    command: extractor-worker --advertise worker-1:7470
  worker-2:
    <<: *worker
    command: extractor-worker --advertise worker-2:7470

  prometheus:
    <<: *container
    image: reeltrace-support
    command:
      - prometheus
      - --config.file=/etc/reeltrace/prometheus.yml
      - --web.config.file=/etc/reeltrace/web.yml
      - --storage.tsdb.path=/data
    secrets: [ca.pem, metrics-token, prometheus.pem, prometheus.key]
    volumes: ["prometheus:/data", "../prometheus:/etc/reeltrace:ro"]
    ports: ["127.0.0.1:${PROMETHEUS_PORT:-7479}:9090"]

volumes:
  etcd:
  shard-1:
  shard-2:
  shard-3:
  prometheus:

secrets:
  ca.pem: { file: secrets/ca.pem }
  node.pem: { file: secrets/node.pem }
  node.key: { file: secrets/node.key }
  metrics-token: { file: secrets/metrics-token }
  read-token: { file: secrets/read-token }
  write-token: { file: secrets/write-token }
  # From an authority of its own, so that Prometheus cannot pass for a node.
  prometheus.pem: { file: secrets/prometheus/node.pem }
  prometheus.key: { file: secrets/prometheus/node.key }
