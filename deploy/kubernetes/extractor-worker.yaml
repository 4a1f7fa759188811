apiVersion: v1
kind: Service
metadata:
  name: extractor-worker
spec:
  clusterIP: None
  # Coordinators learn from etcd which workers there are, and call them at once.
  publishNotReadyAddresses: true
  selector: { app.kubernetes.io/component: extractor-worker }
  ports:
    - { name: grpc, port: 7470, targetPort: grpc }
---
# Workers keep no state, but are called by names that the certificate must cover.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: extractor-worker
  labels: { app.kubernetes.io/name: reeltrace }
spec:
  serviceName: extractor-worker
  replicas: 2
  podManagementPolicy: Parallel
  selector:
    matchLabels: { app.kubernetes.io/component: extractor-worker }
  template:
    metadata:
      labels: { app.kubernetes.io/name: reeltrace, app.kubernetes.io/component: extractor-worker }
    spec:
      # A video that takes longer is done again by another worker.
      terminationGracePeriodSeconds: 600
      containers:
        - name: reeltrace
          args: [extractor-worker, "--advertise=$(POD).extractor-worker.$(NAMESPACE).svc:7470"]
          # The CPU limit also sets how many videos it takes at once.
          resources:
            requests: { cpu: "4", memory: 2Gi }
            limits: { cpu: "4" }
          volumeMounts:
            - { name: scratch, mountPath: /scratch }
      volumes:
        - name: scratch
          emptyDir: { sizeLimit: 100Gi }
