tls_server_config:
  cert_file: /run/secrets/prometheus.pem
  key_file: /run/secrets/prometheus.key
