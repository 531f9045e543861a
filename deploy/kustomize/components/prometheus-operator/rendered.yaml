# Made from the chart by deploy/generate. Do not edit.
---
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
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
  podMetricsEndpoints:
    - port: probelens
      interval: 30s
---
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: probelens-sidecars
  namespace: "probelens"
  labels:
    app.kubernetes.io/instance: probelens
    app.kubernetes.io/name: probelens
spec:
  namespaceSelector:
    any: true
  selector:
    matchLabels:
      probelens.io/sidecar: "true"
  podMetricsEndpoints:
    - port: probelens
      interval: 30s
---
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: probelens-watch
  namespace: "probelens"
  labels:
    app.kubernetes.io/instance: probelens
    app.kubernetes.io/name: probelens
spec:
  selector:
    matchLabels:
      app.kubernetes.io/instance: probelens
      app.kubernetes.io/name: probelens-watch
  podMetricsEndpoints:
    - port: probelens
      interval: 30s
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: probelens
  namespace: "probelens"
  labels:
    app.kubernetes.io/instance: probelens
    app.kubernetes.io/name: probelens
spec:
  groups:
  - interval: 30s
    name: probelens
    rules:
    - alert: ProbelensBackendFailing
      annotations:
        description: 'Service {{ with $labels.target_namespace }}{{ . }}/{{ end }}{{
          $labels.target_service }}, port {{ $labels.service_port }}, behind {{ $labels.frontend
          }} is failing{{ with $labels.stage }} at the {{ . }} stage{{ end }}{{ with
          $labels.reason }}: {{ . }}{{ end }}. {{ if $value }}Ready pods that fail the
          check: {{ $value }}. {{ end }}Run: probelens check {{ with $labels.target_namespace
          }}-n {{ . }} {{ end }}svc/{{ $labels.target_service }}'
        runbook_url: docs/runbook.md#probelensbackendfailing
        summary: A backend of the {{ if match "^aws" $labels.controller }}AWS {{ else
          if match "^azure" $labels.controller }}Azure {{ end }}load balancer is failing
      expr: |
        topk by (cluster, target_namespace, target_workload, reason) (1,
          0 * topk by (cluster, target_namespace, target_service, service_port) (1,
            max by (cluster, target_namespace, target_service, service_port, target_workload, reason, stage) (
              (count_over_time(probelens_backend_verdict{verdict="failing"}[90s]) or 0 * last_over_time(probelens_backend_verdict{verdict="failing"}[5m]))
              and on (cluster, target_namespace, target_service, service_port) (
                (
                  last_over_time(probelens_backend_verdict{verdict="failing"}[90s])
                  and on (cluster, target_namespace, target_service, service_port) last_over_time(probelens_backend_verdict{verdict="failing"}[90s] offset 90s)
                  and on (cluster, target_namespace, target_service, service_port) last_over_time(probelens_backend_verdict{verdict="failing"}[90s] offset 3m)
                  unless (
                    last_over_time(probelens_backend_verdict{verdict="failing"}[90s])
                    and on (cluster, job) last_over_time(probelens_build_info[90s] offset 10m)
                    unless on (cluster, target_namespace, target_service, service_port) last_over_time(probelens_backend_verdict[5m] offset 10m)
                  )
                ) or (
                  last_over_time(probelens_backend_verdict{verdict="failing"}[5m])
                  and on (cluster, target_namespace, target_service, service_port) last_over_time(ALERTS{alertname="ProbelensBackendFailing", alertstate="firing"}[2m])
                  unless on (cluster, target_namespace, target_service, service_port) last_over_time(probelens_backend_verdict{verdict=~"ok|at-risk"}[90s])
                  unless on (cluster, target_namespace, target_service, service_port) last_over_time(probelens_backend_verdict{reason="awaiting-load-balancer"}[90s])
                )
              )
            )
          )
          * on (cluster, target_namespace, target_service, service_port) group_left (frontend, controller) topk by (cluster, target_namespace, target_service, service_port) (1,
            group by (cluster, target_namespace, target_service, service_port, frontend, controller) (last_over_time(probelens_backend_info[5m]))
          ) + 1
        )
        * on (cluster, target_namespace, target_service, service_port) group_left () (
          sum by (cluster, target_namespace, target_service, service_port) (max by (cluster, target_namespace, target_service, service_port, target_workload) (last_over_time(probelens_backend_pods{state="failing"}[90s])))
          or 0 * group by (cluster, target_namespace, target_service, service_port) (last_over_time(probelens_backend_info[5m]))
        )
        unless on (cluster, target_namespace, target_workload) (
          last_over_time(ALERTS{alertname=~"Probelens.+", prober!="", severity="critical", alertstate="firing"}[5m])
          unless on (cluster, target_namespace, target_workload) last_over_time(ALERTS{alertname="ProbelensBackendFailing", alertstate="firing"}[2m])
        )
      labels:
        severity: critical
    - alert: ProbelensPathMismatch
      annotations:
        description: '{{ with $labels.target_namespace }}{{ . }}/{{ end }}{{ $labels.target_workload
          }}: {{ $labels.prober }} checks {{ $labels.lb_path }}, and the readiness probe
          {{ $labels.probe_path }}. Pods affected: {{ $value }}. Run: probelens check
          {{ with $labels.target_namespace }}-n {{ . }} {{ end }}deploy/{{ $labels.target_workload
          }}'
        runbook_url: docs/runbook.md#path-mismatch
        summary: '{{ if eq $labels.prober "google-hc" }}GoogleHC{{ else if match "^aws"
          $labels.prober }}AWS health check{{ else if match "^azure" $labels.prober
          }}Azure health probe{{ else }}{{ $labels.prober }}{{ end }} path ≠ probe path'
      expr: |
        topk by (cluster, target_namespace, target_workload, prober, lb_path) (1,
          count by (cluster, target_namespace, target_workload, prober, lb_path, probe_path) (
            (
              last_over_time(probelens_finding{finding="path-mismatch", finding_severity!="info"}[90s])
              and on (cluster, target_namespace, target_pod) last_over_time(probelens_finding{finding="path-mismatch", finding_severity!="info"}[90s] offset 75s)
              and on (cluster, target_namespace, target_pod) last_over_time(probelens_finding{finding="path-mismatch", finding_severity!="info"}[90s] offset 150s)
              unless on (cluster, target_namespace, target_workload) last_over_time(probelens_target_verdict{verdict="agree"}[90s])
            ) or (
              last_over_time(probelens_finding{finding="path-mismatch", finding_severity!="info"}[90s])
              and on (cluster, target_namespace, target_pod) last_over_time(probelens_finding{finding="path-mismatch", finding_severity!="info"}[90s] offset 345s)
              and on (cluster, target_namespace, target_pod) last_over_time(probelens_finding{finding="path-mismatch", finding_severity!="info"}[90s] offset 690s)
            )
          )
        )
      labels:
        severity: warning
    - alert: ProbelensStatusMismatch
      annotations:
        description: '{{ with $labels.target_namespace }}{{ . }}/{{ end }}{{ $labels.target_workload
          }}: {{ $labels.prober }} fails on {{ $labels.lb_path }}, while readiness passes
          on {{ $labels.probe_path }}. Pods affected: {{ $value }}. Run: probelens check
          {{ with $labels.target_namespace }}-n {{ . }} {{ end }}deploy/{{ $labels.target_workload
          }}'
        runbook_url: docs/runbook.md#status-mismatch
        summary: The {{ if match "^aws" $labels.prober }}AWS {{ else if match "^azure"
          $labels.prober }}Azure {{ end }}load balancer's check fails while the readiness
          probe passes
      expr: |
        topk by (cluster, target_namespace, target_workload, prober, lb_path) (1,
          count by (cluster, target_namespace, target_workload, prober, lb_path, probe_path) (
            (
              last_over_time(probelens_finding{finding="status-mismatch", finding_severity="critical"}[90s])
              and on (cluster, target_namespace, target_pod) last_over_time(probelens_finding{finding="status-mismatch", finding_severity="critical"}[90s] offset 105s)
              and on (cluster, target_namespace, target_pod) last_over_time(probelens_finding{finding="status-mismatch", finding_severity="critical"}[90s] offset 210s)
            ) or (
              (
                last_over_time(probelens_finding{finding="status-mismatch", finding_severity="critical"}[90s])
                and on (cluster, target_namespace, target_pod) last_over_time(probelens_finding{finding_severity="critical"}[90s] offset 210s)
                or (
                  (
                    last_over_time(probelens_finding{finding="status-mismatch", finding_severity="critical"}[90s])
                    or (
                      last_over_time(probelens_finding{finding="status-mismatch", finding_severity="critical"}[5m])
                      unless on (cluster, target_namespace, target_workload) last_over_time(probelens_finding{finding_severity="critical"}[90s])
                    )
                  )
                  unless on (cluster, target_namespace, target_workload, prober) last_over_time(probelens_check_passing[90s]) == 1
                )
              )
              and on (cluster, target_namespace, target_workload) last_over_time(ALERTS{alertname=~"Probelens.+", prober!="", severity="critical", alertstate="firing"}[2m])
              unless on (cluster, target_namespace, target_workload) (
                last_over_time(probelens_finding{finding!="status-mismatch", finding_severity="critical"}[90s])
                and on (cluster, target_namespace, target_pod, finding) last_over_time(probelens_finding{finding!="status-mismatch", finding_severity="critical"}[90s] offset 210s)
                and on (cluster, target_namespace, target_workload) last_over_time(ALERTS{alertname=~"Probelens.+", prober!="", severity="critical", alertname!="ProbelensStatusMismatch", alertstate="firing"}[2m])
              )
            )
          )
        )
        unless on (cluster, target_namespace, target_workload) last_over_time(ALERTS{alertname="ProbelensBackendFailing", alertstate="firing"}[2m])
        unless on (cluster, target_namespace, target_workload) (
          last_over_time(probelens_backend_verdict{verdict="at-risk", reason="pods-failing"}[90s])
          and on (cluster, job, instance) min_over_time(probelens_source_up[90s]) == 1
        )
      labels:
        severity: critical
    - alert: ProbelensProtocolMismatch
      annotations:
        description: '{{ with $labels.target_namespace }}{{ . }}/{{ end }}{{ $labels.target_workload
          }}: {{ $labels.prober }} and the app differ on TLS or HTTP/2. Checked path:
          {{ $labels.lb_path }}. Readiness path: {{ $labels.probe_path }}. Pods affected:
          {{ $value }}. Run: probelens check {{ with $labels.target_namespace }}-n {{
          . }} {{ end }}deploy/{{ $labels.target_workload }}'
        runbook_url: docs/runbook.md#protocol-mismatch
        summary: The {{ if match "^aws" $labels.prober }}AWS {{ else if match "^azure"
          $labels.prober }}Azure {{ end }}load balancer's check speaks the wrong protocol
      expr: |
        topk by (cluster, target_namespace, target_workload, prober, lb_path) (1,
          count by (cluster, target_namespace, target_workload, prober, lb_path, probe_path) (
            (
              last_over_time(probelens_finding{finding="protocol-mismatch", finding_severity="critical"}[90s])
              and on (cluster, target_namespace, target_pod) last_over_time(probelens_finding{finding="protocol-mismatch", finding_severity="critical"}[90s] offset 105s)
              and on (cluster, target_namespace, target_pod) last_over_time(probelens_finding{finding="protocol-mismatch", finding_severity="critical"}[90s] offset 210s)
            ) or (
              (
                last_over_time(probelens_finding{finding="protocol-mismatch", finding_severity="critical"}[90s])
                and on (cluster, target_namespace, target_pod) last_over_time(probelens_finding{finding_severity="critical"}[90s] offset 210s)
                or (
                  (
                    last_over_time(probelens_finding{finding="protocol-mismatch", finding_severity="critical"}[90s])
                    or (
                      last_over_time(probelens_finding{finding="protocol-mismatch", finding_severity="critical"}[5m])
                      unless on (cluster, target_namespace, target_workload) last_over_time(probelens_finding{finding_severity="critical"}[90s])
                    )
                  )
                  unless on (cluster, target_namespace, target_workload, prober) last_over_time(probelens_check_passing[90s]) == 1
                )
              )
              and on (cluster, target_namespace, target_workload) last_over_time(ALERTS{alertname=~"Probelens.+", prober!="", severity="critical", alertstate="firing"}[2m])
              unless on (cluster, target_namespace, target_workload) (
                last_over_time(probelens_finding{finding!="protocol-mismatch", finding_severity="critical"}[90s])
                and on (cluster, target_namespace, target_pod, finding) last_over_time(probelens_finding{finding!="protocol-mismatch", finding_severity="critical"}[90s] offset 210s)
                and on (cluster, target_namespace, target_workload) last_over_time(ALERTS{alertname=~"Probelens.+", prober!="", severity="critical", alertname!="ProbelensProtocolMismatch", alertstate="firing"}[2m])
              )
            )
          )
        )
        unless on (cluster, target_namespace, target_workload) last_over_time(ALERTS{alertname="ProbelensBackendFailing", alertstate="firing"}[2m])
        unless on (cluster, target_namespace, target_workload) (
          last_over_time(probelens_backend_verdict{verdict="at-risk", reason="pods-failing"}[90s])
          and on (cluster, job, instance) min_over_time(probelens_source_up[90s]) == 1
        )
      labels:
        severity: critical
    - alert: ProbelensCheckSlow
      annotations:
        description: '{{ with $labels.target_namespace }}{{ . }}/{{ end }}{{ $labels.target_workload
          }}: {{ $labels.prober }} gives up on {{ $labels.lb_path }} before the answer
          comes. Pods affected: {{ $value }}. Run: probelens check {{ with $labels.target_namespace
          }}-n {{ . }} {{ end }}deploy/{{ $labels.target_workload }}'
        runbook_url: docs/runbook.md#slow-check
        summary: The app answers the {{ if match "^aws" $labels.prober }}AWS {{ else
          if match "^azure" $labels.prober }}Azure {{ end }}load balancer's check too
          late
      expr: |
        topk by (cluster, target_namespace, target_workload, prober, lb_path) (1,
          count by (cluster, target_namespace, target_workload, prober, lb_path, probe_path) (
            (
              last_over_time(probelens_finding{finding="slow-check", finding_severity="critical"}[90s])
              and on (cluster, target_namespace, target_pod) last_over_time(probelens_finding{finding="slow-check", finding_severity="critical"}[90s] offset 105s)
              and on (cluster, target_namespace, target_pod) last_over_time(probelens_finding{finding="slow-check", finding_severity="critical"}[90s] offset 210s)
            ) or (
              (
                last_over_time(probelens_finding{finding="slow-check", finding_severity="critical"}[90s])
                and on (cluster, target_namespace, target_pod) last_over_time(probelens_finding{finding_severity="critical"}[90s] offset 210s)
                or (
                  (
                    last_over_time(probelens_finding{finding="slow-check", finding_severity="critical"}[90s])
                    or (
                      last_over_time(probelens_finding{finding="slow-check", finding_severity="critical"}[5m])
                      unless on (cluster, target_namespace, target_workload) last_over_time(probelens_finding{finding_severity="critical"}[90s])
                    )
                  )
                  unless on (cluster, target_namespace, target_workload, prober) last_over_time(probelens_check_passing[90s]) == 1
                )
              )
              and on (cluster, target_namespace, target_workload) last_over_time(ALERTS{alertname=~"Probelens.+", prober!="", severity="critical", alertstate="firing"}[2m])
              unless on (cluster, target_namespace, target_workload) (
                last_over_time(probelens_finding{finding!="slow-check", finding_severity="critical"}[90s])
                and on (cluster, target_namespace, target_pod, finding) last_over_time(probelens_finding{finding!="slow-check", finding_severity="critical"}[90s] offset 210s)
                and on (cluster, target_namespace, target_workload) last_over_time(ALERTS{alertname=~"Probelens.+", prober!="", severity="critical", alertname!="ProbelensCheckSlow", alertstate="firing"}[2m])
              )
            )
          )
        )
        unless on (cluster, target_namespace, target_workload) last_over_time(ALERTS{alertname="ProbelensBackendFailing", alertstate="firing"}[2m])
        unless on (cluster, target_namespace, target_workload) (
          last_over_time(probelens_backend_verdict{verdict="at-risk", reason="pods-failing"}[90s])
          and on (cluster, job, instance) min_over_time(probelens_source_up[90s]) == 1
        )
      labels:
        severity: critical
    - alert: ProbelensNotListening
      annotations:
        description: '{{ with $labels.target_namespace }}{{ . }}/{{ end }}{{ $labels.target_workload
          }}: {{ $labels.prober }} cannot connect to the checked port at the pod''s
          address. Pods affected: {{ $value }}. Run: probelens check {{ with $labels.target_namespace
          }}-n {{ . }} {{ end }}deploy/{{ $labels.target_workload }}'
        runbook_url: docs/runbook.md#not-listening
        summary: Nothing answers the {{ if match "^aws" $labels.prober }}AWS {{ else
          if match "^azure" $labels.prober }}Azure {{ end }}load balancer's check
      expr: |
        topk by (cluster, target_namespace, target_workload, prober, lb_path) (1,
          count by (cluster, target_namespace, target_workload, prober, lb_path, probe_path) (
            (
              last_over_time(probelens_finding{finding="not-listening", finding_severity="critical"}[90s])
              and on (cluster, target_namespace, target_pod) last_over_time(probelens_finding{finding="not-listening", finding_severity="critical"}[90s] offset 195s)
              and on (cluster, target_namespace, target_pod) last_over_time(probelens_finding{finding="not-listening", finding_severity="critical"}[90s] offset 390s)
            ) or (
              (
                last_over_time(probelens_finding{finding="not-listening", finding_severity="critical"}[90s])
                and on (cluster, target_namespace, target_pod) last_over_time(probelens_finding{finding_severity="critical"}[90s] offset 210s)
                or (
                  (
                    last_over_time(probelens_finding{finding="not-listening", finding_severity="critical"}[90s])
                    or (
                      last_over_time(probelens_finding{finding="not-listening", finding_severity="critical"}[5m])
                      unless on (cluster, target_namespace, target_workload) last_over_time(probelens_finding{finding_severity="critical"}[90s])
                    )
                  )
                  unless on (cluster, target_namespace, target_workload, prober) last_over_time(probelens_check_passing[90s]) == 1
                )
              )
              and on (cluster, target_namespace, target_workload) last_over_time(ALERTS{alertname=~"Probelens.+", prober!="", severity="critical", alertstate="firing"}[2m])
              unless on (cluster, target_namespace, target_workload) (
                last_over_time(probelens_finding{finding!="not-listening", finding_severity="critical"}[90s])
                and on (cluster, target_namespace, target_pod, finding) last_over_time(probelens_finding{finding!="not-listening", finding_severity="critical"}[90s] offset 210s)
                and on (cluster, target_namespace, target_workload) last_over_time(ALERTS{alertname=~"Probelens.+", prober!="", severity="critical", alertname!="ProbelensNotListening", alertstate="firing"}[2m])
              )
            )
          )
        )
        unless on (cluster, target_namespace, target_workload) last_over_time(ALERTS{alertname="ProbelensBackendFailing", alertstate="firing"}[2m])
        unless on (cluster, target_namespace, target_workload) (
          last_over_time(probelens_backend_verdict{verdict="at-risk", reason="pods-failing"}[90s])
          and on (cluster, job, instance) min_over_time(probelens_source_up[90s]) == 1
        )
      labels:
        severity: critical
    - alert: ProbelensCheckFailing
      annotations:
        description: '{{ with $labels.target_namespace }}{{ . }}/{{ end }}{{ $labels.target_workload
          }}: {{ $labels.prober }} fails on {{ $labels.lb_path }}, and readiness fails
          too or is not visible. Readiness path: {{ $labels.probe_path }}. Pods affected:
          {{ $value }}. Run: probelens check {{ with $labels.target_namespace }}-n {{
          . }} {{ end }}deploy/{{ $labels.target_workload }}'
        runbook_url: docs/runbook.md#lb-failing
        summary: The {{ if match "^aws" $labels.prober }}AWS {{ else if match "^azure"
          $labels.prober }}Azure {{ end }}load balancer's check fails
      expr: |
        topk by (cluster, target_namespace, target_workload, prober, lb_path) (1,
          count by (cluster, target_namespace, target_workload, prober, lb_path, probe_path) (
            (
              last_over_time(probelens_finding{finding="lb-failing", finding_severity="critical"}[90s])
              and on (cluster, target_namespace, target_pod) last_over_time(probelens_finding{finding="lb-failing", finding_severity="critical"}[90s] offset 195s)
              and on (cluster, target_namespace, target_pod) last_over_time(probelens_finding{finding="lb-failing", finding_severity="critical"}[90s] offset 390s)
            ) or (
              (
                last_over_time(probelens_finding{finding="lb-failing", finding_severity="critical"}[90s])
                and on (cluster, target_namespace, target_pod) last_over_time(probelens_finding{finding_severity="critical"}[90s] offset 210s)
                or (
                  (
                    last_over_time(probelens_finding{finding="lb-failing", finding_severity="critical"}[90s])
                    or (
                      last_over_time(probelens_finding{finding="lb-failing", finding_severity="critical"}[5m])
                      unless on (cluster, target_namespace, target_workload) last_over_time(probelens_finding{finding_severity="critical"}[90s])
                    )
                  )
                  unless on (cluster, target_namespace, target_workload, prober) last_over_time(probelens_check_passing[90s]) == 1
                )
              )
              and on (cluster, target_namespace, target_workload) last_over_time(ALERTS{alertname=~"Probelens.+", prober!="", severity="critical", alertstate="firing"}[2m])
              unless on (cluster, target_namespace, target_workload) (
                last_over_time(probelens_finding{finding!="lb-failing", finding_severity="critical"}[90s])
                and on (cluster, target_namespace, target_pod, finding) last_over_time(probelens_finding{finding!="lb-failing", finding_severity="critical"}[90s] offset 210s)
                and on (cluster, target_namespace, target_workload) last_over_time(ALERTS{alertname=~"Probelens.+", prober!="", severity="critical", alertname!="ProbelensCheckFailing", alertstate="firing"}[2m])
              )
            )
          )
        )
        unless on (cluster, target_namespace, target_workload) last_over_time(ALERTS{alertname="ProbelensBackendFailing", alertstate="firing"}[2m])
        unless on (cluster, target_namespace, target_workload) (
          last_over_time(probelens_backend_verdict{verdict="at-risk", reason="pods-failing"}[90s])
          and on (cluster, job, instance) min_over_time(probelens_source_up[90s]) == 1
        )
      labels:
        severity: critical
    - alert: ProbelensCheckSilent
      annotations:
        description: '{{ with $labels.target_namespace }}{{ . }}/{{ end }}{{ $labels.target_workload
          }}: {{ $labels.prober }} does not arrive, while the kubelet probes {{ $labels.probe_path
          }}. Pods affected: {{ $value }}. Run: probelens check {{ with $labels.target_namespace
          }}-n {{ . }} {{ end }}deploy/{{ $labels.target_workload }}{{ if eq $labels.prober
          "google-hc" }} --cloud{{ end }}'
        runbook_url: docs/runbook.md#lb-silent
        summary: The {{ if match "^aws" $labels.prober }}AWS {{ else if match "^azure"
          $labels.prober }}Azure {{ end }}load balancer's check does not arrive
      expr: |
        topk by (cluster, target_namespace, target_workload, prober, lb_path) (1,
          count by (cluster, target_namespace, target_workload, prober, lb_path, probe_path) (
            (
              last_over_time(probelens_finding{finding="lb-silent", finding_severity="critical"}[90s])
              and on (cluster, target_namespace, target_pod) last_over_time(probelens_finding{finding="lb-silent", finding_severity="critical"}[90s] offset 135s)
              and on (cluster, target_namespace, target_pod) last_over_time(probelens_finding{finding="lb-silent", finding_severity="critical"}[90s] offset 270s)
            ) or (
              (
                last_over_time(probelens_finding{finding="lb-silent", finding_severity="critical"}[90s])
                and on (cluster, target_namespace, target_pod) last_over_time(probelens_finding{finding_severity="critical"}[90s] offset 210s)
                or (
                  (
                    last_over_time(probelens_finding{finding="lb-silent", finding_severity="critical"}[90s])
                    or (
                      last_over_time(probelens_finding{finding="lb-silent", finding_severity="critical"}[5m])
                      unless on (cluster, target_namespace, target_workload) last_over_time(probelens_finding{finding_severity="critical"}[90s])
                    )
                  )
                  unless on (cluster, target_namespace, target_workload, prober) last_over_time(probelens_check_passing[90s]) == 1
                )
              )
              and on (cluster, target_namespace, target_workload) last_over_time(ALERTS{alertname=~"Probelens.+", prober!="", severity="critical", alertstate="firing"}[2m])
              unless on (cluster, target_namespace, target_workload) (
                last_over_time(probelens_finding{finding!="lb-silent", finding_severity="critical"}[90s])
                and on (cluster, target_namespace, target_pod, finding) last_over_time(probelens_finding{finding!="lb-silent", finding_severity="critical"}[90s] offset 210s)
                and on (cluster, target_namespace, target_workload) last_over_time(ALERTS{alertname=~"Probelens.+", prober!="", severity="critical", alertname!="ProbelensCheckSilent", alertstate="firing"}[2m])
              )
            )
          )
        )
        unless on (cluster, target_namespace, target_workload) last_over_time(ALERTS{alertname="ProbelensBackendFailing", alertstate="firing"}[2m])
        unless on (cluster, target_namespace, target_workload) (
          last_over_time(probelens_backend_verdict{verdict="at-risk", reason="pods-failing"}[90s])
          and on (cluster, job, instance) min_over_time(probelens_source_up[90s]) == 1
        )
      labels:
        severity: critical
    - alert: ProbelensUnreadyButLbHealthy
      annotations:
        description: '{{ with $labels.target_namespace }}{{ . }}/{{ end }}{{ $labels.target_workload
          }}: {{ $labels.prober }} passes on {{ $labels.lb_path }}, while readiness
          fails on {{ $labels.probe_path }}. Pods affected: {{ $value }}. Run: probelens
          check {{ with $labels.target_namespace }}-n {{ . }} {{ end }}deploy/{{ $labels.target_workload
          }}'
        runbook_url: docs/runbook.md#unready-but-lb-healthy
        summary: Unready pods pass the {{ if match "^aws" $labels.prober }}AWS {{ else
          if match "^azure" $labels.prober }}Azure {{ end }}load balancer's check
      expr: |
        topk by (cluster, target_namespace, target_workload, prober, lb_path) (1,
          count by (cluster, target_namespace, target_workload, prober, lb_path, probe_path) (
            last_over_time(probelens_finding{finding="unready-but-lb-healthy", finding_severity!="info"}[90s])
            and on (cluster, target_namespace, target_pod) last_over_time(probelens_finding{finding="unready-but-lb-healthy", finding_severity!="info"}[90s] offset 135s)
            and on (cluster, target_namespace, target_pod) last_over_time(probelens_finding{finding="unready-but-lb-healthy", finding_severity!="info"}[90s] offset 270s)
          )
        )
      labels:
        severity: warning
    - alert: ProbelensCheckFlapping
      annotations:
        description: '{{ with $labels.target_namespace }}{{ . }}/{{ end }}{{ $labels.target_workload
          }}: {{ $labels.prober }} passes only some of the time on {{ $labels.lb_path
          }}. Readiness path: {{ $labels.probe_path }}. Pods affected: {{ $value }}.
          Run: probelens check {{ with $labels.target_namespace }}-n {{ . }} {{ end
          }}deploy/{{ $labels.target_workload }}'
        runbook_url: docs/runbook.md#lb-flapping
        summary: The {{ if match "^aws" $labels.prober }}AWS {{ else if match "^azure"
          $labels.prober }}Azure {{ end }}load balancer's check keeps changing between
          pass and fail
      expr: |
        topk by (cluster, target_namespace, target_workload, prober, lb_path) (1,
          count by (cluster, target_namespace, target_workload, prober, lb_path, probe_path) (
            last_over_time(probelens_finding{finding="lb-flapping", finding_severity!="info"}[90s])
            and on (cluster, target_namespace, target_pod) last_over_time(probelens_finding{finding="lb-flapping", finding_severity!="info"}[90s] offset 135s)
            and on (cluster, target_namespace, target_pod) last_over_time(probelens_finding{finding="lb-flapping", finding_severity!="info"}[90s] offset 270s)
          )
        )
      labels:
        severity: warning
    - alert: ProbelensBackendAtRisk
      annotations:
        description: 'Service {{ with $labels.target_namespace }}{{ . }}/{{ end }}{{
          $labels.target_service }}, port {{ $labels.service_port }}, behind {{ $labels.frontend
          }} is at risk{{ with $labels.stage }} at the {{ . }} stage{{ end }}{{ with
          $labels.reason }}: {{ . }}{{ end }}. {{ if $value }}Ready pods that fail the
          check: {{ $value }}. {{ end }}Run: probelens check {{ with $labels.target_namespace
          }}-n {{ . }} {{ end }}svc/{{ $labels.target_service }}'
        runbook_url: docs/runbook.md#probelensbackendatrisk
        summary: A backend may come to fail the {{ if match "^aws" $labels.controller
          }}AWS {{ else if match "^azure" $labels.controller }}Azure {{ end }}load balancer's
          health check
      expr: |
        topk by (cluster, target_namespace, target_workload, reason) (1,
          0 * topk by (cluster, target_namespace, target_service, service_port) (1,
            max by (cluster, target_namespace, target_service, service_port, target_workload, reason, stage) (
              count_over_time(probelens_backend_verdict{verdict="at-risk"}[90s])
              and on (cluster, target_namespace, target_service, service_port) (
                last_over_time(probelens_backend_verdict{verdict="at-risk", reason="pods-failing"}[90s])
                or last_over_time(probelens_backend_verdict{verdict="at-risk"}[90s] offset 10m)
              )
            )
          )
          * on (cluster, target_namespace, target_service, service_port) group_left (frontend, controller) topk by (cluster, target_namespace, target_service, service_port) (1,
            group by (cluster, target_namespace, target_service, service_port, frontend, controller) (last_over_time(probelens_backend_info[5m]))
          ) + 1
        )
        * on (cluster, target_namespace, target_service, service_port) group_left () (
          sum by (cluster, target_namespace, target_service, service_port) (max by (cluster, target_namespace, target_service, service_port, target_workload) (last_over_time(probelens_backend_pods{state="failing"}[90s])))
          or 0 * group by (cluster, target_namespace, target_service, service_port) (last_over_time(probelens_backend_info[5m]))
        )
        unless on (cluster, target_namespace, target_workload) last_over_time(ALERTS{alertname=~"Probelens.+", prober!="", alertstate="firing"}[2m])
      for: 5m
      labels:
        severity: warning
    - alert: ProbelensBlind
      annotations:
        description: '{{ with $labels.target_namespace }}{{ . }}/{{ end }}{{ $labels.target_workload
          }}: no pod shows a health check, so no other alert can fire for it. This ends
          by itself within an hour. Pods affected: {{ $value }}. Run: probelens check
          {{ with $labels.target_namespace }}-n {{ . }} {{ end }}deploy/{{ $labels.target_workload
          }}'
        runbook_url: docs/runbook.md#probelensblind
        summary: probelens sees no health checks
      expr: |
        count by (cluster, target_namespace, target_workload) (
          last_over_time(probelens_target_verdict{reason=~"no-checks|no-user-agent|stale|tls-unread"}[90s])
          unless on (cluster, target_namespace, target_workload) last_over_time(probelens_target_verdict{reason!~"no-checks|no-user-agent|stale|tls-unread"}[90s])
          unless on (cluster, target_namespace, target_workload) last_over_time(probelens_backend_verdict{verdict!="unknown"}[90s])
          unless on (cluster, target_namespace, target_workload) (
            last_over_time(probelens_target_verdict{reason=~"no-checks|no-user-agent|stale|tls-unread"}[60m] offset 60m)
            unless on (cluster, target_namespace, target_workload) last_over_time(probelens_target_verdict{verdict!="unknown"}[5m] offset 60m)
          )
        )
      for: 15m
      labels:
        severity: warning
    - alert: ProbelensSourceFailing
      annotations:
        description: '{{ $labels.job }}: the source {{ $labels.source }} fails, and
          /status gives the cause. Instances affected: {{ $value }}. Run: probelens
          explain ProbelensSourceFailing'
        runbook_url: docs/runbook.md#probelenssourcefailing
        summary: probelens cannot read a source
      expr: |
        count by (cluster, job, source) (
          max_over_time(probelens_source_up[5m]) == 0
          and last_over_time(probelens_source_up[90s])
          and last_over_time(probelens_source_up[90s] offset 5m)
        )
      labels:
        severity: warning
    - alert: ProbelensDown
      annotations:
        description: '{{ $labels.job }}: probelens has stopped answering. Instances
          affected: {{ $value }}. Run: probelens explain ProbelensDown'
        runbook_url: docs/runbook.md#probelensdown
        summary: probelens cannot be scraped
      expr: |
        count by (cluster, job) (
          max_over_time(up[5m]) == 0
          and last_over_time(up[90s])
          and last_over_time(up[90s] offset 5m)
          and on (cluster, job, instance) last_over_time(probelens_build_info[360m])
        )
        or group by (cluster, job) (
          last_over_time(probelens_backend_verdict[60m])
          unless on (cluster, job) last_over_time(probelens_build_info[5m])
        )
      labels:
        severity: warning
