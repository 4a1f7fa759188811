# docs/deployment.md tells how to make secrets/ and the images.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization

# The certificate's names include it.
namespace: reeltrace

resources:
  - namespace.yaml
  - etcd.yaml
  - coordinator.yaml
  - shard-node.yaml
  - extractor-worker.yaml

patches:
  - path: node.patch.yaml
    target: { labelSelector: app.kubernetes.io/name=reeltrace }

images:
  - { name: reeltrace, newName: registry.example.com/reeltrace, newTag: 0.1.0 }
  - { name: reeltrace-support, newName: registry.example.com/reeltrace-support, newTag: 0.1.0 }

configMapGenerator:
  - name: options
    literals:
      - REELTRACE_ETCD=https://etcd-0.etcd.reeltrace.svc:2379,https://etcd-1.etcd.reeltrace.svc:2379,https://etcd-2.etcd.reeltrace.svc:2379
      - REELTRACE_GRPC=0.0.0.0:7470
      - REELTRACE_HTTP=0.0.0.0:7471
      - REELTRACE_TLS_CA=/tls/ca.pem
      - REELTRACE_TLS_CERT=/tls/node.pem
      - REELTRACE_TLS_KEY=/tls/node.key
      - REELTRACE_METRICS_TOKEN_FILE=/metrics-token/metrics-token
      - REELTRACE_REPLICAS=2

# The authority's key stays out of the cluster.
secretGenerator:
  - name: tls
    files: [secrets/ca.pem, secrets/node.pem, secrets/node.key]
  - name: metrics-token
    files: [secrets/metrics-token]
  # Only coordinators mount these.
  - name: tokens
    files: [secrets/read-token, secrets/write-token]
