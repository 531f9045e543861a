#!/usr/bin/env python3
"""Write probelens.json with Grafana's own SDK, whose types mypy checks this file against.

usage: generate.py [--check]
"""

import json
import sys
from pathlib import Path
from typing import TypeVar

from grafana_foundation_sdk.builders import (
    common,
    dashboard,
    prometheus,
    stat,
    statetimeline,
    table,
    timeseries,
)
from grafana_foundation_sdk.cog.encoder import JSONEncoder
from grafana_foundation_sdk.models import common as options
from grafana_foundation_sdk.models import dashboard as model
from grafana_foundation_sdk.models.prometheus import PromQueryFormat

import queries
from queries import of_probelens, own, rate

Panel = TypeVar("Panel", stat.Panel, statetimeline.Panel, table.Panel, timeseries.Panel)
# The text and the colour that each value is shown with.
ValueLabels = dict[str, tuple[str, str | None]]

DATASOURCE = model.DataSourceRef(type_val="prometheus", uid="${datasource}")
WORKLOAD_LEGEND = "{{cluster}} {{target_namespace}}/{{target_workload}}"
COLOURS = {"agree": "green", "unknown": "blue", "failing": "orange", "diverge": "red"}
WORKLOAD_COLUMNS = {
    "cluster": "Cluster",
    "target_namespace": "Namespace",
    "target_workload": "Workload",
}
POD_LABELS: ValueLabels = {
    str(rank): (name, COLOURS[name]) for rank, name in enumerate(queries.VERDICTS)
}
BACKEND_LABELS: ValueLabels = {
    "0": ("OK", "green"),
    "1": ("Unknown", "blue"),
    "2": ("At risk", "orange"),
    "3": ("Failing", "red"),
}
# Grafana makes $__rate_interval four times a query's least step. It assumes 15 s without one, and
# a rate over one minute is empty when scrapes are a minute apart.
LONGEST_SCRAPE_INTERVAL = "1m"
FIXES = {
    "path-mismatch": "Point the check at the readiness path",
    "status-mismatch": "Check a path whose status the load balancer accepts",
    "protocol-mismatch": "Make the check speak the port's protocol",
    "unready-but-lb-healthy": "Point the check at the readiness path",
    "lb-failing": "Fix the app, or check a path that answers 200",
    "lb-silent": "Open the firewall or the NetworkPolicy",
    "slow-check": "Check a cheaper path, or raise the timeout",
    "not-listening": "Listen on the pod's address and the checked port",
    "lb-flapping": "Check a cheaper path, or raise the timeout",
}


def query(expression: str, legend: str = "__auto") -> prometheus.Dataquery:
    return prometheus.Dataquery().datasource(DATASOURCE).expr(expression).legend_format(legend)


def described(panel: Panel, title: str, description: str, unit: str = "none") -> Panel:
    return panel.title(title).description(description).unit(unit).datasource(DATASOURCE)


def value_names(names: ValueLabels) -> list[model.ValueMapping]:
    results = {
        value: model.ValueMappingResult(text=text, color=colour, index=index)
        for index, (value, (text, colour)) in enumerate(names.items())
    }
    return [model.ValueMap(options=results)]


def colour_from_one(colour: str) -> dashboard.ThresholdsConfig:
    steps = [model.Threshold(value=None, color="text"), model.Threshold(value=1, color=colour)]
    return dashboard.ThresholdsConfig().mode(model.ThresholdsMode.ABSOLUTE).steps(steps)


def number(title: str, description: str, expression: str, colour: str) -> stat.Panel:
    return (
        described(stat.Panel(), title, description)
        .with_target(query(expression).instant().ref_id("A"))
        .reduce_options(common.ReduceDataOptions().calcs(["lastNotNull"]))
        .graph_mode(options.BigValueGraphMode.NONE)
        .thresholds(colour_from_one(colour))
        .no_value("No data")
        .height(4)
        .span(4)
    )


def state() -> stat.Panel:
    description = "The worst verdict. No data means that probelens is not being scraped."
    names: ValueLabels = {
        "-1": ("No backend seen", "text"),
        "0": ("All is well", "green"),
        "1": ("Cannot tell for some", "blue"),
        "2": ("Backends are at risk", "orange"),
        "3": ("Backends fail", "red"),
    }
    return (
        number("State", description, queries.state(), "text").mappings(value_names(names)).span(8)
    )


def backend_count(rank: int) -> stat.Panel:
    name, colour = BACKEND_LABELS[str(rank)]
    description = f"Backends with the verdict {queries.BACKEND_VERDICTS[rank]}."
    count = queries.count_of(queries.backends(queries.watched_backends()), rank)
    return number(f"Backends: {name}", description, count, colour or "text")


def workload_count(verdict: str) -> stat.Panel:
    description = f"Workloads whose worst pod has the verdict {verdict}."
    worst = queries.worst_verdict(queries.WORKLOAD)
    count = queries.count_of(worst, queries.VERDICTS.index(verdict))
    return number(verdict.title(), description, count, COLOURS[verdict]).span(6)


def table_of(title: str, description: str, rows: str, columns: dict[str, str]) -> table.Panel:
    """`columns` gives the heading of each label, in order."""
    organize = {
        "excludeByName": {"Time": True},
        "indexByName": {name: index for index, name in enumerate(["Time", *columns])},
        "renameByName": columns,
    }
    return (
        described(table.Panel(), title, description)
        .with_target(query(rows).instant().format(PromQueryFormat.TABLE).ref_id("A"))
        .with_transformation(model.DataTransformerConfig(id_val="organize", options=organize))
        .no_value("none")
        .height(8)
        .span(24)
    )


def coloured(names: ValueLabels) -> list[model.DynamicConfigValue]:
    return [
        model.DynamicConfigValue(id_val="mappings", value=value_names(names)),
        model.DynamicConfigValue(id_val="custom.cellOptions", value={"type": "color-text"}),
    ]


def backends() -> table.Panel:
    columns = {
        "Value": "Verdict",
        **WORKLOAD_COLUMNS,
        "target_service": "Service",
        "service_port": "Port",
        "frontend": "Behind",
        "stage": "Stage",
        "reason": "Cause",
        "pods_failing": "Pods failing",
        "pods_passing": "Pods passing",
        "pods_unknown": "Pods unknown",
        "lb_path": "The check asks for",
        "probe_path": "The probe asks for",
    }
    description = (
        "Click a workload to see its pods below. `probelens check -n NAMESPACE svc/NAME` prints "
        "the fix. Without `probelens watch`, each workload stands for its backends."
    )
    to_pods = {
        "title": "Show this workload's pods",
        "url": "/d/probelens?${__url_time_range}&${datasource:queryparam}&${cluster:queryparam}"
        "&var-namespace=${__data.fields.Namespace}&var-workload=${__data.fields.Workload}",
    }
    return (
        table_of("Backends", description, queries.backend_rows(), columns)
        .override_by_name("Verdict", coloured(BACKEND_LABELS))
        .override_by_name("Workload", [model.DynamicConfigValue(id_val="links", value=[to_pods])])
        .height(10)
    )


def pods() -> table.Panel:
    columns = {"Value": "Verdict", **WORKLOAD_COLUMNS, "target_pod": "Pod", "reason": "Reason"}
    description = "What the agents and sidecars see. `probelens explain REASON` says more."
    return table_of("Pods", description, queries.pod_rows(), columns).override_by_name(
        "Verdict", coloured(POD_LABELS)
    )


def findings() -> table.Panel:
    columns = {
        **WORKLOAD_COLUMNS,
        "prober": "Load balancer",
        "lb_path": "It asks for",
        "lb_status": "It gets",
        "probe_path": "The probe asks for",
        "probe_status": "The probe gets",
        "Value": "Pods",
        "finding": "Finding, and what to do",
    }
    fixes = value_names({code: (f"{code}: {fix}", None) for code, fix in FIXES.items()})
    description = "One row for each finding of a workload. `probelens explain CODE` says more."
    rows = queries.findings_side_by_side()
    return table_of("Workloads that diverge or fail", description, rows, columns).override_by_name(
        columns["finding"],
        [
            model.DynamicConfigValue(id_val="mappings", value=fixes),
            model.DynamicConfigValue(id_val="custom.width", value=480),
        ],
    )


def timeline() -> statetimeline.Panel:
    description = "The verdict of each workload's worst pod."
    worst = query(queries.worst_verdict(queries.WORKLOAD), WORKLOAD_LEGEND)
    return (
        described(statetimeline.Panel(), "Verdicts", description)
        .with_target(worst.range().ref_id("A"))
        .mappings(value_names(POD_LABELS))
        .color_scheme(dashboard.FieldColor().mode(model.FieldColorModeId.FIXED))
        .merge_values(True)
        .height(8)
        .span(24)
    )


def graph(title: str, description: str, unit: str, *lines: tuple[str, str]) -> timeseries.Panel:
    panel = described(timeseries.Panel(), title, description, unit).min(0).height(8).span(12)
    for name, (expression, legend) in zip("ABCD", lines, strict=False):
        line = query(expression, legend).interval(LONGEST_SCRAPE_INTERVAL)
        panel.with_target(line.range().ref_id(name))
    legend_options = common.VizLegendOptions().show_legend(True)
    return panel.legend(legend_options.placement(options.LegendPlacement.BOTTOM))


def check_graphs() -> list[timeseries.Panel]:
    return [
        graph(
            "Load balancer checks by status",
            "Google passes only 200, and so does an AWS ALB by default. none is a check with no answer.",
            "reqps",
            (queries.checks_by_status('prober!="kube-probe"'), "{{prober}} {{code}}"),
        ),
        graph(
            "Kubelet probes by status",
            "The kubelet passes 200 to 399.",
            "reqps",
            (queries.checks_by_status('prober="kube-probe"'), "{{code}}"),
        ),
        graph(
            "Latency",
            "How long the app takes to answer. Empty if the log has no durations.",
            "s",
            (queries.latency(0.5), "{{prober}} median"),
            (queries.latency(0.99), "{{prober}} 99th percentile"),
        ),
        graph(
            "Time since the last check",
            "Of the pod in each workload that has waited longest.",
            "s",
            (queries.time_since_last_check(), WORKLOAD_LEGEND + " {{prober}}"),
        ),
    ]


def health_graphs() -> list[timeseries.Panel]:
    def total(metric: str, legend: str) -> tuple[str, str]:
        return f"sum({rate(own(metric))})", legend

    graphs = [
        graph(
            "Failing sources",
            "Instances that cannot read a source. Their /status gives the cause.",
            "none",
            (f"sum by (source) (1 - {own('probelens_source_up')})", "{{source}}"),
        ),
        graph(
            "Input",
            "Log lines read, and evidence that was lost.",
            "cps",
            total("probelens_lines_read_total", "lines read"),
            total("probelens_lines_not_understood_total", "lines not understood"),
            total("probelens_lines_skipped_total", "lines skipped"),
            total("probelens_observations_dropped_total", "requests dropped"),
        ),
        graph(
            "Memory",
            "The resident memory of the largest instance.",
            "bytes",
            (f"max({of_probelens(own('process_resident_memory_bytes'))})", "largest"),
        ),
        graph(
            "CPU",
            "The share of a core that the busiest instance uses.",
            "percentunit",
            (f"max({of_probelens(rate(own('process_cpu_seconds_total')))})", "busiest"),
        ),
    ]
    return [panel.span(6) for panel in graphs]


def variable(name: str, values: str, everything: str) -> dashboard.QueryVariable:
    return (
        dashboard.QueryVariable(name)
        .id(name)
        .label(name.title())
        .datasource(DATASOURCE)
        .query(values)
        .refresh(model.VariableRefresh.ON_TIME_RANGE_CHANGED)
        .sort(model.VariableSort.ALPHABETICAL_ASC)
        .multi(True)
        .include_all(True)
        .all_value(everything)
        .current(model.VariableOption(selected=True, text="All", value="$__all"))
    )


def variables() -> list[dashboard.QueryVariable]:
    def of_instances(label: str, matchers: str) -> str:
        return f"label_values(probelens_build_info{{{matchers}}}, {label})"

    quoted_value = '/="(.*)"/'
    in_namespace = 'target_namespace=~"$namespace"'
    # A series may have no cluster or namespace, so those must match the empty value too.
    return [
        variable("cluster", of_instances("cluster", ""), ".*"),
        variable("job", of_instances("job", 'cluster=~"$cluster"'), ".+"),
        variable("instance", of_instances("instance", 'cluster=~"$cluster", job=~"$job"'), ".+"),
        variable("namespace", queries.values_of("target_namespace"), ".*").regex(quoted_value),
        variable("workload", queries.values_of("target_workload", in_namespace), ".*").regex(
            quoted_value
        ),
    ]


def build() -> model.Dashboard:
    board = (
        dashboard.Dashboard("probelens: load balancer checks and readiness probes")
        .uid("probelens")
        .tags(["probelens", "kubernetes", "gke"])
        .readonly()
        .refresh("30s")
        .time("now-1h", "now")
        .tooltip(model.DashboardCursorSync.CROSSHAIR)
        .with_variable(
            dashboard.DatasourceVariable("datasource")
            .id("datasource")
            .label("Data source")
            .type("prometheus")
        )
    )
    for choice in variables():
        board.with_variable(choice)
    board.with_panel(state())
    for rank in reversed(range(len(queries.BACKEND_VERDICTS))):
        board.with_panel(backend_count(rank))
    board.with_panel(backends()).with_row(dashboard.Row("Pods"))
    for verdict in reversed(queries.VERDICTS):
        board.with_panel(workload_count(verdict))
    board.with_panel(findings()).with_panel(pods()).with_panel(timeline())
    for title, panels in [("Checks", check_graphs()), ("probelens itself", health_graphs())]:
        board.with_row(dashboard.Row(title))
        for panel in panels:
            board.with_panel(panel)
    built = board.build()
    for panel_id, placed in enumerate(built.panels or [], start=1):
        placed.id_val = panel_id
    return built


def main() -> None:
    path = Path(__file__).with_name("probelens.json")
    text = JSONEncoder(sort_keys=True, indent=2).encode(build()) + "\n"
    if sys.argv[1:] != ["--check"]:
        path.write_text(text)
    elif path.read_text() != text:
        sys.exit(f"{path.name} is stale: run grafana/generate.py")
    # The SDK must also be able to load the file as Grafana's model.
    model.Dashboard.from_json(json.loads(path.read_text()))


if __name__ == "__main__":
    main()
