apiVersion: v1
kind: Service
metadata:
  name: shard-node
spec:
  clusterIP: None
  # A node becomes ready only after a coordinator has called it by name and sent it the placement.
  publishNotReadyAddresses: true
  selector: { app.kubernetes.io/component: shard-node }
  ports:
    - { name: grpc, port: 7470, targetPort: grpc }
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: shard-node
  labels: { app.kubernetes.io/name: reeltrace }
spec:
  serviceName: shard-node
  # Drain the last pod before you lower this.
  replicas: 3
  # After a full stop, a node may need the others to catch up, so no pod may wait for another to be ready.
  podManagementPolicy: Parallel
  selector:
    matchLabels: { app.kubernetes.io/component: shard-node }
  template:
    metadata:
      labels: { app.kubernetes.io/name: reeltrace, app.kubernetes.io/component: shard-node }
    spec:
      terminationGracePeriodSeconds: 120
      # Placement knows nothing of machines, so two pods on one would hold both replicas of some partitions.
      affinity:
        podAntiAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            - topologyKey: kubernetes.io/hostname
              labelSelector: { matchLabels: { app.kubernetes.io/component: shard-node } }
      containers:
        - name: reeltrace
          args: [shard-node, --data=/data, "--advertise=$(POD).shard-node.$(NAMESPACE).svc:7470"]
          # Searches read the store through the page cache, which a memory limit would cap.
          resources:
            requests: { cpu: "2", memory: 16Gi }
          volumeMounts:
            - { name: data, mountPath: /data }
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: { storage: 50Gi }
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: shard-node
spec:
  maxUnavailable: 1
  selector:
    matchLabels: { app.kubernetes.io/component: shard-node }
