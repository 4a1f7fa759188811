apiVersion: v1
kind: Service
metadata:
  name: etcd
spec:
  clusterIP: None
  # Members must find each other before any is ready.
  publishNotReadyAddresses: true
  selector: { app.kubernetes.io/component: etcd }
  ports:
    - { name: client, port: 2379 }
    - { name: peer, port: 2380 }
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: etcd
spec:
  serviceName: etcd
  replicas: 3
  podManagementPolicy: Parallel
  selector:
    matchLabels: { app.kubernetes.io/component: etcd }
  template:
    metadata:
      labels: { app.kubernetes.io/component: etcd }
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
      affinity:
        podAntiAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            - topologyKey: kubernetes.io/hostname
              labelSelector: { matchLabels: { app.kubernetes.io/component: etcd } }
      containers:
        - name: etcd
          image: reeltrace-support
          command:
            - etcd
            - --name=$(POD)
            - --data-dir=/data/etcd
            - --logger=zap
            - --auto-compaction-retention=1h
            - --listen-client-urls=https://0.0.0.0:2379
            - --advertise-client-urls=https://$(POD).$(DOMAIN):2379
            - --listen-peer-urls=https://0.0.0.0:2380
            - --initial-advertise-peer-urls=https://$(POD).$(DOMAIN):2380
            - --initial-cluster=etcd-0=https://etcd-0.$(DOMAIN):2380,etcd-1=https://etcd-1.$(DOMAIN):2380,etcd-2=https://etcd-2.$(DOMAIN):2380
            - --client-cert-auth
            - --trusted-ca-file=/tls/ca.pem
            - --cert-file=/tls/node.pem
            - --key-file=/tls/node.key
            # etcd resolves the names in a peer's certificate and compares them with the peer's address, so the
            # certificate must name each member in full: a wildcard is not resolved.
            - --peer-client-cert-auth
            - --peer-trusted-ca-file=/tls/ca.pem
            - --peer-cert-file=/tls/node.pem
            - --peer-key-file=/tls/node.key
          env:
            - name: POD
              valueFrom: { fieldRef: { fieldPath: metadata.name } }
            - name: NAMESPACE
              valueFrom: { fieldRef: { fieldPath: metadata.namespace } }
            - { name: DOMAIN, value: etcd.$(NAMESPACE).svc }
          readinessProbe:
            exec:
              command: [etcdctl, "--endpoints=https://localhost:2379", --cacert=/tls/ca.pem, --cert=/tls/node.pem,
                --key=/tls/node.key, endpoint, health]
            timeoutSeconds: 6
          resources:
            requests: { cpu: 200m, memory: 256Mi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: data, mountPath: /data }
            - { name: tls, mountPath: /tls, readOnly: true }
      volumes:
        - name: tls
          secret: { secretName: tls, defaultMode: 0440 }
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: { storage: 4Gi }
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: etcd
spec:
  maxUnavailable: 1
  selector:
    matchLabels: { app.kubernetes.io/component: etcd }
