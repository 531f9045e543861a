#!/usr/bin/env python3
"""Print the alert rules. deploy/generate writes them to rules.yaml.

Every series is read through a range, never as an instant vector. Ranges ignore staleness markers,
so the rules behave alike in Prometheus, in Managed Prometheus and behind OTLP. They use no
recording rules and no `keep_firing_for` for the same reason: not every ruler treats those alike.
docs/alerts.md describes the behaviour.
"""

import argparse
import re
import textwrap
from dataclasses import dataclass
from datetime import timedelta

# Holds a sample at any scrape interval up to 60 s, with time to spare for its delivery.
FRESH = timedelta(seconds=90)
# Holds a sample of ALERTS at any rule interval up to 60 s.
JUST_FIRED = timedelta(minutes=2)
# A critical alert outlasts its evidence this long, unless a check is seen to pass.
KEPT = timedelta(minutes=5)
# The time that a cloud may take to set up a new load balancer.
NEW_BACKEND = timedelta(minutes=10)
# How long a backend is at risk before it warns: if some of its pods fail, and for any other cause.
SOME_PODS_FAIL, AT_RISK = timedelta(minutes=5), timedelta(minutes=15)
# The longest that ProbelensBlind, and ProbelensDown for a `watch` that has gone, keep firing.
LONGEST_NOTICE = timedelta(hours=1)

WORKLOAD = "cluster, target_namespace, target_workload"
POD = "cluster, target_namespace, target_pod"
BACKEND = "cluster, target_namespace, target_service, service_port"
INSTANCE = "cluster, job, instance"


@dataclass(frozen=True)
class Rule:
    name: str
    severity: str
    expression: str
    summary: str
    description: str
    runbook: str | None = None
    pending: timedelta | None = None


@dataclass(frozen=True)
class PodAlert:
    """An alert for one finding of the agents and sidecars."""

    name: str
    finding: str
    severity: str
    # A pod may have the finding this long, as when it starts or stops, and raise nothing.
    grace: timedelta
    summary: str
    description: str


def label(name: str) -> str:
    return f"{{{{ $labels.{name} }}}}"


def cloud_of(name: str) -> str:
    """The word before "load balancer" in a summary. Google's needs none."""
    return (
        f'{{{{ if match "^aws" $labels.{name} }}}}AWS '
        f'{{{{ else if match "^azure" $labels.{name} }}}}Azure {{{{ end }}}}'
    )


PROBER, LB_PATH, PROBE_PATH = label("prober"), label("lb_path"), label("probe_path")
BALANCER = f"{cloud_of('prober')}load balancer"
CHECKER = (
    '{{ if eq $labels.prober "google-hc" }}GoogleHC'
    '{{ else if match "^aws" $labels.prober }}AWS health check'
    '{{ else if match "^azure" $labels.prober }}Azure health probe'
    "{{ else }}{{ $labels.prober }}{{ end }}"
)
NAMESPACE_PREFIX = "{{ with $labels.target_namespace }}{{ . }}/{{ end }}"
CHECK = "probelens check {{ with $labels.target_namespace }}-n {{ . }} {{ end }}"
CHECK_WORKLOAD = f"{CHECK}deploy/{label('target_workload')}"

POD_ALERTS = [
    PodAlert(
        "ProbelensPathMismatch",
        "path-mismatch",
        "warning",
        timedelta(minutes=1),
        f"{CHECKER} path ≠ probe path",
        f"{PROBER} checks {LB_PATH}, and the readiness probe {PROBE_PATH}.",
    ),
    PodAlert(
        "ProbelensStatusMismatch",
        "status-mismatch",
        "critical",
        timedelta(minutes=2),
        f"The {BALANCER}'s check fails while the readiness probe passes",
        f"{PROBER} fails on {LB_PATH}, while readiness passes on {PROBE_PATH}.",
    ),
    PodAlert(
        "ProbelensProtocolMismatch",
        "protocol-mismatch",
        "critical",
        timedelta(minutes=2),
        f"The {BALANCER}'s check speaks the wrong protocol",
        f"{PROBER} and the app differ on TLS or HTTP/2. Checked path: {LB_PATH}. "
        f"Readiness path: {PROBE_PATH}.",
    ),
    PodAlert(
        "ProbelensCheckSlow",
        "slow-check",
        "critical",
        timedelta(minutes=2),
        f"The app answers the {BALANCER}'s check too late",
        f"{PROBER} gives up on {LB_PATH} before the answer comes.",
    ),
    PodAlert(
        "ProbelensNotListening",
        "not-listening",
        "critical",
        timedelta(minutes=5),
        f"Nothing answers the {BALANCER}'s check",
        f"{PROBER} cannot connect to the checked port at the pod's address.",
    ),
    PodAlert(
        "ProbelensCheckFailing",
        "lb-failing",
        "critical",
        timedelta(minutes=5),
        f"The {BALANCER}'s check fails",
        f"{PROBER} fails on {LB_PATH}, and readiness fails too or is not visible. "
        f"Readiness path: {PROBE_PATH}.",
    ),
    PodAlert(
        "ProbelensCheckSilent",
        "lb-silent",
        "critical",
        timedelta(minutes=3),
        f"The {BALANCER}'s check does not arrive",
        f"{PROBER} does not arrive, while the kubelet probes {PROBE_PATH}.",
    ),
    PodAlert(
        "ProbelensUnreadyButLbHealthy",
        "unready-but-lb-healthy",
        "warning",
        timedelta(minutes=3),
        f"Unready pods pass the {BALANCER}'s check",
        f"{PROBER} passes on {LB_PATH}, while readiness fails on {PROBE_PATH}.",
    ),
    PodAlert(
        "ProbelensCheckFlapping",
        "lb-flapping",
        "warning",
        timedelta(minutes=3),
        f"The {BALANCER}'s check keeps changing between pass and fail",
        f"{PROBER} passes only some of the time on {LB_PATH}. Readiness path: {PROBE_PATH}.",
    ),
]


def duration(length: timedelta) -> str:
    seconds = int(length.total_seconds())
    return f"{seconds}s" if seconds % 60 else f"{seconds // 60}m"


def seen(selector: str, within: timedelta = FRESH, ago: timedelta | None = None) -> str:
    offset = f" offset {duration(ago)}" if ago else ""
    return f"last_over_time({selector}[{duration(within)}]{offset})"


def group(*lines: str, call: str = "", first: str = "") -> str:
    """Lines in parentheses, or as the last argument of a call."""
    opening = f"{call} (" if call else "("
    body = textwrap.indent("\n".join(lines), "  ")
    return f"{opening}{first}\n{body}\n)"


def one_for_each(labels: str, *lines: str) -> str:
    return group(*lines, call=f"topk by ({labels})", first="1,")


def lasting(selector: str, subject: str, grace: timedelta) -> list[str]:
    """The same subject has had the fault for longer than `grace`, whatever its other labels.

    In a long rollout some pod is always starting or stopping, so a `for` on the workload would
    fire. The newest and the oldest window are `grace` apart, so no shorter fault is in both.
    """
    start = grace + FRESH
    earlier = (seen(selector, ago=ago) for ago in (start / 2, start))
    return [seen(selector), *(f"and on ({subject}) {window}" for window in earlier)]


def firing(matchers: str, within: timedelta = JUST_FIRED) -> str:
    return seen(f'ALERTS{{{matchers}, alertstate="firing"}}', within)


# Only the agents' alerts have a prober.
AGENT_ALERTS = 'alertname=~"Probelens.+", prober!=""'
AGENT_PAGES = f'{AGENT_ALERTS}, severity="critical"'
BACKEND_PAGE = 'alertname="ProbelensBackendFailing"'
FEW_PODS_FAIL = 'probelens_backend_verdict{verdict="at-risk", reason="pods-failing"}'


def most_pods_pass() -> str:
    """An agent sees only its own pods. `watch` sees all, and is believed while it is current."""
    is_current = f"min_over_time(probelens_source_up[{duration(FRESH)}]) == 1"
    return group(seen(FEW_PODS_FAIL), f"and on ({INSTANCE}) {is_current}")


def path_mismatch(grace: timedelta) -> list[str]:
    """While another pod agrees, a rollout may be changing the path, so it has longer."""
    finding = 'probelens_finding{finding="path-mismatch", finding_severity!="info"}'
    agreeing = seen('probelens_target_verdict{verdict="agree"}')
    alone = group(*lasting(finding, POD, grace), f"unless on ({WORKLOAD}) {agreeing}")
    return [f"{alone} or {group(*lasting(finding, POD, timedelta(minutes=10)))}"]


def kept_firing(alert: PodAlert) -> list[str]:
    """A failed fix changes the path, the finding or the pods. None of that may read as success."""
    critical = 'finding_severity="critical"'
    finding = f'probelens_finding{{finding="{alert.finding}", {critical}}}'
    any_fault = f"probelens_finding{{{critical}}}"
    other_fault = f'probelens_finding{{finding!="{alert.finding}", {critical}}}'
    shortest_wait = min(a.grace for a in POD_ALERTS if a.severity == "critical") + FRESH

    same_pod = f"{seen(finding)}\nand on ({POD}) {seen(any_fault, ago=shortest_wait)}"
    in_a_gap = group(seen(finding, KEPT), f"unless on ({WORKLOAD}) {seen(any_fault)}")
    none_passes = group(
        group(seen(finding), f"or {in_a_gap}"),
        f"unless on ({WORKLOAD}, prober) {seen('probelens_check_passing')} == 1",
    )
    other_pages = f'{AGENT_PAGES}, alertname!="{alert.name}"'
    paged_by_another_rule = group(
        seen(other_fault),
        f"and on ({POD}, finding) {seen(other_fault, ago=shortest_wait)}",
        f"and on ({WORKLOAD}) {firing(other_pages)}",
    )
    kept = group(
        group(same_pod, f"or {none_passes}"),
        f"and on ({WORKLOAD}) {firing(AGENT_PAGES)}",
        f"unless on ({WORKLOAD}) {paged_by_another_rule}",
    )
    return [f"{group(*lasting(finding, POD, alert.grace))} or {kept}"]


def pod_rule(alert: PodAlert) -> Rule:
    if alert.severity == "critical":
        pods = kept_firing(alert)
    elif alert.finding == "path-mismatch":
        pods = path_mismatch(alert.grace)
    else:
        finding = f'probelens_finding{{finding="{alert.finding}", finding_severity!="info"}}'
        pods = lasting(finding, POD, alert.grace)
    check = f"{WORKLOAD}, prober, lb_path"
    expression = one_for_each(check, group(*pods, call=f"count by ({check}, probe_path)"))
    if alert.severity == "critical":
        expression += f"\nunless on ({WORKLOAD}) {firing(BACKEND_PAGE)}"
        expression += f"\nunless on ({WORKLOAD}) {most_pods_pass()}"
    command = CHECK_WORKLOAD
    if alert.finding == "lb-silent":
        command += '{{ if eq $labels.prober "google-hc" }} --cloud{{ end }}'
    description = (
        f"{NAMESPACE_PREFIX}{label('target_workload')}: {alert.description} "
        f"Pods affected: {{{{ $value }}}}. Run: {command}"
    )
    return Rule(alert.name, alert.severity, expression, alert.summary, description, alert.finding)


def named_once(verdicts: str) -> str:
    """One series for a fault, however many frontends, ports and Services lead to it.

    Of a backend's reasons, the one with the highest value in `verdicts` is named. The series' own
    value is the number of pods that fail.
    """
    labels = f"{BACKEND}, target_workload, reason, stage"
    frontend = one_for_each(
        BACKEND,
        f"group by ({BACKEND}, frontend, controller) ({seen('probelens_backend_info', KEPT)})",
    )
    reason = one_for_each(BACKEND, group(verdicts, call=f"max by ({labels})"))
    named = f"{reason}\n* on ({BACKEND}) group_left (frontend, controller) {frontend}"
    failing_pods = seen('probelens_backend_pods{state="failing"}')
    counts = group(
        f"sum by ({BACKEND}) (max by ({BACKEND}, target_workload) ({failing_pods}))",
        f"or 0 * group by ({BACKEND}) ({seen('probelens_backend_info', KEPT)})",
    )
    once = one_for_each(f"{WORKLOAD}, reason", f"0 * {named} + 1")
    return f"{once}\n* on ({BACKEND}) group_left () {counts}"


def backend_description(state: str) -> str:
    service = f"{NAMESPACE_PREFIX}{label('target_service')}"
    return (
        f"Service {service}, port {label('service_port')}, behind {label('frontend')} {state}"
        "{{ with $labels.stage }} at the {{ . }} stage{{ end }}"
        "{{ with $labels.reason }}: {{ . }}{{ end }}. "
        "{{ if $value }}Ready pods that fail the check: {{ $value }}. {{ end }}"
        f"Run: {CHECK}svc/{label('target_service')}"
    )


def backend_failing() -> Rule:
    failing = 'probelens_backend_verdict{verdict="failing"}'
    passing = 'probelens_backend_verdict{verdict=~"ok|at-risk"}'
    # The pod passes now, and the load balancer can take ten minutes to report that.
    fixed = 'probelens_backend_verdict{reason="awaiting-load-balancer"}'
    # A backend is new only if this `watch` was there before it.
    new = group(
        seen(failing),
        f"and on (cluster, job) {seen('probelens_build_info', ago=NEW_BACKEND)}",
        f"unless on ({BACKEND}) {seen('probelens_backend_verdict', KEPT, NEW_BACKEND)}",
    )
    started = group(*lasting(failing, BACKEND, timedelta(seconds=90)), f"unless {new}")
    kept = group(
        seen(failing, KEPT),
        f"and on ({BACKEND}) {firing(BACKEND_PAGE)}",
        f"unless on ({BACKEND}) {seen(passing)}",
        f"unless on ({BACKEND}) {seen(fixed)}",
    )
    # Counting its fresh samples makes the newest reason win.
    by_recency = f"(count_over_time({failing}[{duration(FRESH)}]) or 0 * {seen(failing, KEPT)})"
    verdicts = f"{by_recency}\nand on ({BACKEND}) {group(f'{started} or {kept}')}"
    # A fault is one page, from whichever of the agents and `watch` fires first.
    paged_by_agents = group(
        firing(AGENT_PAGES, KEPT), f"unless on ({WORKLOAD}) {firing(BACKEND_PAGE)}"
    )
    return Rule(
        "ProbelensBackendFailing",
        "critical",
        f"{named_once(verdicts)}\nunless on ({WORKLOAD}) {paged_by_agents}",
        f"A backend of the {cloud_of('controller')}load balancer is failing",
        backend_description("is failing"),
    )


def backend_at_risk() -> Rule:
    at_risk = 'probelens_backend_verdict{verdict="at-risk"}'
    is_due = group(seen(FEW_PODS_FAIL), f"or {seen(at_risk, ago=AT_RISK - SOME_PODS_FAIL)}")
    verdicts = f"count_over_time({at_risk}[{duration(FRESH)}])\nand on ({BACKEND}) {is_due}"
    return Rule(
        "ProbelensBackendAtRisk",
        "warning",
        f"{named_once(verdicts)}\nunless on ({WORKLOAD}) {firing(AGENT_ALERTS)}",
        f"A backend may come to fail the {cloud_of('controller')}load balancer's health check",
        backend_description("is at risk"),
        pending=SOME_PODS_FAIL,
    )


def blind() -> Rule:
    """An app may be healthy and log nothing, so this fires for a while and then ends by itself."""
    reasons = "no-checks|no-user-agent|stale|tls-unread"
    blind = f'probelens_target_verdict{{reason=~"{reasons}"}}'
    with_checks = f'probelens_target_verdict{{reason!~"{reasons}"}}'
    judged = 'probelens_target_verdict{verdict!="unknown"}'
    watched = 'probelens_backend_verdict{verdict!="unknown"}'
    has_fired_for_long = group(
        seen(blind, LONGEST_NOTICE, LONGEST_NOTICE),
        f"unless on ({WORKLOAD}) {seen(judged, KEPT, LONGEST_NOTICE)}",
    )
    pods = [
        seen(blind),
        *(
            f"unless on ({WORKLOAD}) {other}"
            for other in (seen(with_checks), seen(watched), has_fired_for_long)
        ),
    ]
    return Rule(
        "ProbelensBlind",
        "warning",
        group(*pods, call=f"count by ({WORKLOAD})"),
        "probelens sees no health checks",
        f"{NAMESPACE_PREFIX}{label('target_workload')}: no pod shows a health check, so no other "
        "alert can fire for it. This ends by itself within an hour. "
        f"Pods affected: {{{{ $value }}}}. Run: {CHECK_WORKLOAD}",
        pending=timedelta(minutes=15),
    )


def down_for_long(metric: str) -> list[str]:
    wait = timedelta(minutes=5)
    return [
        f"max_over_time({metric}[{duration(wait)}]) == 0",
        f"and {seen(metric)}",
        f"and {seen(metric, ago=wait)}",
    ]


def source_failing() -> Rule:
    instances = down_for_long("probelens_source_up")
    return Rule(
        "ProbelensSourceFailing",
        "warning",
        group(*instances, call="count by (cluster, job, source)"),
        "probelens cannot read a source",
        f"{label('job')}: the source {label('source')} fails, and /status gives the cause. "
        "Instances affected: {{ $value }}. Run: probelens explain ProbelensSourceFailing",
    )


def down() -> Rule:
    was_probelens = seen("probelens_build_info", timedelta(hours=6))
    instances = [*down_for_long("up"), f"and on ({INSTANCE}) {was_probelens}"]
    # A pod that cannot be scheduled is no scrape target, and OTLP has no `up`.
    watch_has_gone = group(
        seen("probelens_backend_verdict", LONGEST_NOTICE),
        f"unless on (cluster, job) {seen('probelens_build_info', KEPT)}",
        call="group by (cluster, job)",
    )
    return Rule(
        "ProbelensDown",
        "warning",
        f"{group(*instances, call='count by (cluster, job)')}\nor {watch_has_gone}",
        "probelens cannot be scraped",
        f"{label('job')}: probelens has stopped answering. Instances affected: {{{{ $value }}}}. "
        "Run: probelens explain ProbelensDown",
    )


def as_yaml(rule: Rule) -> str:
    lines = [f"- alert: {rule.name}", "  expr: |", textwrap.indent(rule.expression, "    ")]
    if rule.pending:
        lines.append(f"  for: {duration(rule.pending)}")
    lines += ["  labels:", f"    severity: {rule.severity}", "  annotations:"]
    for key, text in [("summary", rule.summary), ("description", rule.description)]:
        lines += [f"    {key}: >-", f"      {text}"]
    lines.append(f"    runbook_url: docs/runbook.md#{rule.runbook or rule.name.lower()}")
    return textwrap.indent("\n".join(lines), " " * 6)


def sped_up(text: str, factor: int) -> str:
    def shorten(match: re.Match[str]) -> str:
        seconds = int(match[2]) * (60 if match[3] == "m" else 1)
        return f"{match[1]}{seconds * 1000 // factor}ms"

    return re.sub(r"(\[|offset |for: )(\d+)([sm])", shorten, text)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--speed-up", type=int, help="divide every duration by this, for tests")
    factor = parser.parse_args().speed_up
    # The agents' rules read the outcome of the backend's, so that comes first.
    rules = [backend_failing(), *map(pod_rule, POD_ALERTS), backend_at_risk()]
    rules += [blind(), source_failing(), down()]
    text = "groups:\n  - name: probelens\n    rules:\n" + "\n\n".join(map(as_yaml, rules))
    print("# Made from make_rules.py by deploy/generate. Do not edit. See docs/alerts.md.")
    print(sped_up(text, factor) if factor else text)


if __name__ == "__main__":
    main()
