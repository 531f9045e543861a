"""`analyze`: its cost beside ripgrep and mtail, how it grows, and its memory under abuse."""

import json
import re
import tempfile
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import measure
from measure import Cost, Row, expect

LINES = 1_000_000
CHECKERS = ("google-hc", "kube-probe")


def analyze(probelens: Path, log: Path, runs: int = 9) -> Cost:
    return measure.cost([probelens, "analyze", "--format=json", log], runs)


def expect_result(cost: Cost, verdict: str, counts: dict[str, int]) -> None:
    (target,) = json.loads(cost.stdout)["targets"]
    found: Counter[str] = Counter()
    for check in target["checks"]:
        found[check["prober"]] += check["count"]
    expect("the verdict", target["verdict"], verdict)
    expect("the counts", dict(found), {name: counts[name] for name in CHECKERS})


def checked(probelens: Path, log: Path, counts: dict[str, int], runs: int = 9) -> Cost:
    cost = analyze(probelens, log, runs)
    expect_result(cost, "diverge", counts)
    return cost


def milliseconds(cost: Cost) -> str:
    return f"{cost.cpu_seconds * 1000:.0f} ms"


def beside_ripgrep(probelens: Path) -> Iterator[Row]:
    for shape in ("nginx", "json", "cri"):
        log, counts = measure.made_log(shape, LINES)
        ripgrep, ours = measure.costs_in_turn(
            ["rg", "-c", "-F", "-e", "GoogleHC/", "-e", "kube-probe/", log],
            [probelens, "analyze", "--format=json", log],
            runs=15,
        )
        expect("ripgrep's count", int(ripgrep.stdout), LINES - counts["user"])
        expect_result(ours, "diverge", counts)
        ratio = ours.cpu_seconds / ripgrep.cpu_seconds
        figure = f"{ratio:.2f}× ripgrep's CPU ({milliseconds(ours)})"
        yield Row(f"`analyze`, {shape}", figure, "at most 2×", ratio <= 2)


def without_agents(log: Path) -> Path:
    """The same lines in the common format."""
    cut = log.with_suffix(".common")
    if not cut.exists():
        with log.open("rb") as lines, tempfile.NamedTemporaryFile(dir=log.parent) as out:
            out.writelines(line[: line.rindex(b' "-" "')] + b"\n" for line in lines)
            out.flush()
            cut.hardlink_to(out.name)
    return cut


def beside_mtail(probelens: Path) -> Iterator[Row]:
    log, counts = measure.made_log("nginx", LINES)
    program = measure.BENCH / "probes.mtail"
    command = ["mtail", "--one_shot", "--one_shot_format=prometheus", "--logtostderr"]
    mtail = measure.cost([*command, "--progs", program, "--logs", log], 2)
    samples = re.findall(r"^probe_requests_total\{.*\} (\d+)", mtail.stdout, re.MULTILINE)
    expect("mtail's count", sum(map(int, samples)), LINES - counts["user"])
    for work, read, target in (("nginx", log, 40), ("no user agents", without_agents(log), 5)):
        ours = checked(probelens, read, counts, 5)
        ratio = mtail.cpu_seconds / ours.cpu_seconds
        figure = f"{ratio:.1f}× less CPU than mtail ({milliseconds(ours)})"
        yield Row(f"`analyze`, {work}", figure, f"at least {target}×", ratio >= target)


def growth(probelens: Path) -> Iterator[Row]:
    few, many = (checked(probelens, *measure.made_log("nginx", n)) for n in (LINES // 10, LINES))
    cpu, memory = many.cpu_seconds / few.cpu_seconds, many.peak_mib / few.peak_mib
    figure = f"{cpu:.1f}× the CPU, {memory:.2f}× the memory ({many.peak_mib:.1f} MiB)"
    yield Row("`analyze`, ten times the lines", figure, "10× and 1×", cpu <= 11 and memory <= 1.1)


def abuse(probelens: Path) -> Iterator[Row]:
    line = b'10.0.0.1 - - [11/Mar/2026:08:14:07 +0000] "GET %b HTTP/1.1" %d 2 "-" "%b"\n'
    real = line % (b"/ready", 200, b"GoogleHC/1.0") + line % (b"/ready", 200, b"kube-probe/1.34")
    with tempfile.NamedTemporaryFile() as log:
        log.write(real * 3)
        log.writelines(line % (b"/forged/%d" % n, 404, b"GoogleHC/1.0") for n in range(500_000))
        log.write(b"x" * 200_000_000 + b"\n" + real)
        log.flush()
        cost = analyze(probelens, Path(log.name), 1)
    (target,) = json.loads(cost.stdout)["targets"]
    expect("the verdict", target["verdict"], "agree")
    expect(
        "the real checks", [c["count"] for c in target["checks"] if c["path"] == "/ready"], [4, 4]
    )
    work = "`analyze`, 500,000 forged paths and a 200 MB line"
    yield Row(work, f"{cost.peak_mib:.1f} MiB", "under 16 MiB", cost.peak_mib < 16)


def run(probelens: Path) -> Iterator[Row]:
    for part in (beside_ripgrep, beside_mtail, growth, abuse):
        yield from part(probelens)
