"""`run --log`: its cost when busy and when idle, its delay, and its memory under abuse."""

import json
import shutil
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import measure
from measure import Row, cpu_seconds, expect, memory_mib, metric

LINES = 1_000_000
IDLE_SECONDS = 30


def check_line(agent: str, path: str, status: int = 200) -> bytes:
    now = time.strftime("%d/%b/%Y:%H:%M:%S +0000", time.gmtime())
    return f'10.0.0.1 - - [{now}] "GET {path} HTTP/1.1" {status} 2 "-" "{agent}"\n'.encode()


def healthy_checks() -> bytes:
    return check_line("GoogleHC/1.0", "/ready") + check_line("kube-probe/1.34", "/ready")


@dataclass(frozen=True)
class Sidecar:
    pid: int
    port: int
    log: Path

    def append(self, lines: bytes) -> None:
        with self.log.open("ab") as log:
            log.write(lines)

    def wait_for_lines(self, count: int, pause: float = 0.3) -> None:
        def has_read_them() -> bool:
            return metric(self.port, "probelens_lines_read_total") >= count

        measure.wait_until(f"{count} lines to be read", has_read_them, pause)

    def requests(self, *labels: str) -> float:
        return metric(self.port, "probelens_requests_total", *labels)

    def verdict(self) -> str:
        return str(json.loads(measure.get(self.port, "/status"))["targets"][0]["verdict"])


@contextmanager
def sidecar(probelens: Path) -> Iterator[Sidecar]:
    with tempfile.TemporaryDirectory() as folder:
        log, port = Path(folder) / "access.log", measure.free_port()
        log.touch()
        command = [str(probelens), "run", "--log", str(log), "--listen", f"127.0.0.1:{port}"]
        with measure.serving(command, port) as pid:
            yield Sidecar(pid, port, log)


def tailing_cpu(probelens: Path, made: Path, counts: dict[str, int]) -> float:
    with sidecar(probelens) as running:
        with made.open("rb") as source, running.log.open("ab") as log:
            shutil.copyfileobj(source, log, 1 << 20)
        running.wait_for_lines(LINES)
        cpu = cpu_seconds(running.pid)
        for prober in ("google-hc", "kube-probe"):
            expect(prober, running.requests(f'prober="{prober}"'), counts[prober])
        return cpu


def busy(probelens: Path) -> Iterator[Row]:
    for shape in ("nginx", "json", "cri"):
        made, counts = measure.made_log(shape, LINES)
        analyze = measure.cost([probelens, "analyze", made]).cpu_seconds
        tailing = min(tailing_cpu(probelens, made, counts) for _ in range(3))
        figure = f"{tailing / analyze:.2f}× `analyze` ({tailing * 1000:.0f} ms)"
        yield Row(f"`run --log`, {shape}", figure, "at most 2×", tailing <= 2 * analyze)


def idle(probelens: Path) -> Iterator[Row]:
    """Checks arrive at GKE's usual rate, and Prometheus scrapes every 15 s."""
    with sidecar(probelens) as running:
        before, started = cpu_seconds(running.pid), time.monotonic()
        for second in range(0, IDLE_SECONDS, 3):
            running.append(healthy_checks())
            if second % 15 == 0:
                measure.get(running.port, "/metrics")
            time.sleep(3)
        share = 100 * (cpu_seconds(running.pid) - before) / (time.monotonic() - started)
        expect("the verdict", running.verdict(), "agree")
        peak = memory_mib(running.pid)
    port = measure.free_port()
    mtail = ["mtail", "--progs", str(measure.BENCH / "probes.mtail"), "--logs", __file__]
    with measure.serving([*mtail, "--address=127.0.0.1", f"--port={port}"], port) as pid:
        peer = memory_mib(pid)
    figure = f"{peak:.1f} MiB, {peak / peer:.2f}× mtail"
    yield Row("idle sidecar, memory", figure, "at most 8 MiB", peak <= 8)
    yield Row("idle sidecar, CPU", f"{share:.3f}% of a core", "at most 0.1%", share <= 0.1)


def delay(probelens: Path) -> Iterator[Row]:
    delays = []
    with sidecar(probelens) as running:
        for count in range(1, 21):
            written = time.monotonic()
            running.append(check_line("GoogleHC/1.0", "/"))
            running.wait_for_lines(count, pause=0.005)
            delays.append(time.monotonic() - written)
            expect("the count", running.requests(), count)
    figure = f"{max(delays):.2f} s, the worst of 20"
    yield Row("from a log line to its metric", figure, "under 1 s", max(delays) < 1)


def abuse(probelens: Path) -> Iterator[Row]:
    forged = check_line("GoogleHC/1.0", "/forged/%d", 404)
    with sidecar(probelens) as running:
        running.append(healthy_checks() * 3)
        running.append(b"".join(forged % n for n in range(500_000)))
        running.append(b"x" * 200_000_000 + b"\n" + healthy_checks())
        running.wait_for_lines(500_009)
        expect("the real checks", running.requests('path="/ready"'), 8)
        expect("the forged checks", running.requests('code="404"'), 500_000)
        expect("the verdict", running.verdict(), "agree")
        series = measure.get(running.port, "/metrics").count("probelens_requests_total{")
        peak = memory_mib(running.pid)
    figure = f"{peak:.1f} MiB, {series} request series"
    yield Row("500,000 forged paths and a 200 MB line", figure, "under 16 MiB", peak < 16)


def run(probelens: Path) -> Iterator[Row]:
    for part in (busy, idle, delay, abuse):
        yield from part(probelens)
