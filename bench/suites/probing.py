"""`check` asking 50 failing backends through a real API server, beside not asking them."""

import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from cluster import ApiClient, api_server, health_annotation
from load import nginx
from measure import BENCH, Row, expect, free_port, serving

BACKENDS = 50
PODS_EACH = 2
# GKE's timeout for a check that no probe or BackendConfig has set.
TIMEOUT_SECONDS = 15
MAX_TIMEOUTS = 1.05
KUBELET = BENCH.parent / "tests" / "servers" / "probing" / "kubelet.py"

# The first port has a health path to find. The second sends one byte a second.
SITES = """
  server {{ listen 127.0.0.1:{failing}; location / {{ return 404; }}
           location = /health {{ return 200; }} }}
  server {{ listen 127.0.0.1:{hanging}; limit_rate 1; return 200; }}
"""


class Check(NamedTuple):
    """One run of `check`. The quickest sorts first."""

    seconds: float
    questions: int
    # The backends with a verified fix.
    verified: int


@contextmanager
def stand_in_node(api: ApiClient, folder: Path) -> Iterator[None]:
    """A Node whose port-forwards go to the loopback ports that the folder's ports.json names."""
    port = free_port()
    with serving([sys.executable, KUBELET, str(port), folder], port):
        status = {
            "addresses": [{"type": "InternalIP", "address": "127.0.0.1"}],
            "daemonEndpoints": {"kubeletEndpoint": {"Port": port}},
        }
        api.create("/api/v1/nodes", {"metadata": {"name": "node-1"}}, status)
        yield


def add_backend(api: ApiClient, name: str) -> list[str]:
    """Add a Service with no probe behind an Ingress, and give its pods' names."""
    pods = [f"{name}-{index}" for index in range(PODS_EACH)]
    container = {"name": "app", "image": "app", "ports": [{"containerPort": 8080}]}
    conditions = [{"type": kind, "status": "True"} for kind in ("Ready", "ContainersReady")]
    for pod in pods:
        api.create(
            "/api/v1/namespaces/default/pods",
            {
                "metadata": {"name": pod, "labels": {"app": name}},
                "spec": {"nodeName": "node-1", "containers": [container]},
            },
            {"phase": "Running", "podIP": "192.0.2.7", "conditions": conditions},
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
                "annotations": health_annotation("default", name, "UNHEALTHY"),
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


def run(probelens: Path) -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as name, api_server(Path(name)) as kubeconfig:
        folder = Path(name)
        api = ApiClient(kubeconfig)
        failing, hanging = free_port(), free_port()
        pods = [pod for index in range(BACKENDS) for pod in add_backend(api, f"app{index}")]
        ports = {f"default/{pod}:8080": failing for pod in pods}
        (folder / "ports.json").write_text(json.dumps(ports))

        sites = SITES.format(failing=failing, hanging=hanging)
        with stand_in_node(api, folder), nginx(sites, failing, master=True):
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
