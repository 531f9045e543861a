"""`analyze` on what is not a plain log: Cloud Logging's downloads, load balancers' logs and pcap."""

import json
import subprocess
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import measure
from measure import Cost, Row, expect, paired
from suites.logs import CHECKERS, expect_result, just_written, milliseconds, ripgrep

ENTRIES = 200_000
LB_ENTRIES = 1_000_000
CONNECTIONS = 100_000
# jq takes many seconds for the whole log, and as long for each entry of a shorter one.
JQ_ENTRIES = LB_ENTRIES // 10
BY_REASON = "reduce inputs.jsonPayload.statusDetails as $reason ({}; .[$reason] += 1)"


def analyze(probelens: Path, file: Path) -> list[str | Path]:
    return [probelens, "analyze", "--format=json", file]


def export_of(log: Path, form: str) -> Path:
    export = log.with_suffix(f".export-{form}")
    if not export.exists():
        unfinished = export.with_suffix(".tmp")
        with log.open("rb") as lines, unfinished.open("wb") as out:
            command = [str(measure.BENCH / "make-export"), form]
            subprocess.run(command, stdin=lines, stdout=out, check=True)
        unfinished.rename(export)
    return export


def downloads(probelens: Path) -> Iterator[Row]:
    log, counts = measure.made_log("nginx", ENTRIES)
    for form in ("json", "csv"):
        with just_written(export_of(log, form)) as export:
            pair = paired(ripgrep(export, "--no-mmap"), analyze(probelens, export), runs=21)
        found: Counter[str] = Counter()
        for target in json.loads(pair.second.stdout)["targets"]:
            for check in target["checks"]:
                found[check["prober"]] += check["count"]
        expect("the counts", dict(found), {name: counts[name] for name in CHECKERS})
        figure = f"{pair.ratio:.2f}× `rg --no-mmap` ({milliseconds(pair.second)})"
        work = f"`analyze`, Cloud Logging's {form.upper()}"
        yield Row(work, figure, "at most 4×", pair.ratio <= 4)


def expect_requests(cost: Cost, counts: dict[str, int]) -> None:
    (backend,) = json.loads(cost.stdout)["backends"]
    errors = sum(finding["errors"]["count"] for finding in backend["findings"])
    expect("the counts", {"requests": backend["requests"]["count"], "errors": errors}, counts)


def lb_logs(probelens: Path) -> Iterator[Row]:
    for shape in ("google", "alb"):
        few, _ = measure.made("make-lb-log", shape, str(LB_ENTRIES // 10))
        many, counts = measure.made("make-lb-log", shape, str(LB_ENTRIES))
        pair = paired(analyze(probelens, few), analyze(probelens, many), runs=3)
        expect_requests(pair.second, counts)
        memory = pair.second.peak_mib / pair.first.peak_mib
        figure = (
            f"{milliseconds(pair.second)}, {pair.second.peak_mib:.1f} MiB; "
            f"{pair.ratio:.1f}× the CPU and {memory:.2f}× the memory of a tenth"
        )
        work = f"`analyze`, a million entries of a load balancer's log, {shape}"
        yield Row(work, figure, "at most 1.1× the memory", memory <= 1.1)

    log, counts = measure.made("make-lb-log", "google", str(JQ_ENTRIES))
    pair = paired(["jq", "-n", BY_REASON, log], analyze(probelens, log), runs=3)
    expect("jq's errors", min(json.loads(pair.first.stdout).values()), counts["errors"])
    expect_requests(pair.second, counts)
    work = "`analyze`, Google's log, beside jq counting it by reason"
    yield Row(work, f"{pair.ratio:.2f}× the CPU", "at most 0.5×", pair.ratio <= 0.5)


def pcap(probelens: Path) -> Iterator[Row]:
    file, counts = measure.made("make-pcap", str(CONNECTIONS))
    # This only copies the packets. Printing them costs tcpdump far more.
    tcpdump: list[str | Path] = ["tcpdump", "-Z", "root", "-r", file, "-w", "/dev/null"]
    pair = paired(tcpdump, analyze(probelens, file), runs=11)
    expect("tcpdump's exit status", pair.first.code, 0)
    expect_result(pair.second, "diverge", counts)
    figure = f"{pair.ratio:.2f}× tcpdump's CPU ({milliseconds(pair.second)})"
    yield Row(
        "`analyze`, a pcap file of 100,000 connections", figure, "at most 1×", pair.ratio <= 1
    )


def run(probelens: Path) -> Iterator[Row]:
    for part in (downloads, lb_logs, pcap):
        yield from part(probelens)
