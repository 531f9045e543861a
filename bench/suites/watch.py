"""`watch` on a large cluster and on a tenth of it, while pods come and go, on a real API server."""

import tempfile
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from cluster import ApiClient, api_server, health_annotation
from measure import (
    Row,
    cpu_seconds,
    expect,
    free_port,
    get,
    memory_mib,
    metric,
    serving,
    wait_until,
)

SERVICES = 1_000
PODS_PER_SERVICE = 10
# Half of the Services share one namespace, which is the costliest to evaluate.
SERVICES_PER_SMALL_NAMESPACE = 10
# One backend in this many is UNHEALTHY. An odd number puts some of them in the large namespace.
FAILING_EVERY = 99
PODS_REPLACED_A_SECOND = 5
SECONDS = 60
CHANGES_TIMED = 5

MAX_MIB = 100
MAX_CORE_SHARE = 0.02
MAX_DELAY_SECONDS = 5


class App(BaseHTTPRequestHandler):
    """Every pod's app. It answers its readiness path, and redirects the rest."""

    def do_GET(self) -> None:
        self.send_response(200 if self.path == "/ready" else 302)
        self.send_header("Content-Length", "0")
        self.end_headers()

    def log_message(self, *_: object, **__: object) -> None:
        pass


class AppServer(ThreadingHTTPServer):
    """It stands for many pods, which are all asked at once."""

    request_queue_size = 256


@contextmanager
def running_app() -> Iterator[int]:
    with AppServer(("127.0.0.1", 0), App) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server.server_port
        server.shutdown()


class Cluster(ApiClient):
    """The backends, which all lead to one app."""

    def __init__(self, kubeconfig: Path, app_port: int) -> None:
        super().__init__(kubeconfig)
        self.app_port = app_port
        self.services = 0
        self.replaced = 0

    def grow_to(self, services: int) -> None:
        known = {namespace_of(index) for index in range(self.services)}
        for name in {namespace_of(index) for index in range(services)} - known:
            self.send("POST", "/api/v1/namespaces", {"metadata": {"name": name}})
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(self.add_backend, range(self.services, services)))
        self.services = services

    def add_backend(self, index: int) -> None:
        name = f"app-{index}"
        namespace = namespace_of(index)
        for number in range(PODS_PER_SERVICE):
            self.add_pod(index, f"{name}-{number}")
        service = {
            "metadata": {"name": name, "annotations": {"cloud.google.com/neg": '{"ingress":true}'}},
            "spec": {
                "selector": {"app": name},
                "ports": [{"port": 80, "targetPort": self.app_port}],
            },
        }
        self.send("POST", f"/api/v1/namespaces/{namespace}/services", service)
        health = "HEALTHY" if index % FAILING_EVERY else "UNHEALTHY"
        ingress = {
            "metadata": {"name": name, "annotations": reported(index, health)},
            "spec": {"defaultBackend": {"service": {"name": name, "port": {"number": 80}}}},
        }
        self.send("POST", ingresses_of(index), ingress)

    def add_pod(self, index: int, name: str) -> None:
        """A pod of a usual size, with two containers."""
        env = [{"name": f"SETTING_{n}", "value": "x" * 40} for n in range(10)]
        app = {
            "name": "app",
            "image": "example.com/app:1",
            "env": env,
            "ports": [{"containerPort": self.app_port}],
            "readinessProbe": {"httpGet": {"path": "/ready", "port": self.app_port}},
        }
        owner = {"apiVersion": "apps/v1", "kind": "ReplicaSet", "uid": "1", "controller": True}
        metadata = {
            "name": name,
            "labels": {"app": f"app-{index}", "pod-template-hash": "abc", "team": "shop"},
            "ownerReferences": [owner | {"name": f"app-{index}-abc"}],
        }
        helper = {"name": "helper", "image": "example.com/helper:1", "env": env}
        spec = {"nodeName": f"node-{index % 100}", "containers": [app, helper]}
        self.send("POST", pods_of(index), {"metadata": metadata, "spec": spec})
        since = "2026-01-01T00:00:00Z"
        conditions = [
            {"type": kind, "status": "True", "lastTransitionTime": since}
            for kind in ("PodScheduled", "Initialized", "ContainersReady", "Ready")
        ]
        status = {"phase": "Running", "podIP": "127.0.0.1", "conditions": conditions}
        self.send("PATCH", f"{pods_of(index)}/{name}/status", {"status": status})

    def churn(self, stop: threading.Event) -> None:
        """Create, start and delete pods at a steady rate, for one Service after another."""
        next_at = time.monotonic()
        while not stop.wait(max(0, next_at - time.monotonic())):
            index = self.replaced % self.services
            name = f"extra-{self.replaced}"
            self.add_pod(index, name)
            self.send("DELETE", f"{pods_of(index)}/{name}?gracePeriodSeconds=0")
            self.replaced += 1
            next_at += 1 / PODS_REPLACED_A_SECOND

    def report(self, index: int, health: str) -> None:
        patch = {"metadata": {"annotations": reported(index, health)}}
        self.send("PATCH", f"{ingresses_of(index)}/app-{index}", patch)

    def server_metric(self, name: str, verb: str) -> float:
        # This thread may have been idle for so long that the server has closed its connection.
        vars(self.of_thread).pop("connection", None)
        lines = self.send("GET", "/metrics").splitlines()
        of_verb = (line for line in lines if line.startswith(name) and f'verb="{verb}"' in line)
        return sum(float(line.rsplit(" ", 1)[1]) for line in of_verb)


def namespace_of(index: int) -> str:
    return "large" if index % 2 else f"small-{index // 2 // SERVICES_PER_SMALL_NAMESPACE}"


def pods_of(index: int) -> str:
    return f"/api/v1/namespaces/{namespace_of(index)}/pods"


def ingresses_of(index: int) -> str:
    return f"/apis/networking.k8s.io/v1/namespaces/{namespace_of(index)}/ingresses"


def reported(index: int, health: str) -> dict[str, str]:
    return health_annotation(namespace_of(index), f"app-{index}", health)


def failing(port: int, *labels: str) -> float:
    return metric(port, "probelens_backend_verdict", 'verdict="failing"', *labels)


def delay_of_a_change(cluster: Cluster, port: int, index: int) -> float:
    label = f'target_service="app-{index}"'
    began = time.monotonic()
    cluster.report(index, "UNHEALTHY")
    wait_until("the change to show", lambda: failing(port, label) == 1, pause=0.1)
    delay = time.monotonic() - began
    cluster.report(index, "HEALTHY")
    wait_until("the recovery to show", lambda: failing(port, label) == 0, pause=0.1)
    return delay


@dataclass(frozen=True)
class Figures:
    peak_mib: float
    core_share: float
    delay_seconds: float
    loading_seconds: float
    lists_at_start: float
    lists_later: float
    watches: float


def measure_watch(probelens: Path, kubeconfig: Path, cluster: Cluster) -> Figures:
    def lists() -> float:
        return cluster.server_metric("apiserver_request_total", "LIST")

    def watches() -> float:
        return cluster.server_metric("apiserver_longrunning_requests", "WATCH")

    port = free_port()
    command = ["env", f"KUBECONFIG={kubeconfig}", str(probelens), "watch"]
    lists_before = lists()
    watches_before = watches()
    began = time.monotonic()
    with serving([*command, f"--listen=127.0.0.1:{port}"], port) as pid:
        wait_until("the first verdicts", lambda: metric(port, "probelens_backend_verdict") > 0)
        loading = time.monotonic() - began
        lists_loaded = lists()
        broken = len(range(0, cluster.services, FAILING_EVERY))
        wait_until("the causes", lambda: failing(port, 'reason="stale-check"') == broken)
        healthy = metric(port, "probelens_backend_verdict", 'verdict="ok"')
        expect("the healthy backends", healthy, cluster.services - broken)

        stop = threading.Event()
        with ThreadPoolExecutor(1) as pool:
            churning = pool.submit(cluster.churn, stop)
            try:
                before = cpu_seconds(pid)
                for _ in range(SECONDS // 30):
                    time.sleep(30)
                    get(port, "/metrics")
                share = (cpu_seconds(pid) - before) / SECONDS
                lists_later = lists() - lists_loaded
                in_large_namespace = range(1, 2 * CHANGES_TIMED, 2)
                delay = max(delay_of_a_change(cluster, port, index) for index in in_large_namespace)
            finally:
                stop.set()
            churning.result()
        get(port, "/")
        expect("the sources that work", metric(port, "probelens_source_up"), 1)
        return Figures(
            peak_mib=memory_mib(pid),
            core_share=share,
            delay_seconds=delay,
            loading_seconds=loading,
            lists_at_start=lists_loaded - lists_before,
            lists_later=lists_later,
            watches=watches() - watches_before,
        )


def rows(services: int, got: Figures) -> Iterator[Row]:
    work = f"watch, {services:,} Services and {services * PODS_PER_SERVICE:,} pods"
    yield Row(
        f"{work}: peak memory",
        f"{got.peak_mib:.0f} MiB",
        f"under {MAX_MIB} MiB",
        got.peak_mib < MAX_MIB,
    )
    yield Row(
        f"{work}: CPU, with {PODS_REPLACED_A_SECOND} pods coming and going each second",
        f"{got.core_share:.2%} of a core",
        f"under {MAX_CORE_SHARE:.0%}",
        got.core_share < MAX_CORE_SHARE,
    )
    yield Row(
        f"{work}: the slowest of {CHANGES_TIMED} changes to show",
        f"{got.delay_seconds:.1f} s",
        f"under {MAX_DELAY_SECONDS} s",
        got.delay_seconds < MAX_DELAY_SECONDS,
    )
    yield Row(
        f"{work}: load on the API server",
        f"{got.lists_at_start:.0f} list pages in the {got.loading_seconds:.1f} s of the start, "
        f"then {got.watches:.0f} open watches and {got.lists_later:.0f} lists in {SECONDS} s",
    )


def run(probelens: Path) -> Iterator[Row]:
    with (
        tempfile.TemporaryDirectory() as folder,
        api_server(Path(folder)) as kubeconfig,
        running_app() as app_port,
    ):
        cluster = Cluster(kubeconfig, app_port)
        for services in (SERVICES // 10, SERVICES):
            cluster.grow_to(services)
            yield from rows(services, measure_watch(probelens, kubeconfig, cluster))
