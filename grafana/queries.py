"""The dashboard's PromQL."""

INSTANCES = 'job=~"$job", instance=~"$instance"'
PODS = f'{INSTANCES}, target_namespace=~"$namespace", target_workload=~"$workload"'
WORKLOAD = "target_namespace, target_workload"
POD = "target_namespace, target_pod"

# A workload's verdict is that of its worst pod. The order is the number in the timeline.
VERDICTS = ["agree", "unknown", "failing", "diverge"]


def pods(metric: str, *matchers: str) -> str:
    return f"{metric}{{{', '.join([*matchers, PODS])}}}"


def own(metric: str, *matchers: str) -> str:
    return f"{metric}{{{', '.join([*matchers, INSTANCES])}}}"


def rate(selector: str) -> str:
    return f"rate({selector}[$__rate_interval])"


def of_probelens(expression: str) -> str:
    """Every exporter has process metrics, so keep only probelens's."""
    return f"{expression} and on (job, instance) {own('probelens_build_info')}"


def worst_verdict(by: str) -> str:
    ranked = (
        pods("probelens_target_verdict", f'verdict="{verdict}"') + f" * {rank}"
        for rank, verdict in enumerate(VERDICTS)
    )
    return f"max by ({by}) ({' or '.join(ranked)})"


def state() -> str:
    """The worst rank of all, -1 if probelens runs but watches no pod, and else nothing."""
    return f"{worst_verdict('')} or -max({own('probelens_build_info')})"


def workloads_with(verdict: str) -> str:
    """Zero only while probelens is scraped, so that no data never looks like none."""
    count = f"count({worst_verdict(WORKLOAD)} == {VERDICTS.index(verdict)})"
    return f"{count} or 0 * max({own('probelens_build_info')})"


def with_status(rows: str, label: str, on: str, statuses: str) -> str:
    """Add a status as a label, and keep the rows that have none."""
    known = f'count_values by ({on}) ("{label}", max by ({on}) ({statuses}))'
    return (
        f"({rows}) * on ({on}) group_left ({label}) ({known} or on ({on}) max by ({on}) ({rows}))"
    )


def findings_side_by_side() -> str:
    finding = "finding, prober, lb_path, probe_path"
    rows = pods("probelens_finding", 'finding_severity!="info"')
    rows = f"max by ({POD}, target_workload, {finding}) ({rows})"
    checks = pods("probelens_last_status_code", 'prober!="kube-probe"')
    checks = f'label_replace({checks}, "lb_path", "$1", "path", "(.*)")'
    rows = with_status(rows, "lb_status", f"{POD}, prober, lb_path", checks)
    probes = pods("probelens_last_status_code", 'prober="kube-probe"')
    # The probe on the readiness path, or the worst one where several paths are assumed.
    on_path = f'label_replace({probes}, "probe_path", "$1", "path", "(.*)")'
    named = pods("probelens_finding")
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
    last += f"({pods('probelens_last_request_timestamp_seconds')})"
    return f"time() - min by ({WORKLOAD}, prober) ({last})"
