# promtool test rules deploy/alerts/rules.test.yaml
# A sample is one minute. An entry without exp_alerts expects silence.
rule_files: [rules.yaml]
evaluation_interval: 30s

tests:
  - name: path-mismatch in three pods is one alert, which resolves
    interval: 1m
    input_series:
      - series: probelens_finding{finding="path-mismatch", finding_severity="warning", prober="google-hc", lb_path="/", probe_path="/ping", target_namespace="shop", target_workload="web", target_pod="web-0"}
        values: 1x20 stale
      - series: probelens_finding{finding="path-mismatch", finding_severity="warning", prober="google-hc", lb_path="/", probe_path="/ping", target_namespace="shop", target_workload="web", target_pod="web-1"}
        values: 1x20 stale
      - series: probelens_finding{finding="path-mismatch", finding_severity="warning", prober="google-hc", lb_path="/", probe_path="/ping,/started", target_namespace="shop", target_workload="web", target_pod="web-2"}
        values: 1x20 stale
    alert_rule_test:
      - {eval_time: 0m, alertname: ProbelensPathMismatch}
      - eval_time: 7m
        alertname: ProbelensPathMismatch
        exp_alerts:
          - exp_labels: {severity: warning, target_namespace: shop, target_workload: web, prober: google-hc, lb_path: /, probe_path: /ping}
            exp_annotations:
              summary: GoogleHC path ≠ probe path
              description: "shop/web: google-hc checks /, and the readiness probe /ping. Pods affected: 2."
              runbook_url: docs/runbook.md#path-mismatch
      - {eval_time: 21m, alertname: ProbelensPathMismatch}

  - name: status-mismatch in three pods is one alert, which resolves
    interval: 1m
    input_series:
      - series: probelens_finding{finding="status-mismatch", finding_severity="critical", prober="google-hc", lb_path="/", probe_path="/ping", target_namespace="shop", target_workload="web", target_pod="web-0"}
        values: 1x20 stale
      - series: probelens_finding{finding="status-mismatch", finding_severity="critical", prober="google-hc", lb_path="/", probe_path="/ping", target_namespace="shop", target_workload="web", target_pod="web-1"}
        values: 1x20 stale
      - series: probelens_finding{finding="status-mismatch", finding_severity="critical", prober="google-hc", lb_path="/", probe_path="/ping,/started", target_namespace="shop", target_workload="web", target_pod="web-2"}
        values: 1x20 stale
    alert_rule_test:
      - {eval_time: 0m, alertname: ProbelensStatusMismatch}
      - eval_time: 7m
        alertname: ProbelensStatusMismatch
        exp_alerts:
          - exp_labels: {severity: critical, target_namespace: shop, target_workload: web, prober: google-hc, lb_path: /, probe_path: /ping}
            exp_annotations:
              summary: The load balancer's check fails while the readiness probe passes
              description: "shop/web: google-hc fails on /, while readiness passes on /ping. Pods affected: 2."
              runbook_url: docs/runbook.md#status-mismatch
      - {eval_time: 21m, alertname: ProbelensStatusMismatch}

  - name: protocol-mismatch in three pods is one alert, which resolves
    interval: 1m
    input_series:
      - series: probelens_finding{finding="protocol-mismatch", finding_severity="critical", prober="google-hc", lb_path="none", probe_path="/ping", target_namespace="shop", target_workload="web", target_pod="web-0"}
        values: 1x20 stale
      - series: probelens_finding{finding="protocol-mismatch", finding_severity="critical", prober="google-hc", lb_path="none", probe_path="/ping", target_namespace="shop", target_workload="web", target_pod="web-1"}
        values: 1x20 stale
      - series: probelens_finding{finding="protocol-mismatch", finding_severity="critical", prober="google-hc", lb_path="none", probe_path="/ping,/started", target_namespace="shop", target_workload="web", target_pod="web-2"}
        values: 1x20 stale
    alert_rule_test:
      - {eval_time: 0m, alertname: ProbelensProtocolMismatch}
      - eval_time: 7m
        alertname: ProbelensProtocolMismatch
        exp_alerts:
          - exp_labels: {severity: critical, target_namespace: shop, target_workload: web, prober: google-hc, lb_path: none, probe_path: /ping}
            exp_annotations:
              summary: The load balancer's check speaks the wrong protocol
              description: "shop/web: google-hc and the app differ on TLS or HTTP/2. Checked path: none. Readiness path: /ping. Pods affected: 2."
              runbook_url: docs/runbook.md#protocol-mismatch
      - {eval_time: 21m, alertname: ProbelensProtocolMismatch}

  - name: unready-but-lb-healthy in three pods is one alert, which resolves
    interval: 1m
    input_series:
      - series: probelens_finding{finding="unready-but-lb-healthy", finding_severity="warning", prober="google-hc", lb_path="/", probe_path="/ping", target_namespace="shop", target_workload="web", target_pod="web-0"}
        values: 1x20 stale
      - series: probelens_finding{finding="unready-but-lb-healthy", finding_severity="warning", prober="google-hc", lb_path="/", probe_path="/ping", target_namespace="shop", target_workload="web", target_pod="web-1"}
        values: 1x20 stale
      - series: probelens_finding{finding="unready-but-lb-healthy", finding_severity="warning", prober="google-hc", lb_path="/", probe_path="/ping,/started", target_namespace="shop", target_workload="web", target_pod="web-2"}
        values: 1x20 stale
    alert_rule_test:
      - {eval_time: 0m, alertname: ProbelensUnreadyButLbHealthy}
      - eval_time: 7m
        alertname: ProbelensUnreadyButLbHealthy
        exp_alerts:
          - exp_labels: {severity: warning, target_namespace: shop, target_workload: web, prober: google-hc, lb_path: /, probe_path: /ping}
            exp_annotations:
              summary: Unready pods pass the load balancer's check
              description: "shop/web: google-hc passes on /, while readiness fails on /ping. Pods affected: 2."
              runbook_url: docs/runbook.md#unready-but-lb-healthy
      - {eval_time: 21m, alertname: ProbelensUnreadyButLbHealthy}

  - name: lb-failing in three pods is one alert, which resolves
    interval: 1m
    input_series:
      - series: probelens_finding{finding="lb-failing", finding_severity="critical", prober="google-hc", lb_path="/", probe_path="/ping", target_namespace="shop", target_workload="web", target_pod="web-0"}
        values: 1x20 stale
      - series: probelens_finding{finding="lb-failing", finding_severity="critical", prober="google-hc", lb_path="/", probe_path="/ping", target_namespace="shop", target_workload="web", target_pod="web-1"}
        values: 1x20 stale
      - series: probelens_finding{finding="lb-failing", finding_severity="critical", prober="google-hc", lb_path="/", probe_path="/ping,/started", target_namespace="shop", target_workload="web", target_pod="web-2"}
        values: 1x20 stale
    alert_rule_test:
      - {eval_time: 0m, alertname: ProbelensCheckFailing}
      - eval_time: 7m
        alertname: ProbelensCheckFailing
        exp_alerts:
          - exp_labels: {severity: critical, target_namespace: shop, target_workload: web, prober: google-hc, lb_path: /, probe_path: /ping}
            exp_annotations:
              summary: The load balancer's check fails
              description: "shop/web: google-hc fails on /, and readiness fails too or is not visible. Readiness path: /ping. Pods affected: 2."
              runbook_url: docs/runbook.md#lb-failing
      - {eval_time: 21m, alertname: ProbelensCheckFailing}

  - name: lb-silent in three pods is one alert, which resolves
    interval: 1m
    input_series:
      - series: probelens_finding{finding="lb-silent", finding_severity="critical", prober="google-hc", lb_path="none", probe_path="/ping", target_namespace="shop", target_workload="web", target_pod="web-0"}
        values: 1x20 stale
      - series: probelens_finding{finding="lb-silent", finding_severity="critical", prober="google-hc", lb_path="none", probe_path="/ping", target_namespace="shop", target_workload="web", target_pod="web-1"}
        values: 1x20 stale
      - series: probelens_finding{finding="lb-silent", finding_severity="critical", prober="google-hc", lb_path="none", probe_path="/ping,/started", target_namespace="shop", target_workload="web", target_pod="web-2"}
        values: 1x20 stale
    alert_rule_test:
      - {eval_time: 0m, alertname: ProbelensCheckSilent}
      - eval_time: 7m
        alertname: ProbelensCheckSilent
        exp_alerts:
          - exp_labels: {severity: critical, target_namespace: shop, target_workload: web, prober: google-hc, lb_path: none, probe_path: /ping}
            exp_annotations:
              summary: The load balancer's check does not arrive
              description: "shop/web: google-hc does not arrive, while the kubelet probes /ping. Pods affected: 2."
              runbook_url: docs/runbook.md#lb-silent
      - {eval_time: 21m, alertname: ProbelensCheckSilent}

  - name: lb-flapping in three pods is one alert, which resolves
    interval: 1m
    input_series:
      - series: probelens_finding{finding="lb-flapping", finding_severity="warning", prober="google-hc", lb_path="/", probe_path="/ping", target_namespace="shop", target_workload="web", target_pod="web-0"}
        values: 1x20 stale
      - series: probelens_finding{finding="lb-flapping", finding_severity="warning", prober="google-hc", lb_path="/", probe_path="/ping", target_namespace="shop", target_workload="web", target_pod="web-1"}
        values: 1x20 stale
      - series: probelens_finding{finding="lb-flapping", finding_severity="warning", prober="google-hc", lb_path="/", probe_path="/ping,/started", target_namespace="shop", target_workload="web", target_pod="web-2"}
        values: 1x20 stale
    alert_rule_test:
      - {eval_time: 0m, alertname: ProbelensCheckFlapping}
      - eval_time: 7m
        alertname: ProbelensCheckFlapping
        exp_alerts:
          - exp_labels: {severity: warning, target_namespace: shop, target_workload: web, prober: google-hc, lb_path: /, probe_path: /ping}
            exp_annotations:
              summary: The load balancer's check keeps changing between pass and fail
              description: "shop/web: google-hc passes only some of the time on /. Readiness path: /ping. Pods affected: 2."
              runbook_url: docs/runbook.md#lb-flapping
      - {eval_time: 21m, alertname: ProbelensCheckFlapping}

  - name: a rollout in which some pod always has a passing fault raises nothing
    interval: 1m
    input_series:
      - series: probelens_target_verdict{verdict="agree", target_namespace="shop", target_workload="web", target_pod="web-old"}
        values: 1x12
      - series: probelens_finding{finding="path-mismatch", finding_severity="warning", prober="google-hc", lb_path="/", probe_path="/ping", target_namespace="shop", target_workload="web", target_pod="web-0"}
        values: 1 1 stale
      - series: probelens_finding{finding="path-mismatch", finding_severity="warning", prober="google-hc", lb_path="/", probe_path="/ping", target_namespace="shop", target_workload="web", target_pod="web-1"}
        values: _x2 1 1 stale
      - series: probelens_finding{finding="path-mismatch", finding_severity="warning", prober="google-hc", lb_path="/", probe_path="/ping", target_namespace="shop", target_workload="web", target_pod="web-2"}
        values: _x4 1 1 stale
      - series: probelens_finding{finding="path-mismatch", finding_severity="warning", prober="google-hc", lb_path="/", probe_path="/ping", target_namespace="shop", target_workload="web", target_pod="web-3"}
        values: _x6 1 1 stale
      - series: probelens_finding{finding="status-mismatch", finding_severity="critical", prober="google-hc", lb_path="/", probe_path="/ping", target_namespace="shop", target_workload="web", target_pod="web-0"}
        values: 1 1 stale
      - series: probelens_finding{finding="status-mismatch", finding_severity="critical", prober="google-hc", lb_path="/", probe_path="/ping", target_namespace="shop", target_workload="web", target_pod="web-1"}
        values: _x2 1 1 stale
      - series: probelens_finding{finding="status-mismatch", finding_severity="critical", prober="google-hc", lb_path="/", probe_path="/ping", target_namespace="shop", target_workload="web", target_pod="web-2"}
        values: _x4 1 1 stale
      - series: probelens_finding{finding="status-mismatch", finding_severity="critical", prober="google-hc", lb_path="/", probe_path="/ping", target_namespace="shop", target_workload="web", target_pod="web-3"}
        values: _x6 1 1 stale
      - series: probelens_finding{finding="protocol-mismatch", finding_severity="critical", prober="google-hc", lb_path="/", probe_path="/ping", target_namespace="shop", target_workload="web", target_pod="web-0"}
        values: 1 1 stale
      - series: probelens_finding{finding="protocol-mismatch", finding_severity="critical", prober="google-hc", lb_path="/", probe_path="/ping", target_namespace="shop", target_workload="web", target_pod="web-1"}
        values: _x2 1 1 stale
      - series: probelens_finding{finding="protocol-mismatch", finding_severity="critical", prober="google-hc", lb_path="/", probe_path="/ping", target_namespace="shop", target_workload="web", target_pod="web-2"}
        values: _x4 1 1 stale
      - series: probelens_finding{finding="protocol-mismatch", finding_severity="critical", prober="google-hc", lb_path="/", probe_path="/ping", target_namespace="shop", target_workload="web", target_pod="web-3"}
        values: _x6 1 1 stale
      - series: probelens_finding{finding="unready-but-lb-healthy", finding_severity="warning", prober="google-hc", lb_path="/", probe_path="/ping", target_namespace="shop", target_workload="web", target_pod="web-0"}
        values: 1 1 1 stale
      - series: probelens_finding{finding="unready-but-lb-healthy", finding_severity="warning", prober="google-hc", lb_path="/", probe_path="/ping", target_namespace="shop", target_workload="web", target_pod="web-1"}
        values: _x3 1 1 1 stale
      - series: probelens_finding{finding="unready-but-lb-healthy", finding_severity="warning", prober="google-hc", lb_path="/", probe_path="/ping", target_namespace="shop", target_workload="web", target_pod="web-2"}
        values: _x6 1 1 1 stale
      - series: probelens_finding{finding="lb-failing", finding_severity="critical", prober="google-hc", lb_path="/", probe_path="/ping", target_namespace="shop", target_workload="web", target_pod="web-0"}
        values: 1 1 1 1 1 stale
      - series: probelens_finding{finding="lb-failing", finding_severity="critical", prober="google-hc", lb_path="/", probe_path="/ping", target_namespace="shop", target_workload="web", target_pod="web-1"}
        values: _x5 1 1 1 1 1 stale
      - series: probelens_finding{finding="lb-silent", finding_severity="critical", prober="google-hc", lb_path="/", probe_path="/ping", target_namespace="shop", target_workload="web", target_pod="web-0"}
        values: 1 1 1 stale
      - series: probelens_finding{finding="lb-silent", finding_severity="critical", prober="google-hc", lb_path="/", probe_path="/ping", target_namespace="shop", target_workload="web", target_pod="web-1"}
        values: _x3 1 1 1 stale
      - series: probelens_finding{finding="lb-silent", finding_severity="critical", prober="google-hc", lb_path="/", probe_path="/ping", target_namespace="shop", target_workload="web", target_pod="web-2"}
        values: _x6 1 1 1 stale
      - series: probelens_finding{finding="lb-flapping", finding_severity="warning", prober="google-hc", lb_path="/", probe_path="/ping", target_namespace="shop", target_workload="web", target_pod="web-0"}
        values: 1 1 1 stale
      - series: probelens_finding{finding="lb-flapping", finding_severity="warning", prober="google-hc", lb_path="/", probe_path="/ping", target_namespace="shop", target_workload="web", target_pod="web-1"}
        values: _x3 1 1 1 stale
      - series: probelens_finding{finding="lb-flapping", finding_severity="warning", prober="google-hc", lb_path="/", probe_path="/ping", target_namespace="shop", target_workload="web", target_pod="web-2"}
        values: _x6 1 1 1 stale
    alert_rule_test:
      - {eval_time: 7m30s, alertname: ProbelensPathMismatch}
      - {eval_time: 7m30s, alertname: ProbelensStatusMismatch}
      - {eval_time: 7m30s, alertname: ProbelensProtocolMismatch}
      - {eval_time: 7m30s, alertname: ProbelensUnreadyButLbHealthy}
      - {eval_time: 7m30s, alertname: ProbelensCheckFailing}
      - {eval_time: 7m30s, alertname: ProbelensCheckSilent}
      - {eval_time: 7m30s, alertname: ProbelensCheckFlapping}
    promql_expr_test:
      - {expr: 'count_over_time(ALERTS{alertstate="firing"}[15m])', eval_time: 12m}

  - name: a path mismatch in only some pods is told once it has lasted
    interval: 1m
    input_series:
      - series: probelens_target_verdict{verdict="agree", target_namespace="shop", target_workload="web", target_pod="web-1"}
        values: 1x20
      - series: probelens_finding{finding="path-mismatch", finding_severity="warning", prober="google-hc", lb_path="/", probe_path="/ping", target_namespace="shop", target_workload="web", target_pod="web-0"}
        values: 1x20
    alert_rule_test:
      - {eval_time: 9m, alertname: ProbelensPathMismatch}
      - eval_time: 12m
        alertname: ProbelensPathMismatch
        exp_alerts:
          - exp_labels: {severity: warning, target_namespace: shop, target_workload: web, prober: google-hc, lb_path: /, probe_path: /ping}
            exp_annotations:
              summary: GoogleHC path ≠ probe path
              description: "shop/web: google-hc checks /, and the readiness probe /ping. Pods affected: 1."
              runbook_url: docs/runbook.md#path-mismatch

  - name: silence where no check is expected raises nothing
    interval: 1m
    input_series:
      - series: probelens_finding{finding="lb-silent", finding_severity="info", prober="google-hc", lb_path="none", probe_path="/ping", target_namespace="shop", target_workload="web", target_pod="web-0"}
        values: 1x20
    alert_rule_test:
      - {eval_time: 15m, alertname: ProbelensCheckSilent}

  - name: a workload is blind only if every pod is
    interval: 1m
    input_series:
      - series: probelens_target_verdict{verdict="unknown", reason="no-user-agent", target_namespace="shop", target_workload="web", target_pod="web-0"}
        values: 1x20 stale
      - series: probelens_target_verdict{verdict="unknown", reason="stale", target_namespace="shop", target_workload="api", target_pod="api-0"}
        values: 1x25
      - series: probelens_target_verdict{verdict="agree", target_namespace="shop", target_workload="api", target_pod="api-1"}
        values: 1x25
    alert_rule_test:
      - {eval_time: 14m, alertname: ProbelensBlind}
      - eval_time: 16m
        alertname: ProbelensBlind
        exp_alerts:
          - exp_labels: {severity: warning, target_namespace: shop, target_workload: web}
            exp_annotations:
              summary: probelens sees no health checks
              description: "shop/web: no pod shows a health check, so no other alert can fire for it. Pods affected: 1."
              runbook_url: docs/runbook.md#probelensblind
      - {eval_time: 21m, alertname: ProbelensBlind}

  - name: a failing source is one alert for all nodes
    interval: 1m
    input_series:
      - series: probelens_source_up{job="probelens", instance="a", source="pod-logs"}
        values: 0x10 1x5
      - series: probelens_source_up{job="probelens", instance="b", source="pod-logs"}
        values: 0x10 1x5
      - series: probelens_source_up{job="probelens", instance="a", source="api-server"}
        values: 1x4 0 0 1x8
    alert_rule_test:
      - {eval_time: 4m, alertname: ProbelensSourceFailing}
      - eval_time: 6m
        alertname: ProbelensSourceFailing
        exp_alerts:
          - exp_labels: {severity: warning, job: probelens, source: pod-logs}
            exp_annotations:
              summary: probelens cannot read a source
              description: "probelens: the source pod-logs fails, and /status gives the cause. Instances affected: 2."
              runbook_url: docs/runbook.md#probelenssourcefailing
      - {eval_time: 11m, alertname: ProbelensSourceFailing}

  - name: probelens is down, whatever its job is called, and other jobs are not its business
    interval: 1m
    input_series:
      - series: up{job="sidecars", instance="a"}
        values: 1 0x10 1x5
      - series: probelens_build_info{job="sidecars", instance="a"}
        values: 1 stale
      - series: up{job="database", instance="b"}
        values: 0x16
    alert_rule_test:
      - {eval_time: 4m, alertname: ProbelensDown}
      - eval_time: 8m
        alertname: ProbelensDown
        exp_alerts:
          - exp_labels: {severity: warning, job: sidecars}
            exp_annotations:
              summary: probelens cannot be scraped
              description: "sidecars: probelens has stopped answering. Instances affected: 1."
              runbook_url: docs/runbook.md#probelensdown
      - {eval_time: 13m, alertname: ProbelensDown}
