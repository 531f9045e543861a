"""What every benchmark needs: the cost of a process, test logs, and a table of results."""

import json
import os
import socket
import statistics
import subprocess
import tempfile
import time
import urllib.request
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

BENCH = Path(__file__).resolve().parent
CACHE = BENCH.parent / "target" / "bench"


@dataclass(frozen=True)
class Row:
    """One measurement. `holds` is None where there is no target."""

    work: str
    figure: str
    target: str = ""
    holds: bool | None = None


@dataclass(frozen=True)
class Cost:
    cpu_seconds: float
    peak_mib: float
    code: int
    stdout: str


@dataclass(frozen=True)
class Pair:
    """A typical run of each of two commands, and the median of the second's CPU over the first's."""

    first: Cost
    second: Cost
    ratio: float


def expect(what: str, got: object, want: object) -> None:
    """Stop the benchmark: the speed of a wrong answer means nothing."""
    if got != want:
        raise SystemExit(f"wrong result: {what} is {got!r}, not {want!r}")


def cost(command: Sequence[str | Path], runs: int = 5) -> Cost:
    """Run a command to its end several times, and return the run that took the least CPU."""
    return min((cost_once(command) for _ in range(runs)), key=lambda run: run.cpu_seconds)


def cost_once(command: Sequence[str | Path]) -> Cost:
    # GNU time reports the peak, since a child of Python inherits Python's own.
    with tempfile.NamedTemporaryFile("r") as peak, tempfile.TemporaryFile("w+") as stdout:
        timed = ["time", "-q", "-f", "%M", "-o", peak.name, *command]
        child = subprocess.Popen(timed, stdout=stdout, stderr=subprocess.DEVNULL)
        _, status, usage = os.wait4(child.pid, 0)
        child.returncode = os.waitstatus_to_exitcode(status)
        stdout.seek(0)
        cpu = usage.ru_utime + usage.ru_stime
        return Cost(cpu, int(peak.read()) / 1024, child.returncode, stdout.read())


def paired(first: Sequence[str | Path], second: Sequence[str | Path], runs: int) -> Pair:
    """Run two commands in turn, so that a busy moment falls on both alike."""
    pairs = [(cost_once(first), cost_once(second)) for _ in range(runs)]
    ratio = statistics.median(two.cpu_seconds / one.cpu_seconds for one, two in pairs)
    by_cpu = sorted(pairs, key=lambda pair: pair[1].cpu_seconds)
    return Pair(*by_cpu[runs // 2], ratio)


def cpu_seconds(pid: int) -> float:
    """The CPU that a running process has used, with that of its threads which have ended."""
    # This is how Linux numbers the CPU clock of another process.
    return time.clock_gettime((~pid << 3) | 2)


def memory_mib(pid: int, field: str = "VmHWM") -> float:
    """The peak resident memory of a running process, or another field of its status."""
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith(field)) / 1024


def made_log(shape: str, lines: int) -> tuple[Path, dict[str, int]]:
    return made("make-log", shape, str(lines))


def made(generator: str, *arguments: str) -> tuple[Path, dict[str, int]]:
    """What a generator writes, kept between runs, and its true counts."""
    log = CACHE / f"{'-'.join([generator, *arguments])}.log"
    counts = log.with_suffix(".counts")
    if not counts.exists():
        CACHE.mkdir(parents=True, exist_ok=True)
        with log.open("wb") as out:
            command = [str(BENCH / generator), *arguments]
            done = subprocess.run(command, stdout=out, stderr=subprocess.PIPE, check=True)
        counts.write_bytes(done.stderr)
    return log, json.loads(counts.read_text())


def free_port() -> int:
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        return int(listener.getsockname()[1])


def get(port: int, path: str) -> str:
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with opener.open(f"http://127.0.0.1:{port}{path}", timeout=30) as response:
        return str(response.read().decode())


def metric(port: int, name: str, *labels: str) -> float:
    """The sum of a metric's samples that have all the labels, each given as key="value"."""
    samples = (line.rsplit(" ", 1) for line in get(port, "/metrics").splitlines())
    return sum(
        float(value)
        for series, value in samples
        if series.split("{")[0] == name and all(label in series for label in labels)
    )


def wait_until(what: str, condition: Callable[[], bool], pause: float = 0.05) -> None:
    deadline = time.monotonic() + 120
    while not condition():
        if time.monotonic() > deadline:
            raise SystemExit(f"gave up waiting for {what}")
        time.sleep(pause)


def is_listening(port: int) -> bool:
    with socket.socket() as client:
        return client.connect_ex(("127.0.0.1", port)) == 0


@contextmanager
def serving(command: Sequence[str | Path], port: int) -> Iterator[int]:
    """Run a server for the length of a block, and give its process id."""
    server = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    try:
        wait_until(f"{command[0]} to listen", lambda: is_listening(port))
        yield server.pid
    finally:
        server.terminate()
        server.wait()
