"""The node agent on a full node, watching a real API server, beside mtail on the same files."""

import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack
from itertools import cycle, islice
from pathlib import Path

from cluster import api_server, create_pods
from measure import (
    BENCH,
    Row,
    cpu_seconds,
    expect,
    free_port,
    get,
    made_log,
    memory_mib,
    metric,
    serving,
    wait_until,
)

PODS = 110
LINES_A_SECOND = 10_000
WRITES_A_SECOND = 20
SECONDS = 30
IDLE_SECONDS = 10
MAX_MIB = 20
MAX_CORE_SHARE = 0.02


def write_traffic(logs: list[Path], port: int) -> Counter[str]:
    """Spread the lines over the logs in real time, with a scrape every 15 s. Give the true counts."""
    source, _ = made_log("cri", LINES_A_SECOND * SECONDS)
    counts: Counter[str] = Counter()
    with source.open("rb") as lines, ExitStack() as stack:
        files = cycle([stack.enter_context(log.open("ab", buffering=0)) for log in logs])
        began = time.monotonic()
        for step in range(SECONDS * WRITES_A_SECOND):
            # Three at a time, so that the checks, which are evenly spaced, reach every pod.
            share = list(islice(lines, LINES_A_SECOND // WRITES_A_SECOND))
            for start in range(0, len(share), 3):
                next(files).write(b"".join(share[start : start + 3]))
            counts["lines"] += len(share)
            counts["google-hc"] += sum(b"GoogleHC/" in line for line in share)
            if step % (15 * WRITES_A_SECOND) == 15 * WRITES_A_SECOND - 1:
                get(port, "/metrics")
            time.sleep(max(0, began + (step + 1) / WRITES_A_SECOND - time.monotonic()))
    return counts


def run(probelens: Path) -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as name, api_server(Path(name)) as kubeconfig:
        root, port, peer_port = Path(name) / "pods", free_port(), free_port()
        logs = create_pods(kubeconfig, root, PODS)
        agent = ["env", f"KUBECONFIG={kubeconfig}", str(probelens), "run", f"--pod-logs={root}"]
        agent += ["--node-name=node-1", f"--listen=127.0.0.1:{port}"]
        mtail = ["mtail", f"--progs={BENCH}/probes.mtail", f"--logs={root}/*/*/*.log"]
        mtail += ["--address=127.0.0.1", f"--port={peer_port}", "--logtostderr"]
        with serving(agent, port) as pid, serving(mtail, peer_port) as peer:
            expect("the targets", metric(port, "probelens_target_verdict"), PODS)
            before = cpu_seconds(pid)
            time.sleep(IDLE_SECONDS)
            idle = (cpu_seconds(pid) - before) / IDLE_SECONDS

            before, peer_before = cpu_seconds(pid), cpu_seconds(peer)
            counts = write_traffic(logs, port)
            share = (cpu_seconds(pid) - before) / SECONDS
            peer_share = (cpu_seconds(peer) - peer_before) / SECONDS
            read = "probelens_lines_read_total"
            wait_until("the last lines", lambda: metric(port, read) >= counts["lines"], pause=0.3)
            expect("the lines read", metric(port, read), counts["lines"])
            checks = metric(port, "probelens_requests_total", 'prober="google-hc"')
            expect("the checks", checks, counts["google-hc"])
            expect("the sources that work", metric(port, "probelens_source_up"), 2)
            peak, peer_peak = memory_mib(pid), memory_mib(peer)

    node = f"A node of {PODS} pods at {LINES_A_SECOND:,} lines a second"
    figure = f"{share:.2%} of a core, {share / peer_share:.2f} of mtail's {peer_share:.1%}"
    yield Row(f"{node}: CPU", figure, f"under {MAX_CORE_SHARE:.0%}", share < MAX_CORE_SHARE)
    figure = f"{peak:.1f} MiB, {peak / peer_peak:.2f} of mtail's {peer_peak:.0f} MiB"
    yield Row(f"{node}: peak memory", figure, f"under {MAX_MIB} MiB", peak < MAX_MIB)
    yield Row("The same node with no traffic: CPU", f"{idle:.2%} of a core")
