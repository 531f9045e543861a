"""nginx to answer requests and wrk to send them, and the cores that they can be pinned to."""

import os
import re
import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from measure import expect, serving

CORES = sorted(os.sched_getaffinity(0))
ON_FIRST_CORE = ["taskset", "-c", str(CORES[0])]
ON_LAST_CORE = ["taskset", "-c", str(CORES[-1])]


@contextmanager
def nginx(
    sites: str, port: int, pin: Sequence[str] = (), connections: int = 512, master: bool = False
) -> Iterator[int]:
    """Serve `sites`, which listen on `port`. With no master, the id given is the worker's."""
    with tempfile.TemporaryDirectory() as folder:
        kinds = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"]
        config = Path(folder, "nginx.conf")
        config.write_text(f"""
            daemon off; master_process {"on" if master else "off"}; pid nginx.pid;
            events {{ worker_connections {connections}; }}
            http {{
                {" ".join(f"{kind}_temp_path {kind};" for kind in kinds)}
                access_log off; keepalive_requests 100000000;
                {sites}
            }}""")
        with serving([*pin, "nginx", "-e", "stderr", "-p", folder, "-c", config], port) as pid:
            yield pid


class Wrk:
    """A run of wrk on the first core. It starts at once, and can be asked for one result."""

    def __init__(
        self, url: str, connections: int, seconds: int, headers: Sequence[str], *flags: str
    ) -> None:
        command = [*ON_FIRST_CORE, "wrk", "-t1", f"-c{connections}", f"-d{seconds}", *flags]
        command += [word for header in headers for word in ("-H", header)]
        self.process = subprocess.Popen([*command, url], stdout=subprocess.PIPE, text=True)

    def report(self) -> str:
        text, _ = self.process.communicate()
        expect("wrk's exit status", self.process.returncode, 0)
        expect("the list of errors", re.findall(r"Socket errors.*|Non-2xx.*", text), [])
        return text

    def requests(self) -> int:
        [requests] = re.findall(r"(\d+) requests in", self.report())
        return int(requests)

    def p99_micros(self) -> float:
        """It needs the flag `--latency`."""
        [(p99, unit)] = re.findall(r"99%\s+([\d.]+)(\w+)", self.report())
        return float(p99) * {"us": 1, "ms": 1e3, "s": 1e6}[unit]
