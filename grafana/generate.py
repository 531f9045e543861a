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

DATASOURCE = model.DataSourceRef(type_val="prometheus", uid="${datasource}")
WORKLOAD_LEGEND = "{{target_namespace}}/{{target_workload}}"
COLOURS = {"agree": "green", "unknown": "yellow", "failing": "orange", "diverge": "red"}
FIXES = {
    "path-mismatch": "Set the readiness path in a BackendConfig",
    "status-mismatch": "Check a path that answers exactly 200",
    "protocol-mismatch": "Set app-protocols on the Service",
    "unready-but-lb-healthy": "Point the check at the readiness path",
    "lb-failing": "Fix the app, or check a path that answers 200",
    "lb-silent": "Open the firewall or the NetworkPolicy",
    "lb-flapping": "Check a cheaper path, or raise the timeout",
}


def query(expression: str, legend: str = "__auto") -> prometheus.Dataquery:
    return prometheus.Dataquery().datasource(DATASOURCE).expr(expression).legend_format(legend)


def described(panel: Panel, title: str, description: str, unit: str = "none") -> Panel:
    return panel.title(title).description(description).unit(unit).datasource(DATASOURCE)


def value_names(names: dict[str, tuple[str, str | None]]) -> list[model.ValueMapping]:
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
    names: dict[str, tuple[str, str | None]] = {
        "-1": ("No backend seen", "blue"),
        "0": ("All is well", "green"),
        "1": ("Cannot tell for some", "yellow"),
        "2": ("Checks fail", "orange"),
        "3": ("Checkers diverge", "red"),
    }
    return (
        number("State", description, queries.state(), "text").mappings(value_names(names)).span(8)
    )


def workload_count(verdict: str) -> stat.Panel:
    description = f"Workloads whose worst pod has the verdict {verdict}."
    return number(verdict.title(), description, queries.workloads_with(verdict), COLOURS[verdict])


def findings() -> table.Panel:
    columns = {
        "target_namespace": "Namespace",
        "target_workload": "Workload",
        "prober": "Load balancer",
        "lb_path": "It asks for",
        "lb_status": "It gets",
        "probe_path": "The probe asks for",
        "probe_status": "The probe gets",
        "Value": "Pods",
        "finding": "Finding, and what to do",
    }
    organize = {
        "excludeByName": {"Time": True},
        "indexByName": {name: index for index, name in enumerate(["Time", *columns])},
        "renameByName": columns,
    }
    fixes = value_names({code: (f"{code}: {fix}", None) for code, fix in FIXES.items()})
    description = "One row for each finding of a workload. `probelens explain CODE` says more."
    rows = query(queries.findings_side_by_side()).instant().format(PromQueryFormat.TABLE)
    return (
        described(table.Panel(), "Workloads that diverge or fail", description)
        .with_target(rows.ref_id("A"))
        .with_transformation(model.DataTransformerConfig(id_val="organize", options=organize))
        .override_by_name(
            columns["finding"],
            [
                model.DynamicConfigValue(id_val="mappings", value=fixes),
                model.DynamicConfigValue(id_val="custom.width", value=480),
            ],
        )
        .no_value("none")
        .height(8)
        .span(24)
    )


def timeline() -> statetimeline.Panel:
    names = {str(rank): (name, COLOURS[name]) for rank, name in enumerate(queries.VERDICTS)}
    description = "The verdict of each workload's worst pod."
    worst = query(queries.worst_verdict(queries.WORKLOAD), WORKLOAD_LEGEND)
    return (
        described(statetimeline.Panel(), "Verdicts", description)
        .with_target(worst.range().ref_id("A"))
        .mappings(value_names(dict(names)))
        .color_scheme(dashboard.FieldColor().mode(model.FieldColorModeId.FIXED))
        .merge_values(True)
        .height(8)
        .span(24)
    )


def graph(title: str, description: str, unit: str, *lines: tuple[str, str]) -> timeseries.Panel:
    panel = described(timeseries.Panel(), title, description, unit).min(0).height(8).span(12)
    for name, (expression, legend) in zip("ABCD", lines, strict=False):
        panel.with_target(query(expression, legend).range().ref_id(name))
    legend_options = common.VizLegendOptions().show_legend(True)
    return panel.legend(legend_options.placement(options.LegendPlacement.BOTTOM))


def check_graphs() -> list[timeseries.Panel]:
    return [
        graph(
            "Load balancer checks by status",
            "Google passes only 200. none is a check with no answer.",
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


def variable(name: str, label: str, selector: str, everything: str) -> dashboard.QueryVariable:
    return (
        dashboard.QueryVariable(name)
        .id(name)
        .label(name.title())
        .datasource(DATASOURCE)
        .query(f"label_values({selector}, {label})")
        .refresh(model.VariableRefresh.ON_TIME_RANGE_CHANGED)
        .sort(model.VariableSort.ALPHABETICAL_ASC)
        .multi(True)
        .include_all(True)
        .all_value(everything)
        .current(model.VariableOption(selected=True, text="All", value="$__all"))
    )


def build() -> model.Dashboard:
    verdicts = "probelens_target_verdict"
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
        .with_variable(variable("job", "job", "probelens_build_info", ".+"))
        .with_variable(variable("instance", "instance", 'probelens_build_info{job=~"$job"}', ".+"))
        # A sidecar may know no namespace, so these two must match the empty value.
        .with_variable(variable("namespace", "target_namespace", own(verdicts), ".*"))
        .with_variable(
            variable(
                "workload", "target_workload", own(verdicts, 'target_namespace=~"$namespace"'), ".*"
            )
        )
        .with_panel(state())
    )
    for verdict in reversed(queries.VERDICTS):
        board.with_panel(workload_count(verdict))
    board.with_panel(findings()).with_panel(timeline())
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
