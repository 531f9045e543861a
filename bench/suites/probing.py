"""`check` asking pods through a real API server: 50 failing backends, and 1,000 pods."""

import json
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from cluster import ApiClient, Json, api_server, health_annotation
from load import nginx
from measure import BENCH, Row, cost_once, expect, free_port, wait_until

BACKENDS = 50
PODS_EACH = 2
# GKE's timeout for a check that no probe or BackendConfig has set.
TIMEOUT_SECONDS = 15
# One failure is asked again.
MAX_TIMEOUTS = 2.1
KUBELET = BENCH.parent / "tests" / "servers" / "probing" / "kubelet.py"
KUBELET_PORT = 10250
POD_ADDRESS = "192.0.2.7"

LARGE_BACKENDS = 20
LARGE_PODS_EACH = 50
LARGE_FAILING = 2
# Below the ephemeral range, and below the ports of the tests.
FIRST_POD_PORT = 18000
MAX_SECONDS = 10
MAX_MIB = 100
MAX_REQUESTS = 25
MAX_USUAL_REQUESTS = 3

# The first port has a health path to find. The second sends one byte a second.
SITES = """
  server {{ listen 127.0.0.1:{failing}; location / {{ return 404; }}
           location = /health {{ return 200; }} }}
  server {{ listen 127.0.0.1:{hanging}; limit_rate 1; return 200; }}
"""

# Each request is logged by its pod, which the stand-in for the node gives a port of its own.
LARGE_SITE = """
  log_format ports $server_port;
  server {{ {listens} access_log {log} ports; location / {{ return 404; }}
           location = /health {{ return 200; }} }}
"""


class Check(NamedTuple):
    """One run of `check`. The quickest sorts first."""

    seconds: float
    questions: int
    # The backends with a verified fix.
    verified: int


@contextmanager
def cluster_with_node(folder: Path) -> Iterator[Path]:
    """An API server whose pods are the loopback ports that the folder's ports.json names.

    It dials no pod's address itself: the stand-in for the node is its egress proxy.
    """
    socket = folder / "egress.sock"
    connection = {"proxyProtocol": "HTTPConnect", "transport": {"uds": {"udsName": str(socket)}}}
    egress = {
        "apiVersion": "apiserver.k8s.io/v1beta1",
        "kind": "EgressSelectorConfiguration",
        "egressSelections": [{"name": "cluster", "connection": connection}],
    }
    (folder / "egress.json").write_text(json.dumps(egress))
    node = subprocess.Popen([sys.executable, KUBELET, folder], stdout=subprocess.DEVNULL)
    try:
        wait_until("the node to listen", socket.exists)
        with api_server(folder, f"--egress-selector-config-file={folder}/egress.json") as config:
            status = {
                "addresses": [{"type": "InternalIP", "address": "127.0.0.1"}],
                "daemonEndpoints": {"kubeletEndpoint": {"Port": KUBELET_PORT}},
            }
            ApiClient(config).create("/api/v1/nodes", {"metadata": {"name": "node-1"}}, status)
            yield config
    finally:
        node.terminate()
        node.wait()


def add_backend(
    api: ApiClient, name: str, count: int, health: str, probe: Json | None = None
) -> list[str]:
    """Add a Service behind an Ingress, and give its pods' names."""
    pods = [f"{name}-{index}" for index in range(count)]
    container = {
        "name": "app",
        "image": "app",
        "ports": [{"containerPort": 8080}],
        "readinessProbe": probe,
    }
    conditions = [{"type": kind, "status": "True"} for kind in ("Ready", "ContainersReady")]
    for pod in pods:
        api.create(
            "/api/v1/namespaces/default/pods",
            {
                "metadata": {"name": pod, "labels": {"app": name}},
                "spec": {"nodeName": "node-1", "containers": [container]},
            },
            {"phase": "Running", "podIP": POD_ADDRESS, "conditions": conditions},
        )
    api.create(
        "/api/v1/namespaces/default/services",
        {
            "metadata": {"name": name, "annotations": {"cloud.google.com/neg": '{"ingress":true}'}},
            "spec": {"selector": {"app": name}, "ports": [{"port": 80, "targetPort": 8080}]},
        },
    )
    api.create(
        "/apis/networking.k8s.io/v1/namespaces/default/ingresses",
        {
            "metadata": {
                "name": name,
                "annotations": health_annotation("default", name, health),
            },
            "spec": {"defaultBackend": {"service": {"name": name, "port": {"number": 80}}}},
        },
    )
    return pods


def check(probelens: Path, kubeconfig: Path, *flags: str) -> Check:
    command = [str(probelens), "check", f"--kubeconfig={kubeconfig}", "--format=json"]
    start = time.monotonic()
    finished = subprocess.run([*command, *flags], capture_output=True, check=False)
    seconds = time.monotonic() - start
    backends = json.loads(finished.stdout)["backends"]
    questions = sum(len(backend["probes"]) for backend in backends)
    verified = sum(any(it["verified"] for it in backend["findings"]) for backend in backends)
    return Check(seconds, questions, verified)


def failing_backends(probelens: Path) -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as name, cluster_with_node(Path(name)) as kubeconfig:
        folder = Path(name)
        api = ApiClient(kubeconfig)
        failing, hanging = free_port(), free_port()
        pods = []
        for index in range(BACKENDS):
            pods += add_backend(api, f"app{index}", PODS_EACH, "UNHEALTHY")
        ports = {f"default/{pod}:8080": failing for pod in pods}
        ports[f"{POD_ADDRESS}:8080"] = failing
        (folder / "ports.json").write_text(json.dumps(ports))

        sites = SITES.format(failing=failing, hanging=hanging)
        with nginx(sites, failing, master=True):
            unasked = min(check(probelens, kubeconfig, "--probe=never") for _ in range(3))
            asked = min(check(probelens, kubeconfig) for _ in range(3))
            expect("backends with a verified fix", asked.verified, BACKENDS)
            figure = (
                f"{asked.seconds:.2f} s for {asked.questions} questions; "
                f"{unasked.seconds:.2f} s without asking"
            )
            yield Row(f"check {BACKENDS} failing backends", figure, "under 5 s", asked.seconds < 5)

            # Ten pods of five backends hang.
            ports.update({f"default/{pod}:8080": hanging for pod in pods[:10]})
            (folder / "ports.json").write_text(json.dumps(ports))
            hung = check(probelens, kubeconfig)
            expect("backends with a verified fix", hung.verified, BACKENDS - 5)
            delay = (hung.seconds - asked.seconds) / TIMEOUT_SECONDS
            figure = f"{hung.seconds:.2f} s, which is {delay:.2f} timeouts more"
            target = f"under {MAX_TIMEOUTS} timeouts"
            yield Row("the same, with ten pods that hang", figure, target, delay < MAX_TIMEOUTS)


def many_pods(probelens: Path) -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as name, cluster_with_node(Path(name)) as kubeconfig:
        folder = Path(name)
        api = ApiClient(kubeconfig)
        pods = []
        for index in range(LARGE_BACKENDS):
            # GKE does not copy a TCP probe, so it checks `/`, which these apps do not have.
            probe: Json
            if index < LARGE_FAILING:
                health, probe = "UNHEALTHY", {"tcpSocket": {"port": 8080}}
            else:
                # One process plays every kubelet, and its queue must not count as a slow app.
                probe = {"httpGet": {"path": "/health", "port": 8080}, "timeoutSeconds": 10}
                health = "HEALTHY"
            pods += add_backend(api, f"app{index}", LARGE_PODS_EACH, health, probe)
        ports = {f"default/{pod}:8080": FIRST_POD_PORT + n for n, pod in enumerate(pods)}
        (folder / "ports.json").write_text(json.dumps(ports))

        log = folder / "ports.log"
        listens = " ".join(f"listen 127.0.0.1:{port};" for port in ports.values())
        with nginx(LARGE_SITE.format(listens=listens, log=log), FIRST_POD_PORT, connections=2048):
            start = time.monotonic()
            cost = cost_once([probelens, "check", f"--kubeconfig={kubeconfig}", "--format=json"])
            seconds = time.monotonic() - start
        requests = sorted(Counter(log.read_text().split()).values())

    verdicts = Counter(backend["verdict"] for backend in json.loads(cost.stdout)["backends"])
    want = {"failing": LARGE_FAILING, "ok": LARGE_BACKENDS - LARGE_FAILING}
    expect("the verdicts", dict(verdicts), want)
    expect("the pods that were asked", len(requests), len(pods))
    work = f"check {len(pods):,} pods"
    figure = f"{seconds:.1f} s, with {cost.cpu_seconds:.1f} s of its own CPU"
    yield Row(f"{work}: time", figure, f"under {MAX_SECONDS} s", seconds < MAX_SECONDS)
    figure = f"{cost.peak_mib:.0f} MiB"
    yield Row(f"{work}: peak memory", figure, f"under {MAX_MIB} MiB", cost.peak_mib < MAX_MIB)
    median, most = requests[len(requests) // 2], requests[-1]
    yield Row(
        f"{work}: requests to one pod",
        f"median {median}, mean {sum(requests) / len(requests):.2f}, at most {most}",
        f"median up to {MAX_USUAL_REQUESTS}, at most {MAX_REQUESTS}",
        median <= MAX_USUAL_REQUESTS and most <= MAX_REQUESTS,
    )


def run(probelens: Path) -> Iterator[Row]:
    yield from failing_backends(probelens)
    yield from many_pods(probelens)
