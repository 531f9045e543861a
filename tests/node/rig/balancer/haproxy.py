"""One HAProxy in front of one backend. Endpoints change while it runs, so connections last."""

import csv
import socket
import subprocess
import time
from pathlib import Path

from checks import Check

CONFIG = """
global
  nbthread 1
  maxconn 200
  stats socket unix@{name}.socket level admin

listen {name}
  mode http
  bind {address}:80
  source 198.51.100.1
  balance roundrobin
  option forwardfor
  http-reuse always
  # A retry would hide the very failures that the tests count.
  retries 0
  timeout connect 10s
  timeout client 60s
  timeout server 60s
  timeout check {check.timeout_seconds}s
  option httpchk
  http-check send meth GET uri {check.path} ver HTTP/1.1 hdr Host %[bc_dst] hdr User-Agent GoogleHC/1.0
  http-check expect status 200
"""


class HAProxy:
    def __init__(self, name: str, address: str, check: Check) -> None:
        self.name = name
        self.check = check
        Path(f"{name}.cfg").write_text(CONFIG.format(name=name, address=address, check=check))
        Path(f"{name}.socket").unlink(missing_ok=True)
        # The kernel ends it with this process, however this one ends.
        command = ["setpriv", "--pdeathsig", "KILL", "haproxy", "-db", "-f", f"{name}.cfg"]
        self.process = subprocess.Popen(command)
        while not Path(f"{name}.socket").exists():
            if self.process.poll() is not None:
                raise RuntimeError(f"HAProxy refused {name}.cfg")
            time.sleep(0.05)

    def stop(self) -> None:
        self.process.kill()
        self.process.wait()

    def serve(self, endpoints: dict[str, str]) -> dict[str, bool]:
        """Takes each pod's address, and gives the latest result of those that have been checked."""
        rows = csv.DictReader(self.ask("show stat -1 4 -1").splitlines())
        servers = {row["svname"]: row for row in rows if row["status"] != "MAINT"}
        # A pod's port changes with the Service's targetPort, and it is then a new server.
        pods = {f"{pod}:{address}": pod for pod, address in endpoints.items()}
        for server in servers.keys() - pods.keys():
            # Requests that are under way still finish.
            self.ask(f"disable server {self.name}/{server}")

        results = {}
        for server, pod in pods.items():
            if server not in servers:
                self.add(server, endpoints[pod])
                continue
            # A star marks a check that is under way, beside the result of the one before.
            result = servers[server]["check_status"].lstrip("* ")
            if result not in ("", "INI", "UNK"):
                results[pod] = result == "L7OK"
            if result == "L7OK" and servers[server]["weight"] == "0":
                self.ask(f"set weight {self.name}/{server} 1")
        return results

    def add(self, name: str, address: str) -> None:
        server = f"{self.name}/{name}"
        port = f"port {self.check.port}" if self.check.port else ""
        # HAProxy trusts a new server and a cloud does not, so it has no weight until it passes.
        # A cloud's several checkers together come about this often, whatever the interval.
        # A busy guest can miss two checks in a row, which must not cost users their only pod.
        check = f"check {port} inter 3s rise 1 fall 5"
        # A server that is added at run time keeps no idle connections unless it is told to.
        pool = "pool-max-conn 100 pool-purge-delay 600s"
        self.ask(f"add server {server} {address} weight 0 {check} {pool}")
        self.ask(f"enable health {server}; enable server {server}")

    def ask(self, command: str) -> str:
        with socket.socket(socket.AF_UNIX) as connection:
            connection.connect(f"{self.name}.socket")
            connection.sendall(f"{command}\n".encode())
            return connection.makefile().read()
