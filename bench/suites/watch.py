"""`watch` on a large cluster and on a tenth of it, while pods come and go, on a real API server.

Last, one namespace does its worst to the large cluster's `watch`.
"""

import json
import tempfile
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from cluster import ApiClient, Json, api_server, health_annotation, kubectl
from measure import (
    BENCH,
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
SECONDS = 120
CHANGES_TIMED = 5

MAX_MIB = 64
MAX_CORE_SHARE = 0.03
MAX_DELAY_SECONDS = 5
MAX_BAD_POD_SECONDS = 120
# Half of the chart's limit, and a tenth of its liveness probe's timeout.
MAX_HOSTILE_MIB = 128
MAX_HEALTHZ_SECONDS = 1

ACCOUNT = "probelens-watch"
AUDIT_POLICY = f"""apiVersion: audit.k8s.io/v1
kind: Policy
omitStages: [ResponseStarted, ResponseComplete]
rules: [{{level: Metadata, users: ["system:serviceaccount:probelens:{ACCOUNT}"]}}]
"""
LARGE_STATUS = json.dumps({"targets": [{"name": "a", "checks": [], "findings": []}] * 90_000})


class AppServer(ThreadingHTTPServer):
    """It stands for many pods, which are all asked at once."""

    request_queue_size = 1024
    is_broken = False
    delay_seconds = 0
    requests = 0


class App(BaseHTTPRequestHandler):
    """A pod's app. It answers its readiness path, and redirects the rest."""

    server: AppServer

    def do_GET(self) -> None:
        self.server.requests += 1
        time.sleep(self.server.delay_seconds)
        body = LARGE_STATUS.encode() if self.path == "/status" else b""
        usual = 200 if self.path in ("/ready", "/status") else 302
        # probelens hangs up on an answer that is too late or too large.
        with suppress(ConnectionError):
            self.send_response(503 if self.server.is_broken else usual)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

    def log_message(self, *_: object, **__: object) -> None:
        pass


@contextmanager
def running_app(address: str, port: int) -> Iterator[AppServer]:
    with AppServer((address, port), App) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


class Cluster(ApiClient):
    """The backends, which all lead to one app."""

    def __init__(self, kubeconfig: Path, app_port: int) -> None:
        super().__init__(kubeconfig)
        self.folder = kubeconfig.parent
        self.kubeconfig_of_watch = install(kubeconfig)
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
        self.send("POST", f"/api/v1/namespaces/{namespace}/services", self.service(name))
        health = "HEALTHY" if index % FAILING_EVERY else "UNHEALTHY"
        ingress = {
            "metadata": {"name": name, "annotations": reported(index, health)},
            "spec": {"defaultBackend": backend(name)},
        }
        self.send("POST", ingresses_of(index), ingress)

    def service(self, name: str) -> Json:
        return {
            "metadata": {"name": name, "annotations": {"cloud.google.com/neg": '{"ingress":true}'}},
            "spec": {
                "selector": {"app": name},
                "ports": [{"port": 80, "targetPort": self.app_port}],
            },
        }

    def add_pod(self, index: int, name: str, address: str = "127.0.0.1") -> None:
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
        self.create(pods_of(index), {"metadata": metadata, "spec": spec}, ready_at(address))

    def add_hostile_namespace(self, slow_address: str) -> None:
        """It has a huge Ingress, pods that hold files, and slow pods with lying sidecars."""
        pods = "/api/v1/namespaces/hostile/pods"
        self.send("POST", "/api/v1/namespaces", {"metadata": {"name": "hostile"}})
        for number in range(250):
            app = {"name": "app", "image": "app", "env": [{"name": "A", "value": "x" * 500_000}]}
            self.create(
                pods, {"metadata": {"name": f"fat-{number}"}, "spec": {"containers": [app]}}
            )
        for number in range(13):
            ports = [{"name": "probelens", "containerPort": self.app_port}]
            pod = {
                "metadata": {"name": f"app-0-{number}", "labels": {"app": "app-0"}},
                "spec": {"containers": [{"name": "probelens", "image": "a", "ports": ports}]},
            }
            self.create(pods, pod, ready_at(f"127.0.1.{number}" if number else slow_address))
        self.create("/api/v1/namespaces/hostile/services", self.service("app-0"))
        paths = [
            {"path": f"/{number}", "pathType": "Prefix", "backend": backend(f"app-{number}")}
            for number in range(3000)
        ]
        ingress = {"metadata": {"name": "huge"}, "spec": {"rules": [{"http": {"paths": paths}}]}}
        self.create("/apis/networking.k8s.io/v1/namespaces/hostile/ingresses", ingress)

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

    def variables_of_watch(self) -> list[str]:
        """Those of the shipped Deployment."""
        self.reconnect()
        path = f"/apis/apps/v1/namespaces/probelens/deployments/{ACCOUNT}"
        pod = json.loads(self.send("GET", path))["spec"]["template"]["spec"]
        return [f"{one['name']}={one['value']}" for one in pod["containers"][0]["env"]]

    def requests_of_watch(self) -> int:
        return len((self.folder / "audit.log").read_text().splitlines())

    def reconnect(self) -> None:
        """This thread may have been idle for so long that the server has closed its connection."""
        vars(self.of_thread).pop("connection", None)


def install(admin: Path) -> Path:
    """Apply the shipped manifests, and give a kubeconfig with the account that they make."""
    applied = kubectl(admin, "apply", "-k", str(BENCH.parent / "deploy/kustomize/watch"))
    expect("kubectl's error", applied.stderr, "")
    token = kubectl(admin, "create", "token", ACCOUNT, "-n", "probelens", "--duration=6h").stdout
    config = json.loads(admin.read_text())
    config["users"][0]["user"]["token"] = token.strip()
    config["contexts"][0]["context"]["namespace"] = "probelens"
    path = admin.with_name("watch.kubeconfig")
    path.write_text(json.dumps(config))
    return path


def backend(service: str) -> Json:
    return {"service": {"name": service, "port": {"number": 80}}}


def ready_at(address: str) -> Json:
    conditions = [
        {"type": kind, "status": "True", "lastTransitionTime": "2026-01-01T00:00:00Z"}
        for kind in ("PodScheduled", "Initialized", "ContainersReady", "Ready")
    ]
    return {"phase": "Running", "podIP": address, "conditions": conditions}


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
    labels = f'target_namespace="{namespace_of(index)}"', f'target_service="app-{index}"'
    cluster.reconnect()
    began = time.monotonic()
    cluster.report(index, "UNHEALTHY")
    wait_until("the change to show", lambda: failing(port, *labels) == 1, pause=0.1)
    delay = time.monotonic() - began
    cluster.report(index, "HEALTHY")
    wait_until("the recovery to show", lambda: failing(port, *labels) == 0, pause=0.1)
    return delay


def pods_that_are(state: str, port: int) -> float:
    return metric(port, "probelens_backend_pods", f'state="{state}"')


@dataclass(frozen=True)
class Watch:
    pid: int
    port: int


@contextmanager
def watching(probelens: Path, cluster: Cluster) -> Iterator[Watch]:
    port = free_port()
    variables = [f"KUBECONFIG={cluster.kubeconfig_of_watch}", *cluster.variables_of_watch()]
    command = ["env", *variables, str(probelens), "watch"]
    with serving([*command, f"--listen=127.0.0.1:{port}"], port) as pid:
        yield Watch(pid, port)


def start_rows(work: str, cluster: Cluster, watch: Watch) -> Iterator[Row]:
    port, pods = watch.port, cluster.services * PODS_PER_SERVICE
    began = time.monotonic()
    wait_until("the first verdicts", lambda: metric(port, "probelens_backend_verdict") > 0)
    loading = time.monotonic() - began
    wait_until("every pod's answer", lambda: pods_that_are("passing", port) >= pods, pause=2)
    asking = time.monotonic() - began
    broken = len(range(0, cluster.services, FAILING_EVERY))
    wait_until("the causes", lambda: failing(port, 'reason="stale-check"') == broken, pause=2)
    healthy = metric(port, "probelens_backend_verdict", 'verdict="ok"')
    expect("the healthy backends", healthy, cluster.services - broken)
    yield Row(
        f"{work}: the first verdicts, and every pod asked", f"{loading:.1f} s, {asking:.0f} s"
    )


def steady_rows(work: str, cluster: Cluster, watch: Watch, app: AppServer) -> Iterator[Row]:
    def totals() -> list[float]:
        return [cpu_seconds(watch.pid), app.requests, cluster.requests_of_watch()]

    stop = threading.Event()
    with ThreadPoolExecutor(1) as pool:
        churning = pool.submit(cluster.churn, stop)
        try:
            before = totals()
            for _ in range(SECONDS // 30):
                time.sleep(30)
                get(watch.port, "/metrics")
            share, to_pods, to_api_server = (
                (end - start) / SECONDS for start, end in zip(before, totals(), strict=True)
            )
            in_large_namespace = range(1, 2 * CHANGES_TIMED, 2)
            delay = max(delay_of_a_change(cluster, watch.port, n) for n in in_large_namespace)
        finally:
            stop.set()
        churning.result()
    get(watch.port, "/")
    expect("the sources that work", metric(watch.port, "probelens_source_up"), 1)
    peak = memory_mib(watch.pid)
    yield Row(f"{work}: peak memory", f"{peak:.0f} MiB", f"under {MAX_MIB} MiB", peak < MAX_MIB)
    yield Row(
        f"{work}: CPU, with {PODS_REPLACED_A_SECOND} pods coming and going each second",
        f"{share:.2%} of a core",
        f"under {MAX_CORE_SHARE:.0%}",
        share < MAX_CORE_SHARE,
    )
    yield seconds_row(f"{work}: the slowest of {CHANGES_TIMED} changes", delay, MAX_DELAY_SECONDS)
    yield Row(
        f"{work}: requests a second",
        f"{to_pods:.0f} to all pods together, {to_api_server:.1f} to the API server",
    )


def bad_pod_row(work: str, cluster: Cluster, watch: Watch) -> Row:
    """The pod goes bad just after it was asked, which is the worst moment."""
    address = "127.0.0.2"
    with running_app(address, cluster.app_port) as app:
        cluster.reconnect()
        cluster.add_pod(1, "bad", address)
        wait_until("the pod to be asked", lambda: app.requests > 0)
        time.sleep(1)
        app.is_broken, began = True, time.monotonic()
        wait_until("the pod to fail", lambda: pods_that_are("failing", watch.port) == 1, pause=1)
        delay = time.monotonic() - began
    cluster.reconnect()
    cluster.send("DELETE", f"{pods_of(1)}/bad?gracePeriodSeconds=0")
    return seconds_row(f"{work}: a pod that goes bad shows", delay, MAX_BAD_POD_SECONDS)


def hostile_rows(probelens: Path, cluster: Cluster) -> Iterator[Row]:
    work = (
        "watch, beside 3,000 paths, 250 pods of 500 KB, a pod that takes 28 s and 12 huge /status"
    )
    with ExitStack() as stack:
        slow = stack.enter_context(running_app("127.0.0.2", cluster.app_port))
        slow.delay_seconds = 28
        for number in range(1, 13):
            stack.enter_context(running_app(f"127.0.1.{number}", cluster.app_port))
        cluster.reconnect()
        cluster.add_hostile_namespace("127.0.0.2")
        watch = stack.enter_context(watching(probelens, cluster))

        slowest = 0.0
        for _ in range(SECONDS * 5):
            began = time.monotonic()
            get(watch.port, "/healthz")
            slowest = max(slowest, time.monotonic() - began)
            time.sleep(0.2)
        expect("the missing Services", failing(watch.port, 'reason="missing-service"'), 2999)
        expect("whether the slow pod was asked", slow.requests > 0, True)
        delay = delay_of_a_change(cluster, watch.port, 2)
        get(watch.port, "/")
        peak = memory_mib(watch.pid)
    limit = MAX_HOSTILE_MIB
    yield Row(f"{work}: peak memory", f"{peak:.0f} MiB", f"under {limit} MiB", peak < limit)
    yield seconds_row(f"{work}: the slowest /healthz", slowest, MAX_HEALTHZ_SECONDS)
    yield seconds_row(f"{work}: a change in another namespace", delay, MAX_DELAY_SECONDS)


def seconds_row(work: str, seconds: float, limit: int) -> Row:
    return Row(work, f"{seconds:.1f} s", f"under {limit} s", seconds < limit)


def run(probelens: Path) -> Iterator[Row]:
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        (folder / "audit.yaml").write_text(AUDIT_POLICY)
        audit = [f"--audit-policy-file={folder}/audit.yaml", f"--audit-log-path={folder}/audit.log"]
        kubeconfig = stack.enter_context(api_server(folder, *audit))
        app = stack.enter_context(running_app("127.0.0.1", 0))
        cluster = Cluster(kubeconfig, app.server_port)
        for services in (SERVICES // 10, SERVICES):
            cluster.reconnect()
            cluster.grow_to(services)
            work = f"watch, {services:,} Services and {services * PODS_PER_SERVICE:,} pods"
            with watching(probelens, cluster) as watch:
                yield from start_rows(work, cluster, watch)
                yield from steady_rows(work, cluster, watch, app)
                if services < SERVICES:
                    yield bad_pod_row(work, cluster, watch)
        yield from hostile_rows(probelens, cluster)
