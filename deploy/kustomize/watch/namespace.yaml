apiVersion: v1
kind: Namespace
metadata:
  name: probelens
  labels:
    pod-security.kubernetes.io/enforce: restricted
