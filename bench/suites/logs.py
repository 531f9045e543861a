"""`analyze`: its cost beside ripgrep and mtail, how it grows, and its memory under abuse."""

import json
import os
import random
import re
import tempfile
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import measure
from measure import Cost, Pair, Row, expect, paired

LINES = 1_000_000
# What a server that buffers its log writes at once, as make-log does.
WRITE_BYTES = 8192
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


@contextmanager
def just_written(log: Path) -> Iterator[Path]:
    """A copy that the page cache holds as it does a log which a server has just written.

    How a file came into the cache decides the size of its pages there. That changes the cost of
    mapping it, and so ripgrep's CPU, by up to half.
    """
    with tempfile.TemporaryDirectory(dir=log.parent) as folder:
        copy = Path(folder, log.name)
        with log.open("rb") as source, copy.open("wb", buffering=0) as out:
            while piece := source.read(WRITE_BYTES):
                out.write(piece)
            os.fsync(out.fileno())
        yield copy


def read_back_from_disk(log: Path) -> None:
    with log.open("rb") as file:
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
        while file.read(1 << 20):
            pass


def ripgrep(log: Path, *flags: str) -> list[str | Path]:
    return ["rg", *flags, "-c", "-F", "-e", "GoogleHC/", "-e", "kube-probe/", log]


def against_ripgrep(probelens: Path, log: Path, counts: dict[str, int], *flags: str) -> Pair:
    pair = paired(ripgrep(log, *flags), [probelens, "analyze", "--format=json", log], runs=21)
    named = 0 if log.suffix == ".no-agents" else LINES - counts["user"]
    expect("ripgrep's count", int(pair.first.stdout or 0), named)
    expect_result(pair.second, "diverge", counts)
    return pair


def beside_ripgrep(probelens: Path) -> Iterator[Row]:
    nginx, nginx_counts = measure.made_log("nginx", LINES)
    logs = [(shape, *measure.made_log(shape, LINES), 1.5) for shape in ("nginx", "json", "cri")]
    logs.append(("with `kubectl logs --prefix`", with_prefix(nginx, 1), nginx_counts, 2.5))
    for work, kept, counts, target in logs:
        with just_written(kept) as log:
            pair = against_ripgrep(probelens, log, counts)
            figure = f"{pair.ratio:.2f}× ripgrep's CPU ({milliseconds(pair.second)})"
            yield Row(f"`analyze`, {work}", figure, f"at most {target}×", pair.ratio <= target)

            read_back_from_disk(log)
            mapped = against_ripgrep(probelens, log, counts)
            copied = against_ripgrep(probelens, log, counts, "--no-mmap")
            figure = f"{mapped.ratio:.2f}×, or {copied.ratio:.2f}× `rg --no-mmap`"
            yield Row(f"`analyze`, {work}, read back from disk", figure)


def no_user_agents(probelens: Path) -> Iterator[Row]:
    for work, shape, target in (("the common format", "nginx", 4), ("JSON", "json", 8)):
        kept, counts = measure.made_log(shape, LINES)
        with just_written(without_agents(kept)) as log:
            pair = against_ripgrep(probelens, log, counts, "--no-mmap")
        figure = f"{pair.ratio:.2f}× `rg --no-mmap` ({milliseconds(pair.second)})"
        work = f"`analyze`, {work} with no user agents"
        yield Row(work, figure, f"at most {target}×", pair.ratio <= target)


def many_pods(probelens: Path) -> Iterator[Row]:
    few, _ = measure.made_log("nginx", LINES // 10)
    many, counts = measure.made_log("nginx", LINES)
    command: list[str | Path] = [probelens, "analyze", "--format=json"]
    pair = paired([*command, with_prefix(few, 100)], [*command, with_prefix(many, 1000)], runs=7)
    targets = json.loads(pair.second.stdout)["targets"]
    checks = sum(check["count"] for target in targets for check in target["checks"])
    expect("the pods and their checks", (len(targets), checks), (1000, LINES - counts["user"]))
    work = "`analyze`, 1,000 interleaved pods against 100, at ten times the lines"
    yield Row(work, f"{pair.ratio:.1f}× the CPU", "at most 10×", pair.ratio <= 10)


def rewritten(log: Path, suffix: str, rewrite: Callable[[bytes], bytes]) -> Path:
    """A copy of a log with each line changed, kept between runs."""
    copy = log.with_suffix(suffix)
    if not copy.exists():
        with log.open("rb") as lines, tempfile.NamedTemporaryFile(dir=log.parent) as out:
            out.writelines(map(rewrite, lines))
            out.flush()
            copy.hardlink_to(out.name)
    return copy


def without_agents(log: Path) -> Path:
    """The same lines in the common format, or in JSON without that key."""
    agent = re.compile(rb' "-" ".*"|,"user_agent":".*"')
    return rewritten(log, ".no-agents", lambda line: agent.sub(b"", line))


def with_prefix(log: Path, pods: int) -> Path:
    """The same lines as `kubectl logs --prefix` prints them, each from one of so many pods."""
    rng = random.Random(1)
    prefix = b"[pod/web-6c9d7f5b48-x%04d/app] "
    return rewritten(log, f".{pods}-pods", lambda line: prefix % rng.randrange(pods) + line)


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
    holds = cpu <= 11 and memory <= 1.1
    yield Row("`analyze`, ten times the lines", figure, "at most 11× and 1.1×", holds)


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
    for part in (beside_ripgrep, no_user_agents, many_pods, beside_mtail, growth, abuse):
        yield from part(probelens)
