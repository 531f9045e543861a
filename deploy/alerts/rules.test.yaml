# promtool test rules deploy/alerts/rules.test.yaml
# The labels and words of each alert. tests/servers/alerts/scenes.rs tests when they fire.
rule_files: [rules.yaml]
evaluation_interval: 1m

tests:
  - name: the most common readiness path is named
    interval: 1m
    input_series:
      - series: probelens_finding{finding="path-mismatch", finding_severity="warning", prober="google-hc", lb_path="/", probe_path="/ping", target_namespace="shop", target_workload="web", target_pod="web-0"}
        values: 1x20
      - series: probelens_finding{finding="path-mismatch", finding_severity="warning", prober="google-hc", lb_path="/", probe_path="/ping", target_namespace="shop", target_workload="web", target_pod="web-1"}
        values: 1x20
      - series: probelens_finding{finding="path-mismatch", finding_severity="warning", prober="google-hc", lb_path="/", probe_path="/ping,/started", target_namespace="shop", target_workload="web", target_pod="web-2"}
        values: 1x20
    alert_rule_test:
      - eval_time: 7m
        alertname: ProbelensPathMismatch
        exp_alerts:
          - exp_labels: {severity: warning, target_namespace: shop, target_workload: web, prober: google-hc, lb_path: /, probe_path: /ping}
            exp_annotations:
              summary: GoogleHC path ≠ probe path
              description: "shop/web: google-hc checks /, and the readiness probe /ping. Pods affected: 2. Run: probelens check -n shop deploy/web"
              runbook_url: docs/runbook.md#path-mismatch

  - name: a path mismatch on AWS
    interval: 1m
    input_series:
      - series: probelens_finding{finding="path-mismatch", finding_severity="warning", prober="aws-elb", lb_path="/", probe_path="/ping", target_namespace="shop", target_workload="web", target_pod="web-0"}
        values: 1x20
    alert_rule_test:
      - eval_time: 7m
        alertname: ProbelensPathMismatch
        exp_alerts:
          - exp_labels: {severity: warning, target_namespace: shop, target_workload: web, prober: aws-elb, lb_path: /, probe_path: /ping}
            exp_annotations:
              summary: AWS health check path ≠ probe path
              description: "shop/web: aws-elb checks /, and the readiness probe /ping. Pods affected: 1. Run: probelens check -n shop deploy/web"
              runbook_url: docs/runbook.md#path-mismatch

  - name: a sidecar on Azure that knows no namespace
    interval: 1m
    input_series:
      - series: probelens_finding{finding="status-mismatch", finding_severity="critical", prober="azure-lb", lb_path="/", probe_path="/ping", target_workload="web", target_pod="web-0"}
        values: 1x20
    alert_rule_test:
      - eval_time: 7m
        alertname: ProbelensStatusMismatch
        exp_alerts:
          - exp_labels: {severity: critical, target_workload: web, prober: azure-lb, lb_path: /, probe_path: /ping}
            exp_annotations:
              summary: The Azure load balancer's check fails while the readiness probe passes
              description: "web: azure-lb fails on /, while readiness passes on /ping. Pods affected: 1. Run: probelens check deploy/web"
              runbook_url: docs/runbook.md#status-mismatch

  - name: status-mismatch
    interval: 1m
    input_series:
      - series: probelens_finding{finding="status-mismatch", finding_severity="critical", prober="google-hc", lb_path="/", probe_path="/ping", target_namespace="shop", target_workload="web", target_pod="web-0"}
        values: 1x20
    alert_rule_test:
      - eval_time: 7m
        alertname: ProbelensStatusMismatch
        exp_alerts:
          - exp_labels: {severity: critical, target_namespace: shop, target_workload: web, prober: google-hc, lb_path: /, probe_path: /ping}
            exp_annotations:
              summary: The load balancer's check fails while the readiness probe passes
              description: "shop/web: google-hc fails on /, while readiness passes on /ping. Pods affected: 1. Run: probelens check -n shop deploy/web"
              runbook_url: docs/runbook.md#status-mismatch

  - name: protocol-mismatch
    interval: 1m
    input_series:
      - series: probelens_finding{finding="protocol-mismatch", finding_severity="critical", prober="google-hc", lb_path="none", probe_path="/ping", target_namespace="shop", target_workload="web", target_pod="web-0"}
        values: 1x20
    alert_rule_test:
      - eval_time: 7m
        alertname: ProbelensProtocolMismatch
        exp_alerts:
          - exp_labels: {severity: critical, target_namespace: shop, target_workload: web, prober: google-hc, lb_path: none, probe_path: /ping}
            exp_annotations:
              summary: The load balancer's check speaks the wrong protocol
              description: "shop/web: google-hc and the app differ on TLS or HTTP/2. Checked path: none. Readiness path: /ping. Pods affected: 1. Run: probelens check -n shop deploy/web"
              runbook_url: docs/runbook.md#protocol-mismatch

  - name: slow-check
    interval: 1m
    input_series:
      - series: probelens_finding{finding="slow-check", finding_severity="critical", prober="google-hc", lb_path="/", probe_path="/ping", target_namespace="shop", target_workload="web", target_pod="web-0"}
        values: 1x20
    alert_rule_test:
      - eval_time: 7m
        alertname: ProbelensCheckSlow
        exp_alerts:
          - exp_labels: {severity: critical, target_namespace: shop, target_workload: web, prober: google-hc, lb_path: /, probe_path: /ping}
            exp_annotations:
              summary: The app answers the load balancer's check too late
              description: "shop/web: google-hc gives up on / before the answer comes. Pods affected: 1. Run: probelens check -n shop deploy/web"
              runbook_url: docs/runbook.md#slow-check

  - name: not-listening
    interval: 1m
    input_series:
      - series: probelens_finding{finding="not-listening", finding_severity="critical", prober="google-hc", lb_path="none", probe_path="/ping", target_namespace="shop", target_workload="web", target_pod="web-0"}
        values: 1x20
    alert_rule_test:
      - eval_time: 7m
        alertname: ProbelensNotListening
        exp_alerts:
          - exp_labels: {severity: critical, target_namespace: shop, target_workload: web, prober: google-hc, lb_path: none, probe_path: /ping}
            exp_annotations:
              summary: Nothing answers the load balancer's check
              description: "shop/web: google-hc cannot connect to the checked port at the pod's address. Pods affected: 1. Run: probelens check -n shop deploy/web"
              runbook_url: docs/runbook.md#not-listening

  - name: unready-but-lb-healthy
    interval: 1m
    input_series:
      - series: probelens_finding{finding="unready-but-lb-healthy", finding_severity="warning", prober="google-hc", lb_path="/", probe_path="/ping", target_namespace="shop", target_workload="web", target_pod="web-0"}
        values: 1x20
    alert_rule_test:
      - eval_time: 7m
        alertname: ProbelensUnreadyButLbHealthy
        exp_alerts:
          - exp_labels: {severity: warning, target_namespace: shop, target_workload: web, prober: google-hc, lb_path: /, probe_path: /ping}
            exp_annotations:
              summary: Unready pods pass the load balancer's check
              description: "shop/web: google-hc passes on /, while readiness fails on /ping. Pods affected: 1. Run: probelens check -n shop deploy/web"
              runbook_url: docs/runbook.md#unready-but-lb-healthy

  - name: lb-failing
    interval: 1m
    input_series:
      - series: probelens_finding{finding="lb-failing", finding_severity="critical", prober="google-hc", lb_path="/", probe_path="/ping", target_namespace="shop", target_workload="web", target_pod="web-0"}
        values: 1x20
    alert_rule_test:
      - eval_time: 7m
        alertname: ProbelensCheckFailing
        exp_alerts:
          - exp_labels: {severity: critical, target_namespace: shop, target_workload: web, prober: google-hc, lb_path: /, probe_path: /ping}
            exp_annotations:
              summary: The load balancer's check fails
              description: "shop/web: google-hc fails on /, and readiness fails too or is not visible. Readiness path: /ping. Pods affected: 1. Run: probelens check -n shop deploy/web"
              runbook_url: docs/runbook.md#lb-failing

  - name: lb-silent
    interval: 1m
    input_series:
      - series: probelens_finding{finding="lb-silent", finding_severity="critical", prober="google-hc", lb_path="none", probe_path="/ping", target_namespace="shop", target_workload="web", target_pod="web-0"}
        values: 1x20
    alert_rule_test:
      - eval_time: 7m
        alertname: ProbelensCheckSilent
        exp_alerts:
          - exp_labels: {severity: critical, target_namespace: shop, target_workload: web, prober: google-hc, lb_path: none, probe_path: /ping}
            exp_annotations:
              summary: The load balancer's check does not arrive
              description: "shop/web: google-hc does not arrive, while the kubelet probes /ping. Pods affected: 1. Run: probelens check -n shop deploy/web --cloud"
              runbook_url: docs/runbook.md#lb-silent

  - name: lb-flapping
    interval: 1m
    input_series:
      - series: probelens_finding{finding="lb-flapping", finding_severity="warning", prober="google-hc", lb_path="/", probe_path="/ping", target_namespace="shop", target_workload="web", target_pod="web-0"}
        values: 1x20
    alert_rule_test:
      - eval_time: 7m
        alertname: ProbelensCheckFlapping
        exp_alerts:
          - exp_labels: {severity: warning, target_namespace: shop, target_workload: web, prober: google-hc, lb_path: /, probe_path: /ping}
            exp_annotations:
              summary: The load balancer's check keeps changing between pass and fail
              description: "shop/web: google-hc passes only some of the time on /. Readiness path: /ping. Pods affected: 1. Run: probelens check -n shop deploy/web"
              runbook_url: docs/runbook.md#lb-flapping

  - name: a failing backend is named with its latest cause
    interval: 1m
    input_series:
      - series: probelens_backend_verdict{verdict="failing", reason="lb-failing", target_namespace="shop", target_workload="web", target_service="store", service_port="80"}
        values: 1x4
      - series: probelens_backend_verdict{verdict="failing", reason="status-mismatch", stage="health-check", target_namespace="shop", target_workload="web", target_service="store", service_port="80"}
        values: _x5 1x10
      - series: probelens_backend_pods{state="failing", target_namespace="shop", target_workload="web", target_service="store", service_port="80"}
        values: 12x20
      - series: probelens_backend_info{frontend="ingress/front", controller="gke-ingress", lb_path="/", probe_path="/ping", target_namespace="shop", target_workload="web", target_service="store", service_port="80"}
        values: 1x20
    alert_rule_test:
      - eval_time: 7m
        alertname: ProbelensBackendFailing
        exp_alerts:
          - exp_labels: {severity: critical, target_namespace: shop, target_workload: web, target_service: store, service_port: "80", frontend: ingress/front, controller: gke-ingress, reason: status-mismatch, stage: health-check}
            exp_annotations:
              summary: A backend of the load balancer is failing
              description: "Service shop/store, port 80, behind ingress/front is failing at the health-check stage: status-mismatch. Ready pods that fail the check: 12. Run: probelens check -n shop svc/store"
              runbook_url: docs/runbook.md#probelensbackendfailing

  - name: a backend at risk on AWS
    interval: 1m
    input_series:
      - series: probelens_backend_verdict{verdict="at-risk", reason="path-mismatch", target_namespace="shop", target_workload="web", target_service="store", service_port="80"}
        values: 1x20
      - series: probelens_backend_info{frontend="ingress/front", controller="aws-alb", lb_path="/", probe_path="/ping", target_namespace="shop", target_workload="web", target_service="store", service_port="80"}
        values: 1x20
    alert_rule_test:
      - eval_time: 16m
        alertname: ProbelensBackendAtRisk
        exp_alerts:
          - exp_labels: {severity: warning, target_namespace: shop, target_workload: web, target_service: store, service_port: "80", frontend: ingress/front, controller: aws-alb, reason: path-mismatch}
            exp_annotations:
              summary: A backend may come to fail the AWS load balancer's health check
              description: "Service shop/store, port 80, behind ingress/front is at risk: path-mismatch. Run: probelens check -n shop svc/store"
              runbook_url: docs/runbook.md#probelensbackendatrisk

  - name: a blind workload
    interval: 1m
    input_series:
      - series: probelens_target_verdict{verdict="unknown", reason="no-user-agent", target_namespace="shop", target_workload="web", target_pod="web-0"}
        values: 1x20
    alert_rule_test:
      - eval_time: 16m
        alertname: ProbelensBlind
        exp_alerts:
          - exp_labels: {severity: warning, target_namespace: shop, target_workload: web}
            exp_annotations:
              summary: probelens sees no health checks
              description: "shop/web: no pod shows a health check, so no other alert can fire for it. This ends by itself within an hour. Pods affected: 1. Run: probelens check -n shop deploy/web"
              runbook_url: docs/runbook.md#probelensblind

  - name: a failing source
    interval: 1m
    input_series:
      - series: probelens_source_up{job="probelens", instance="a", source="pod-logs"}
        values: 0x10
      - series: probelens_source_up{job="probelens", instance="b", source="pod-logs"}
        values: 0x10
    alert_rule_test:
      - eval_time: 7m
        alertname: ProbelensSourceFailing
        exp_alerts:
          - exp_labels: {severity: warning, job: probelens, source: pod-logs}
            exp_annotations:
              summary: probelens cannot read a source
              description: "probelens: the source pod-logs fails, and /status gives the cause. Instances affected: 2. Run: probelens explain ProbelensSourceFailing"
              runbook_url: docs/runbook.md#probelenssourcefailing

  - name: probelens is down
    interval: 1m
    input_series:
      - series: up{job="sidecars", instance="a"}
        values: 1 0x10
      - series: probelens_build_info{job="sidecars", instance="a"}
        values: 1 stale
    alert_rule_test:
      - eval_time: 7m
        alertname: ProbelensDown
        exp_alerts:
          - exp_labels: {severity: warning, job: sidecars}
            exp_annotations:
              summary: probelens cannot be scraped
              description: "sidecars: probelens has stopped answering. Instances affected: 1. Run: probelens explain ProbelensDown"
              runbook_url: docs/runbook.md#probelensdown
