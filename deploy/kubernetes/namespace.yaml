apiVersion: v1
kind: Namespace
metadata:
  name: reeltrace
  labels:
    pod-security.kubernetes.io/enforce: restricted
