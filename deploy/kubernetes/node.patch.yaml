# What the pods of all three roles share.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: any
spec:
  template:
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: { type: RuntimeDefault }
      containers:
        - name: reeltrace
          image: reeltrace
          envFrom:
            - configMapRef: { name: options }
          env:
            - name: POD
              valueFrom: { fieldRef: { fieldPath: metadata.name } }
            - name: NAMESPACE
              valueFrom: { fieldRef: { fieldPath: metadata.namespace } }
          ports:
            - { name: grpc, containerPort: 7470 }
            - { name: https, containerPort: 7471 }
          # A shard node answers only once its store is open.
          startupProbe:
            httpGet: { scheme: HTTPS, port: https, path: /healthz }
            periodSeconds: 5
            timeoutSeconds: 5
            failureThreshold: 120
          livenessProbe:
            httpGet: { scheme: HTTPS, port: https, path: /healthz }
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: { scheme: HTTPS, port: https, path: /readyz }
            periodSeconds: 5
            timeoutSeconds: 5
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: tls, mountPath: /tls, readOnly: true }
            - { name: metrics-token, mountPath: /metrics-token, readOnly: true }
      volumes:
        - name: tls
          secret: { secretName: tls, defaultMode: 0440 }
        - name: metrics-token
          secret: { secretName: metrics-token, defaultMode: 0440 }
