"""The proxy beside nginx as a reverse proxy, each on one core, in front of the same nginx."""

import random
import resource
import socket
import statistics
import time
import zlib
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from load import ON_FIRST_CORE, ON_LAST_CORE, Wrk, nginx
from measure import Row, cpu_seconds, expect, free_port, memory_mib, metric, serving, wait_until

ROUNDS = 11
SECONDS_A_ROUND = 2
MANY_CONNECTIONS = 5000
BULK_MEGABYTES = 1000
IDLE_SECONDS = 10
BROWSER = "User-Agent: Mozilla/5.0 (X11; Linux x86_64; rv:133.0) Gecko/20100101 Firefox/133.0"

# The proxy under test has a core to itself. The client and the app share another.
ALONE, SHARED = ON_LAST_CORE, ON_FIRST_CORE


@dataclass(frozen=True)
class Server:
    pid: int
    port: int


@contextmanager
def nginx_site(pin: list[str], location: str, upstream: str = "") -> Iterator[Server]:
    port = free_port()
    site = f"server {{ listen 127.0.0.1:{port} backlog=4096; location / {{ {location} }} }}"
    with nginx(f"{upstream} {site}", port, pin, connections=2 * MANY_CONNECTIONS + 200) as pid:
        yield Server(pid, port)


@contextmanager
def nginx_proxy(app_port: int) -> Iterator[Server]:
    pool = "keepalive 128; keepalive_requests 100000000;"
    upstream = f"upstream app {{ server 127.0.0.1:{app_port}; {pool} }}"
    location = "proxy_pass http://app; proxy_http_version 1.1; proxy_set_header Connection '';"
    with nginx_site(ALONE, location, upstream) as server:
        yield server


def nginx_proxy_without_pool(app_port: int) -> AbstractContextManager[Server]:
    """Like probelens, it opens one connection to the app for each that it accepts."""
    return nginx_site(ALONE, f"proxy_pass http://127.0.0.1:{app_port}; proxy_http_version 1.1;")


@contextmanager
def probelens_proxy(probelens: Path, app_port: int) -> Iterator[tuple[Server, int]]:
    """Also gives the port of its metrics."""
    port, metrics = free_port(), free_port()
    flags = [f"--proxy=127.0.0.1:{port}=127.0.0.1:{app_port}", f"--listen=127.0.0.1:{metrics}"]
    with serving([*ALONE, probelens, "run", *flags], metrics) as pid:
        yield Server(pid, port), metrics
        expect("failures", metric(metrics, "probelens_proxy_failures_total"), 0)
        expect("unread", metric(metrics, "probelens_proxy_unread_connections_total"), 0)


def wrk(server: Server, connections: int, *headers: str) -> Wrk:
    url = f"http://127.0.0.1:{server.port}/"
    return Wrk(url, connections, SECONDS_A_ROUND, [BROWSER, *headers], "--latency")


def micros_a_request(server: Server, *headers: str) -> float:
    before = cpu_seconds(server.pid)
    requests = wrk(server, 64, *headers).requests()
    return (cpu_seconds(server.pid) - before) / requests * 1e6


def compare_cpu(ours: Server, peer: Server, *headers: str) -> tuple[float, str]:
    """Rounds alternate, so that both meet the same noise."""
    rounds = [[micros_a_request(one, *headers) for one in (ours, peer)] for _ in range(ROUNDS)]
    mine, theirs = map(statistics.median, zip(*rounds, strict=True))
    ratio = statistics.median(first / second for first, second in rounds)
    return ratio, f"{ratio:.2f} times nginx ({mine:.1f} and {theirs:.1f} µs)"


def added_latency(app: Server, ours: Server, peer: Server) -> Row:
    rounds = [[wrk(one, 1).p99_micros() for one in (app, ours, peer)] for _ in range(ROUNDS)]
    direct, mine, theirs = map(statistics.median, zip(*rounds, strict=True))
    figure = f"{mine - direct:.0f} µs; nginx {theirs - direct:.0f} µs"
    return Row("proxy: added p99 latency, one connection", figure)


def memory_with_many_connections(server: Server) -> float:
    """Each connection has carried a check, and stays open."""
    with ExitStack() as stack:
        for _ in range(MANY_CONNECTIONS):
            client = stack.enter_context(socket.create_connection(("127.0.0.1", server.port)))
            client.sendall(b"GET / HTTP/1.1\r\nHost: a\r\nUser-Agent: GoogleHC/1.0\r\n\r\n")
            expect("the answer", client.recv(4096)[:12], b"HTTP/1.1 200")
        return memory_mib(server.pid)


def send_bulk(end: socket.socket, start_line: bytes) -> int:
    block = random.Random(start_line).randbytes(1_000_000)
    head = start_line + b"\r\nContent-Length: %d\r\n\r\n" % (BULK_MEGABYTES * len(block))
    checksum = 0
    for piece in [head, *[block] * BULK_MEGABYTES]:
        end.sendall(piece)
        checksum = zlib.crc32(piece, checksum)
    end.shutdown(socket.SHUT_WR)
    return checksum


def receive_bulk(end: socket.socket) -> int:
    checksum = 0
    while piece := end.recv(1 << 18):
        checksum = zlib.crc32(piece, checksum)
    return checksum


def bulk(probelens: Path) -> Row:
    with (
        socket.create_server(("127.0.0.1", 0)) as listener,
        probelens_proxy(probelens, listener.getsockname()[1]) as (ours, _),
        socket.create_connection(("127.0.0.1", ours.port)) as client,
        listener.accept()[0] as app,
        ThreadPoolExecutor() as pool,
    ):
        for sender, receiver, line in [
            (client, app, b"PUT /bulk HTTP/1.1"),
            (app, client, b"HTTP/1.1 200 OK"),
        ]:
            sent = pool.submit(send_bulk, sender, line)
            expect("the checksum", receive_bulk(receiver), sent.result())
        peak, cpu = memory_mib(ours.pid), cpu_seconds(ours.pid)
    figure = f"{peak:.1f} MiB, {cpu:.2f} s of CPU"
    return Row("proxy: 1 GB each way", figure, "under 20 MiB", peak < 20)


def idle(ours: Server) -> Row:
    before = cpu_seconds(ours.pid)
    time.sleep(IDLE_SECONDS)
    percent = (cpu_seconds(ours.pid) - before) / IDLE_SECONDS * 100
    memory = memory_mib(ours.pid)
    figure = f"{memory:.1f} MiB, {percent:.3f}% of a core"
    return Row("proxy: idle", figure, "8 MiB, 0.1%", memory <= 8 and percent <= 0.1)


def run(probelens: Path) -> Iterator[Row]:
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    with (
        nginx_site(SHARED, "return 200 'ok\\n';") as app,
        nginx_proxy(app.port) as peer,
        probelens_proxy(probelens, app.port) as (ours, metrics),
    ):
        yield idle(ours)
        ratio, figure = compare_cpu(ours, peer)
        yield Row("proxy: CPU a request", figure, "no more than nginx", ratio <= 1)
        work = "proxy: CPU a request, each on a new connection"
        with nginx_proxy_without_pool(app.port) as one_to_one:
            ratio, figure = compare_cpu(ours, one_to_one, "Connection: close")
        yield Row(work, figure, "no more than nginx", ratio <= 1)
        _, figure = compare_cpu(ours, peer, "Connection: close")
        yield Row(f"{work}, where nginx reuses its connections to the app", figure)
        yield added_latency(app, ours, peer)
        mine, theirs = memory_with_many_connections(ours), memory_with_many_connections(peer)
        wait_until(
            "every check to be counted",
            lambda: metric(metrics, "probelens_requests_total", 'code="200"') == MANY_CONNECTIONS,
        )
        figure = f"{mine:.1f} MiB; nginx {theirs:.1f} MiB"
        yield Row(f"proxy: memory at {MANY_CONNECTIONS:,} connections", figure)
    yield bulk(probelens)
