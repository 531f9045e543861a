"""The dashboard's PromQL."""

INSTANCES = 'cluster=~"$cluster", job=~"$job", instance=~"$instance"'
PODS = f'{INSTANCES}, target_namespace=~"$namespace", target_workload=~"$workload"'
WORKLOAD = "cluster, target_namespace, target_workload"
POD = "cluster, target_namespace, target_pod"
BACKEND = f"{WORKLOAD}, target_service, service_port"

# A workload's verdict is that of its worst pod. The order is the number in the timeline.
VERDICTS = ["agree", "unknown", "failing", "diverge"]
BACKEND_VERDICTS = ["ok", "unknown", "at-risk", "failing"]


def pods(metric: str, *matchers: str) -> str:
    return f"{metric}{{{', '.join([*matchers, PODS])}}}"


def current(metric: str, *matchers: str) -> str:
    """Without staleness markers, a series that has ended would stay for five minutes."""
    selector = pods(metric, *matchers)
    return f"({selector} and last_over_time({selector}[90s]))"


def own(metric: str, *matchers: str) -> str:
    return f"{metric}{{{', '.join([*matchers, INSTANCES])}}}"


def rate(selector: str) -> str:
    return f"rate({selector}[$__rate_interval])"


def of_probelens(expression: str) -> str:
    """Every exporter has process metrics, so keep only probelens's."""
    return f"{expression} and on (cluster, job, instance) {own('probelens_build_info')}"


def ranked(metric: str, verdicts: list[str]) -> str:
    """Each series, with the place of its verdict as its value."""
    return " or ".join(
        current(metric, f'verdict="{verdict}"') + f" * {rank}"
        for rank, verdict in enumerate(verdicts)
    )


def worst_verdict(by: str) -> str:
    return f"max by ({by}) ({ranked('probelens_target_verdict', VERDICTS)})"


def watched_backends() -> str:
    verdicts = ranked("probelens_backend_verdict", BACKEND_VERDICTS)
    return f"max by ({BACKEND}, reason, stage) ({verdicts})"


def workloads_as_backends() -> str:
    """What the agents and sidecars see of each workload, ranked as a backend is."""
    ranks = [
        current("probelens_target_verdict", 'verdict="agree"') + " * 0",
        current("probelens_target_verdict", 'verdict="unknown"'),
    ]
    for severity, verdict in [("warning", "at-risk"), ("critical", "failing")]:
        findings = current("probelens_finding", f'finding_severity="{severity}"')
        named = f'label_replace({findings}, "reason", "$1", "finding", "(.*)")'
        ranks.append(f"{named} * {BACKEND_VERDICTS.index(verdict)}")
    by_reason = f"max by ({WORKLOAD}, reason) ({' or '.join(ranks)})"
    return f"topk by ({WORKLOAD}) (1, {by_reason})"


def backends(watched: str) -> str:
    """The backends of `watch`, and the workloads that it lacks or that only agents see fail."""
    workloads = workloads_as_backends()
    is_at_fault = f"> {BACKEND_VERDICTS.index('unknown')}"
    watched_at_fault = current("probelens_backend_verdict", 'verdict=~"at-risk|failing"')
    missed = f"({workloads}) {is_at_fault} unless on ({WORKLOAD}) {watched_at_fault}"
    return f"{watched} or ({missed}) or on ({WORKLOAD}) {workloads}"


def backend_rows() -> str:
    """One row for each frontend of a backend, with its counts of pods as labels."""
    infos = current("probelens_backend_info")
    rows = f"group by ({BACKEND}, frontend, lb_path, probe_path) ({infos})"
    for pod_state in ("failing", "passing", "unknown"):
        label = f"pods_{pod_state}"
        counts = current("probelens_backend_pods", f'state="{pod_state}"')
        known = f'count_values by ({BACKEND}) ("{label}", max by ({BACKEND}) ({counts}))'
        every = f"{known} or on ({BACKEND}) group by ({BACKEND}) ({infos})"
        rows += f" * on ({BACKEND}) group_left ({label}) ({every})"
    worst = f"topk by ({BACKEND}) (1, {watched_backends()})"
    return f"sort_desc({backends(f'{rows} * on ({BACKEND}) group_left (reason, stage) {worst}')})"


def pod_rows() -> str:
    return f"sort_desc({worst_verdict(f'{WORKLOAD}, target_pod, reason')})"


def state() -> str:
    """The worst rank of all, -1 if probelens runs but sees no backend, and else nothing."""
    return f"max({backends(watched_backends())}) or -max({own('probelens_build_info')})"


def count_of(rows: str, rank: int) -> str:
    """Zero only while probelens is scraped, so that no data never looks like none."""
    return f"count(({rows}) == {rank}) or 0 * max({own('probelens_build_info')})"


def values_of(label: str, *matchers: str) -> str:
    """For a variable. `watch` and the agents may each run without the other."""
    metrics = ["probelens_backend_verdict", "probelens_target_verdict"]
    seen = (f"last_over_time({own(metric, *matchers)}[$__range])" for metric in metrics)
    return f"query_result(group by ({label}) ({' or '.join(seen)}))"


def with_status(rows: str, label: str, on: str, statuses: str) -> str:
    """Add a status as a label, and keep the rows that have none."""
    known = f'count_values by ({on}) ("{label}", max by ({on}) ({statuses}))'
    return (
        f"({rows}) * on ({on}) group_left ({label}) ({known} or on ({on}) max by ({on}) ({rows}))"
    )


def findings_side_by_side() -> str:
    finding = "finding, prober, lb_path, probe_path"
    rows = current("probelens_finding", 'finding_severity!="info"')
    rows = f"max by ({POD}, target_workload, {finding}) ({rows})"
    checks = current("probelens_last_status_code", 'prober!="kube-probe"')
    checks = f'label_replace({checks}, "lb_path", "$1", "path", "(.*)")'
    rows = with_status(rows, "lb_status", f"{POD}, prober, lb_path", checks)
    probes = current("probelens_last_status_code", 'prober="kube-probe"')
    # The probe on the readiness path, or the worst one where several paths are assumed.
    on_path = f'label_replace({probes}, "probe_path", "$1", "path", "(.*)")'
    named = current("probelens_finding")
    probes = f"{on_path} and on ({POD}, probe_path) {named} or on ({POD}) {probes}"
    rows = with_status(rows, "probe_status", POD, probes)
    return f"count by ({WORKLOAD}, {finding}, lb_status, probe_status) ({rows})"


def checks_by_status(prober: str) -> str:
    return f"sum by (prober, code) ({rate(pods('probelens_requests_total', prober))})"


def latency(quantile: float) -> str:
    buckets = rate(pods("probelens_request_duration_seconds_bucket"))
    return f"histogram_quantile({quantile}, sum by (prober, le) ({buckets}))"


def time_since_last_check() -> str:
    last = f"max by ({POD}, target_workload, prober) "
    last += f"({current('probelens_last_request_timestamp_seconds')})"
    return f"time() - min by ({WORKLOAD}, prober) ({last})"
