apiVersion: v1
kind: Service
metadata:
  name: coordinator
spec:
  selector: { app.kubernetes.io/component: coordinator }
  ports:
    - { name: grpc, port: 7470, targetPort: grpc }
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: coordinator
  labels: { app.kubernetes.io/name: reeltrace }
spec:
  replicas: 2
  selector:
    matchLabels: { app.kubernetes.io/component: coordinator }
  template:
    metadata:
      labels: { app.kubernetes.io/name: reeltrace, app.kubernetes.io/component: coordinator }
    spec:
      terminationGracePeriodSeconds: 600
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector: { matchLabels: { app.kubernetes.io/component: coordinator } }
      containers:
        - name: reeltrace
          # No node calls a coordinator, so this name is only shown by `status`.
          args: [coordinator, "--advertise=$(POD):7470", --max-searches=16]
          env:
            - { name: REELTRACE_READ_TOKEN_FILE, value: /tokens/read-token }
            - { name: REELTRACE_WRITE_TOKEN_FILE, value: /tokens/write-token }
          resources:
            requests: { cpu: "2", memory: 2Gi }
          volumeMounts:
            - { name: scratch, mountPath: /scratch }
            - { name: tokens, mountPath: /tokens, readOnly: true }
      volumes:
        - name: scratch
          emptyDir: { sizeLimit: 20Gi }
        - name: tokens
          secret: { secretName: tokens, defaultMode: 0440 }
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: coordinator
spec:
  maxUnavailable: 1
  # While a partition is unreachable no coordinator is ready, which would otherwise block every node drain.
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: { app.kubernetes.io/component: coordinator }
