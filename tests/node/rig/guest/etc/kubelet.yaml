apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
# The guest has no systemd and no resolver.
cgroupDriver: cgroupfs
resolvConf: ""
# Only the tests' own network namespace can reach it.
authentication:
  anonymous: {enabled: true}
  webhook: {enabled: false}
authorization: {mode: AlwaysAllow}
# An image that was collected could not be pulled again.
imageGCHighThresholdPercent: 100
# Measuring each pod's disk is slow under emulation.
localStorageCapacityIsolation: false
# So that a test can fill several logs in seconds.
containerLogMaxSize: 512Ki
containerLogMonitorInterval: 3s
