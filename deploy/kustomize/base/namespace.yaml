apiVersion: v1
kind: Namespace
metadata:
  name: probelens
  labels:
    # Even `baseline` refuses a hostPath volume. The agent meets `restricted` in all else.
    pod-security.kubernetes.io/enforce: privileged
