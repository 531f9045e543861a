# Made from the chart by deploy/generate. Do not edit.
---
apiVersion: monitoring.googleapis.com/v1
kind: ClusterPodMonitoring
metadata:
  name: probelens-sidecars
  labels:
    app.kubernetes.io/instance: probelens
    app.kubernetes.io/name: probelens
spec:
  selector:
    matchLabels:
      probelens.io/sidecar: "true"
  endpoints:
    - port: probelens
      interval: 30s
---
apiVersion: monitoring.googleapis.com/v1
kind: ClusterRules
metadata:
  name: probelens
  labels:
    app.kubernetes.io/instance: probelens
    app.kubernetes.io/name: probelens
spec:
  groups:
  - interval: 30s
    name: probelens
    rules:
    - alert: ProbelensPathMismatch
      annotations:
        description: '{{ with $labels.target_namespace }}{{ . }}/{{ end }}{{ $labels.target_workload
          }}: {{ $labels.prober }} checks {{ $labels.lb_path }}, and the readiness probe
          {{ $labels.probe_path }}. Pods affected: {{ $value }}.'
        runbook_url: docs/runbook.md#path-mismatch
        summary: GoogleHC path ≠ probe path
      expr: |
        topk by (cluster, target_namespace, target_workload, prober, lb_path) (1,
          count by (cluster, target_namespace, target_workload, prober, lb_path, probe_path) (
            (
              probelens_finding{finding="path-mismatch"}
              unless on (cluster, target_namespace, target_workload)
              probelens_target_verdict{verdict="agree"}
            ) or (
              probelens_finding{finding="path-mismatch"}
              and probelens_finding{finding="path-mismatch"} offset 10m
            )
          )
        )
      for: 1m
      labels:
        severity: warning
    - alert: ProbelensStatusMismatch
      annotations:
        description: '{{ with $labels.target_namespace }}{{ . }}/{{ end }}{{ $labels.target_workload
          }}: {{ $labels.prober }} fails on {{ $labels.lb_path }}, while readiness passes
          on {{ $labels.probe_path }}. Pods affected: {{ $value }}.'
        runbook_url: docs/runbook.md#status-mismatch
        summary: The load balancer's check fails while the readiness probe passes
      expr: |
        topk by (cluster, target_namespace, target_workload, prober, lb_path) (1,
          count by (cluster, target_namespace, target_workload, prober, lb_path, probe_path) (
            probelens_finding{finding="status-mismatch"}
            and probelens_finding{finding="status-mismatch"} offset 2m
          )
        )
      for: 30s
      labels:
        severity: critical
    - alert: ProbelensProtocolMismatch
      annotations:
        description: '{{ with $labels.target_namespace }}{{ . }}/{{ end }}{{ $labels.target_workload
          }}: {{ $labels.prober }} and the app differ on TLS or HTTP/2. Checked path:
          {{ $labels.lb_path }}. Readiness path: {{ $labels.probe_path }}. Pods affected:
          {{ $value }}.'
        runbook_url: docs/runbook.md#protocol-mismatch
        summary: The load balancer's check speaks the wrong protocol
      expr: |
        topk by (cluster, target_namespace, target_workload, prober, lb_path) (1,
          count by (cluster, target_namespace, target_workload, prober, lb_path, probe_path) (
            probelens_finding{finding="protocol-mismatch"}
            and probelens_finding{finding="protocol-mismatch"} offset 2m
          )
        )
      for: 30s
      labels:
        severity: critical
    - alert: ProbelensUnreadyButLbHealthy
      annotations:
        description: '{{ with $labels.target_namespace }}{{ . }}/{{ end }}{{ $labels.target_workload
          }}: {{ $labels.prober }} passes on {{ $labels.lb_path }}, while readiness
          fails on {{ $labels.probe_path }}. Pods affected: {{ $value }}.'
        runbook_url: docs/runbook.md#unready-but-lb-healthy
        summary: Unready pods pass the load balancer's check
      expr: |
        topk by (cluster, target_namespace, target_workload, prober, lb_path) (1,
          count by (cluster, target_namespace, target_workload, prober, lb_path, probe_path) (
            probelens_finding{finding="unready-but-lb-healthy"}
            and probelens_finding{finding="unready-but-lb-healthy"} offset 3m
          )
        )
      for: 30s
      labels:
        severity: warning
    - alert: ProbelensCheckFailing
      annotations:
        description: '{{ with $labels.target_namespace }}{{ . }}/{{ end }}{{ $labels.target_workload
          }}: {{ $labels.prober }} fails on {{ $labels.lb_path }}, and readiness fails
          too or is not visible. Readiness path: {{ $labels.probe_path }}. Pods affected:
          {{ $value }}.'
        runbook_url: docs/runbook.md#lb-failing
        summary: The load balancer's check fails
      expr: |
        topk by (cluster, target_namespace, target_workload, prober, lb_path) (1,
          count by (cluster, target_namespace, target_workload, prober, lb_path, probe_path) (
            probelens_finding{finding="lb-failing"}
            and probelens_finding{finding="lb-failing"} offset 5m
          )
        )
      for: 30s
      labels:
        severity: critical
    - alert: ProbelensCheckSilent
      annotations:
        description: '{{ with $labels.target_namespace }}{{ . }}/{{ end }}{{ $labels.target_workload
          }}: {{ $labels.prober }} does not arrive, while the kubelet probes {{ $labels.probe_path
          }}. Pods affected: {{ $value }}.'
        runbook_url: docs/runbook.md#lb-silent
        summary: The load balancer's check does not arrive
      expr: |
        topk by (cluster, target_namespace, target_workload, prober, lb_path) (1,
          count by (cluster, target_namespace, target_workload, prober, lb_path, probe_path) (
            probelens_finding{finding="lb-silent", finding_severity="critical"}
            and probelens_finding{finding="lb-silent", finding_severity="critical"} offset 3m
          )
        )
      for: 30s
      labels:
        severity: critical
    - alert: ProbelensCheckFlapping
      annotations:
        description: '{{ with $labels.target_namespace }}{{ . }}/{{ end }}{{ $labels.target_workload
          }}: {{ $labels.prober }} passes only some of the time on {{ $labels.lb_path
          }}. Readiness path: {{ $labels.probe_path }}. Pods affected: {{ $value }}.'
        runbook_url: docs/runbook.md#lb-flapping
        summary: The load balancer's check keeps changing between pass and fail
      expr: |
        topk by (cluster, target_namespace, target_workload, prober, lb_path) (1,
          count by (cluster, target_namespace, target_workload, prober, lb_path, probe_path) (
            probelens_finding{finding="lb-flapping"}
            and probelens_finding{finding="lb-flapping"} offset 3m
          )
        )
      for: 30s
      labels:
        severity: warning
    - alert: ProbelensBlind
      annotations:
        description: '{{ with $labels.target_namespace }}{{ . }}/{{ end }}{{ $labels.target_workload
          }}: no pod shows a health check, so no other alert can fire for it. Pods affected:
          {{ $value }}.'
        runbook_url: docs/runbook.md#probelensblind
        summary: probelens sees no health checks
      expr: |
        count by (cluster, target_namespace, target_workload) (
          probelens_target_verdict{verdict="unknown", reason=~"no-checks|no-user-agent|stale|tls-unread"}
        )
        ==
        count by (cluster, target_namespace, target_workload) (probelens_target_verdict)
      for: 15m
      labels:
        severity: warning
    - alert: ProbelensSourceFailing
      annotations:
        description: '{{ $labels.job }}: the source {{ $labels.source }} fails, and
          /status gives the cause. Instances affected: {{ $value }}.'
        runbook_url: docs/runbook.md#probelenssourcefailing
        summary: probelens cannot read a source
      expr: |
        count by (cluster, job, source) (
          probelens_source_up == 0 and probelens_source_up offset 3m == 0
        )
      for: 2m
      labels:
        severity: warning
    - alert: ProbelensDown
      annotations:
        description: '{{ $labels.job }}: probelens has stopped answering. Instances
          affected: {{ $value }}.'
        runbook_url: docs/runbook.md#probelensdown
        summary: probelens cannot be scraped
      expr: |
        count by (cluster, job) (
          up == 0 and up offset 3m == 0
          and on (cluster, job, instance) last_over_time(probelens_build_info[6h])
        )
      for: 2m
      labels:
        severity: warning
---
apiVersion: monitoring.googleapis.com/v1
kind: PodMonitoring
metadata:
  name: probelens-agents
  namespace: "probelens"
  labels:
    app.kubernetes.io/instance: probelens
    app.kubernetes.io/name: probelens
spec:
  selector:
    matchLabels:
      app.kubernetes.io/instance: probelens
      app.kubernetes.io/name: probelens
  endpoints:
    - port: probelens
      interval: 30s
