"""Capture beside tcpdump and the proxy, on an nginx that does nothing, over a veth pair.

The app costs so little that this is the worst case. It needs root, for two network namespaces that
have no route to anything else.
"""

import ctypes
import os
import socket
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path

from cluster import ApiClient, api_server, create_pods
from load import ON_LAST_CORE, Wrk, nginx
from measure import Row, cpu_seconds, expect, memory_mib, metric, serving, wait_until
from suites.node import MAX_MIB, PODS

ROUNDS = 7
SECONDS_A_ROUND = 3
IDLE_SECONDS = 10
NODE_ADDRESS = "192.0.2.1"
POD_ADDRESSES = [f"192.0.2.{10 + n}" for n in range(PODS)]
APP_PORT = 8080
PROXY_PORT = 8081
METRICS_PORT = 19400
USER = ["User-Agent: Mozilla/5.0 (X11; Linux x86_64; rv:133.0) Firefox/133.0", "Via: 1.1 google"]
CLOSE = "Connection: close"
CHECKS_A_ROUND = 5
MAX_MICROS_A_CONNECTION = 3
DROPS = "probelens_capture_dropped_packets_total"

FIRST_WORD = "tcp[((tcp[12] & 0xf0) >> 2):4]"
GET_OR_HTTP = f"{FIRST_WORD} = 0x47455420 or {FIRST_WORD} = 0x48545450"
NOTHING = "tcp port 1"

CLONE_NEWNET = 0x40000000

# Starts an observer, and gives its process id.
Observer = Callable[[], AbstractContextManager[int | None]]


@dataclass(frozen=True)
class Round:
    requests: int
    observer_micros_a_request: float


@contextmanager
def inside(namespace: str) -> Iterator[None]:
    """The sockets and processes that this block makes belong to the namespace."""
    setns = ctypes.CDLL(None).setns
    with open("/proc/thread-self/ns/net") as before, open(f"/run/netns/{namespace}") as wanted:
        expect("the result of setns", setns(wanted.fileno(), CLONE_NEWNET), 0)
        try:
            yield
        finally:
            setns(before.fileno(), CLONE_NEWNET)


@contextmanager
def network() -> Iterator[tuple[str, str]]:
    """Give the names of a node's namespace, and of one that has all its pods' addresses."""
    node, pod = (f"probelens-bench-{os.getpid()}-{end}" for end in ("node", "pod"))
    script = [
        f"ip netns add {node}",
        f"ip netns add {pod}",
        f"ip -n {node} link add name eth0 type veth peer name eth0 netns {pod}",
        f"ip -n {node} address add {NODE_ADDRESS}/24 dev eth0",
        *(f"ip -n {pod} address add {address}/24 dev eth0" for address in POD_ADDRESSES),
        *(f"ip -n {name} link set {link} up" for name in (node, pod) for link in ("lo", "eth0")),
    ]
    try:
        subprocess.run(["sh", "-ec", "\n".join(script)], check=True)
        yield node, pod
    finally:
        for name in (node, pod):
            subprocess.run(["ip", "netns", "delete", name], check=False)


def app() -> AbstractContextManager[int]:
    site = f"server {{ listen {APP_PORT} backlog=4096; location / {{ return 200 'ok\\n'; }} }}"
    return nginx(site, APP_PORT, ON_LAST_CORE, connections=9000)


@contextmanager
def tcpdump(expression: str) -> Iterator[int]:
    command = ["tcpdump", "-Z", "root", "-p", "-i", "eth0", "-s", "512", "-w", "/dev/null"]
    with subprocess.Popen([*command, expression], stderr=subprocess.PIPE, text=True) as process:
        try:
            # Its first message says that it is listening.
            next(iter(process.stderr or []))
            yield process.pid
        finally:
            process.terminate()


def agent(probelens: Path, *flags: str) -> AbstractContextManager[int]:
    return serving([probelens, "run", f"--listen=127.0.0.1:{METRICS_PORT}", *flags], METRICS_PORT)


def send_check(address: str, port: int, user_agent: str = "GoogleHC/1.0") -> None:
    with socket.create_connection((address, port)) as client:
        client.sendall(
            f"GET /healthz HTTP/1.1\r\nHost: a\r\nUser-Agent: {user_agent}\r\n\r\n".encode()
        )
        expect("the answer", client.recv(4096)[:12], b"HTTP/1.1 200")


def expect_checks(count: int) -> None:
    def counted() -> float:
        return metric(METRICS_PORT, "probelens_requests_total", 'code="200"')

    wait_until("the checks to be counted", lambda: counted() >= count)
    expect("the checks", counted(), count)


def wrk(port: int, connections: int, headers: list[str]) -> Wrk:
    return Wrk(f"http://{POD_ADDRESSES[0]}:{port}/", connections, SECONDS_A_ROUND, headers)


def one_round(node: str, name: str, observer: Observer, headers: list[str]) -> Round:
    """Checks are sent in the middle of the load, and probelens must count each of them."""
    port = PROXY_PORT if name == "proxy" else APP_PORT
    with observer() as pid:
        before = cpu_seconds(pid) if pid else 0
        with inside(node):
            load = wrk(port, 64, headers)
            time.sleep(SECONDS_A_ROUND / 2)
            for _ in range(CHECKS_A_ROUND):
                send_check(POD_ADDRESSES[0], port)
            requests = load.requests()
        cpu = cpu_seconds(pid) - before if pid else 0
        # A capture that falls behind may miss checks, but then it must say so.
        has_fallen_behind = (
            name == "capture" and CLOSE in headers and metric(METRICS_PORT, DROPS) > 0
        )
        if name in ("capture", "proxy") and not has_fallen_behind:
            expect_checks(CHECKS_A_ROUND)
    return Round(requests, cpu / requests * 1e6)


def compare(probelens: Path, node: str, work: str, headers: list[str]) -> Iterator[Row]:
    """Rounds alternate, so that all meet the same noise."""
    observers: dict[str, Observer] = {
        "none": nullcontext,
        "capture": lambda: agent(probelens, "--capture"),
        "tcpdump": lambda: tcpdump(GET_OR_HTTP),
        "idle tcpdump": lambda: tcpdump(NOTHING),
        "proxy": lambda: agent(probelens, f"--proxy={PROXY_PORT}=127.0.0.1:{APP_PORT}"),
    }
    rounds = [
        {name: one_round(node, name, observer, headers) for name, observer in observers.items()}
        for _ in range(ROUNDS)
    ]
    cpu = {
        name: statistics.median(each[name].observer_micros_a_request for each in rounds)
        for name in observers
    }
    loss = {
        name: statistics.median(1 - each[name].requests / each["none"].requests for each in rounds)
        for name in observers
    }
    # Only connections that are kept alive can be muted, and that is how a load balancer sends.
    has_target = CLOSE not in headers
    target = "no more than tcpdump" if has_target else ""
    yield Row(
        f"capture: CPU a request, {work}",
        f"{cpu['capture']:.2f} µs; tcpdump {cpu['tcpdump']:.2f} µs; the proxy {cpu['proxy']:.1f} µs",
        target or f"at most {MAX_MICROS_A_CONNECTION} µs",
        cpu["capture"] <= (cpu["tcpdump"] if has_target else MAX_MICROS_A_CONNECTION),
    )
    yield Row(
        f"capture: loss of the app's throughput, {work}",
        f"{loss['capture']:.1%}; tcpdump {loss['tcpdump']:.1%}, or {loss['idle tcpdump']:.1%} "
        f"when it matches nothing; the proxy {loss['proxy']:.1%}",
        target,
        loss["capture"] <= loss["tcpdump"] if has_target else None,
    )


def idle(probelens: Path, node: str) -> Row:
    with agent(probelens, "--capture") as pid:
        with inside(node):
            send_check(POD_ADDRESSES[0], APP_PORT)
        expect_checks(1)
        before = cpu_seconds(pid)
        time.sleep(IDLE_SECONDS)
        percent = (cpu_seconds(pid) - before) / IDLE_SECONDS * 100
        memory = memory_mib(pid)
    figure = f"{memory:.1f} MiB, {percent:.3f}% of a core"
    return Row("capture: an idle sidecar", figure, "under 8 MiB", memory < 8)


def full_node(probelens: Path) -> Row:
    """Every pod gets both kinds of check, between bursts of users on a thousand connections."""
    with tempfile.TemporaryDirectory() as folder, api_server(Path(folder)) as kubeconfig:
        create_pods(kubeconfig, Path(folder) / "pods", PODS)
        api = ApiClient(kubeconfig)
        for number, address in enumerate(POD_ADDRESSES):
            status = {"podIP": address, "podIPs": [{"ip": address}]}
            path = f"/api/v1/namespaces/default/pods/web-{number}/status"
            api.send("PATCH", path, {"status": status})
        command = ["env", f"KUBECONFIG={kubeconfig}", str(probelens), "run", "--capture"]
        command += ["--node-name=node-1", f"--listen=127.0.0.1:{METRICS_PORT}"]
        with serving(command, METRICS_PORT) as pid:
            wait_until("the pods", lambda: metric(METRICS_PORT, "probelens_target_verdict") == PODS)
            for done in range(1, ROUNDS + 1):
                for address in POD_ADDRESSES:
                    send_check(address, APP_PORT)
                    send_check(address, APP_PORT, "kube-probe/1.34")
                expect_checks(2 * PODS * done)
                wrk(APP_PORT, 1000, USER).requests()
                time.sleep(1)
            peak = memory_mib(pid)
    work = f"capture: peak memory on a node of {PODS} pods"
    return Row(work, f"{peak:.1f} MiB", f"under {MAX_MIB} MiB", peak < MAX_MIB)


def run(probelens: Path) -> Iterator[Row]:
    with network() as (node, pod), inside(pod), app():
        yield idle(probelens, node)
        yield from compare(probelens, node, "on kept-alive connections", USER)
        yield from compare(probelens, node, "each on a new connection", [*USER, CLOSE])
        with inside(node):
            yield full_node(probelens)
