"""Twenty minutes of traffic, forged paths, rotation and scrapes. Nothing may grow."""

import os
import time
from collections.abc import Iterator
from pathlib import Path

import measure
from measure import Row, expect, memory_mib
from suites.sidecar import check_line, healthy_checks, sidecar

SECONDS = 20 * 60
WARM_UP_SECONDS = 3 * 60
ROTATE_EVERY = 20


def run(probelens: Path) -> Iterator[Row]:
    samples: list[tuple[float, int]] = []
    with sidecar(probelens) as running:
        started = time.monotonic()
        for second in range(SECONDS):
            forged = b"".join(check_line("GoogleHC/1.0", f"/{second}/{n}", 404) for n in range(8))
            users = check_line("Mozilla/5.0", f"/orders/{second}") * 990
            running.append(healthy_checks() + (forged if second >= 3 else b"") + users)
            if second % 5 == 0:
                for route in ("/metrics", "/status", "/"):
                    measure.get(running.port, route)
            if second % ROTATE_EVERY == ROTATE_EVERY - 1:
                if second >= WARM_UP_SECONDS:
                    descriptors = len(os.listdir(f"/proc/{running.pid}/fd"))
                    # Not the program's own pages, which the kernel takes back as it likes.
                    samples.append((memory_mib(running.pid, "RssAnon"), descriptors))
                running.log.replace(running.log.with_suffix(".log.1"))
            time.sleep(max(0, started + second + 1 - time.monotonic()))
        expect("the real checks", running.requests('path="/ready"'), 2 * SECONDS)
        expect("the verdict", running.verdict(), "agree")

    memory, open_files = zip(*samples, strict=True)
    figure = f"{min(memory):.2f} to {max(memory):.2f} MiB"
    yield Row("20-minute soak, heap and stacks", figure, "flat", max(memory) - min(memory) <= 0.5)
    figure = f"{min(open_files)} to {max(open_files)}"
    yield Row("20-minute soak, descriptors", figure, "flat", max(open_files) - min(open_files) <= 2)
