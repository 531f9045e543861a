"""`check` asking 50 failing backends through a real API server, beside not asking them."""

import hashlib
import json
import ssl
import subprocess
import sys
import tempfile
import time
import urllib.error
import urllib.request
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from measure import BENCH, Row, expect, free_port, serving, wait_until

Json = Any

BACKENDS = 50
PODS_EACH = 2
# GKE's timeout for a check that no probe or BackendConfig has set.
TIMEOUT_SECONDS = 15
KUBELET = BENCH.parent / "tests" / "servers" / "probing" / "kubelet.py"

# The first port has a health path to find. The second sends one byte a second.
NGINX = """daemon off; pid nginx.pid; error_log stderr crit; events {{}}
http {{
  access_log off; client_body_temp_path body; proxy_temp_path proxy;
  fastcgi_temp_path fastcgi; uwsgi_temp_path uwsgi; scgi_temp_path scgi;
  server {{ listen 127.0.0.1:{failing}; location / {{ return 404; }}
           location = /health {{ return 200; }} }}
  server {{ listen 127.0.0.1:{hanging}; limit_rate 1; return 200; }}
}}
"""


class Cluster:
    """etcd and kube-apiserver on loopback."""

    def __init__(self, folder: Path, port: int) -> None:
        self.url = f"https://127.0.0.1:{port}"
        self.kubeconfig = folder / "kubeconfig"
        authority = str(folder / "certs" / "apiserver.crt")
        tls = urllib.request.HTTPSHandler(context=ssl.create_default_context(cafile=authority))
        self.opener = urllib.request.build_opener(urllib.request.ProxyHandler({}), tls)
        cluster = {"server": self.url, "certificate-authority": authority}
        config = {
            "current-context": "bench",
            "clusters": [{"name": "bench", "cluster": cluster}],
            "users": [{"name": "bench", "user": {"token": "bench"}}],
            "contexts": [{"name": "bench", "context": {"cluster": "bench", "user": "bench"}}],
        }
        self.kubeconfig.write_text(json.dumps(config))

    def send(self, method: str, path: str, body: Json = None) -> None:
        kind = "merge-patch+json" if method == "PATCH" else "json"
        headers = {"Authorization": "Bearer bench", "Content-Type": f"application/{kind}"}
        data = json.dumps(body).encode() if body else None
        request = urllib.request.Request(self.url + path, data, headers, method=method)
        self.opener.open(request).close()

    def is_ready(self) -> bool:
        try:
            self.send("GET", "/readyz")
            self.send("GET", "/api/v1/namespaces/default")
        except urllib.error.URLError:
            return False
        return True

    def create(self, collection: str, body: Json, status: Json = None) -> None:
        self.send("POST", collection, body)
        if status:
            self.send(
                "PATCH", f"{collection}/{body['metadata']['name']}/status", {"status": status}
            )


@contextmanager
def cluster_in(folder: Path) -> Iterator[Cluster]:
    etcd_port, api_port, kubelet_port = free_port(), free_port(), free_port()
    etcd_url = f"http://127.0.0.1:{etcd_port}"
    key = folder / "accounts.key"
    subprocess.run(["openssl", "genrsa", "-out", key, "2048"], check=True, capture_output=True)
    (folder / "tokens.csv").write_text('bench,admin,1,"system:masters"\n')
    etcd = [
        "etcd",
        f"--data-dir={folder}/etcd",
        "--unsafe-no-fsync",
        f"--listen-client-urls={etcd_url}",
        f"--advertise-client-urls={etcd_url}",
        f"--listen-peer-urls=http://127.0.0.1:{free_port()}",
    ]
    api_server = [
        "kube-apiserver",
        f"--etcd-servers={etcd_url}",
        f"--secure-port={api_port}",
        "--bind-address=127.0.0.1",
        "--advertise-address=127.0.0.1",
        "--endpoint-reconciler-type=none",
        f"--cert-dir={folder}/certs",
        f"--service-account-key-file={key}",
        f"--service-account-signing-key-file={key}",
        "--service-account-issuer=https://kubernetes.default.svc",
        f"--token-auth-file={folder}/tokens.csv",
        "--authorization-mode=RBAC",
        "--service-cluster-ip-range=10.0.0.0/16",
        "--kubelet-preferred-address-types=InternalIP",
        "--disable-admission-plugins=ServiceAccount",
    ]
    with ExitStack() as servers:
        servers.enter_context(serving(etcd, etcd_port))
        servers.enter_context(serving(api_server, api_port))
        kubelet = [sys.executable, str(KUBELET), str(kubelet_port), str(folder)]
        servers.enter_context(serving(kubelet, kubelet_port))
        cluster = Cluster(folder, api_port)
        wait_until("the API server", cluster.is_ready)
        status = {
            "addresses": [{"type": "InternalIP", "address": "127.0.0.1"}],
            "daemonEndpoints": {"kubeletEndpoint": {"Port": kubelet_port}},
        }
        cluster.create("/api/v1/nodes", {"metadata": {"name": "node-1"}}, status)
        yield cluster


def add_backend(cluster: Cluster, name: str) -> list[str]:
    """Add a Service with no probe behind an Ingress, and give its pods' names."""
    pods = [f"{name}-{index}" for index in range(PODS_EACH)]
    container = {"name": "app", "image": "app", "ports": [{"containerPort": 8080}]}
    conditions = [{"type": kind, "status": "True"} for kind in ("Ready", "ContainersReady")]
    for pod in pods:
        cluster.create(
            "/api/v1/namespaces/default/pods",
            {
                "metadata": {"name": pod, "labels": {"app": name}},
                "spec": {"nodeName": "node-1", "containers": [container]},
            },
            {"phase": "Running", "podIP": "192.0.2.7", "conditions": conditions},
        )
    cluster.create(
        "/api/v1/namespaces/default/services",
        {
            "metadata": {"name": name, "annotations": {"cloud.google.com/neg": '{"ingress":true}'}},
            "spec": {"selector": {"app": name}, "ports": [{"port": 80, "targetPort": 8080}]},
        },
    )
    digest = hashlib.sha256(f"01234567;default;{name};80".encode()).hexdigest()
    health = json.dumps({f"k8s1-01234567-default-{name}-80-{digest[:8]}": "UNHEALTHY"})
    cluster.create(
        "/apis/networking.k8s.io/v1/namespaces/default/ingresses",
        {
            "metadata": {"name": name, "annotations": {"ingress.kubernetes.io/backends": health}},
            "spec": {"defaultBackend": {"service": {"name": name, "port": {"number": 80}}}},
        },
    )
    return pods


def check(probelens: Path, cluster: Cluster, *flags: str) -> tuple[float, int, int]:
    """The seconds that `check` takes, its questions, and the backends with a verified fix."""
    command = [str(probelens), "check", f"--kubeconfig={cluster.kubeconfig}", "--format=json"]
    start = time.monotonic()
    finished = subprocess.run([*command, *flags], capture_output=True, check=False)
    seconds = time.monotonic() - start
    backends = json.loads(finished.stdout)["backends"]
    questions = sum(len(backend["probes"]) for backend in backends)
    verified = sum(any(it["verified"] for it in backend["findings"]) for backend in backends)
    return seconds, questions, verified


def run(probelens: Path) -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as name, cluster_in(Path(name)) as cluster:
        folder = Path(name)
        failing, hanging = free_port(), free_port()
        (folder / "nginx.conf").write_text(NGINX.format(failing=failing, hanging=hanging))
        pods = [pod for index in range(BACKENDS) for pod in add_backend(cluster, f"app{index}")]
        ports = {f"default/{pod}:8080": failing for pod in pods}
        (folder / "ports.json").write_text(json.dumps(ports))

        with serving(["nginx", "-e", "stderr", "-p", folder, "-c", "nginx.conf"], failing):
            unasked, _, _ = min(check(probelens, cluster, "--probe=never") for _ in range(3))
            asked, questions, verified = min(check(probelens, cluster) for _ in range(3))
            expect("backends with a verified fix", verified, BACKENDS)
            figure = f"{asked:.2f} s for {questions} questions; {unasked:.2f} s without asking"
            yield Row(f"check {BACKENDS} failing backends", figure, "under 5 s", asked < 5)

            # Ten pods of five backends hang.
            ports.update({f"default/{pod}:8080": hanging for pod in pods[:10]})
            (folder / "ports.json").write_text(json.dumps(ports))
            hung, _, verified = check(probelens, cluster)
            expect("backends with a verified fix", verified, BACKENDS - 5)
            delay = (hung - asked) / TIMEOUT_SECONDS
            figure = f"{hung:.2f} s, which is {delay:.2f} timeouts more"
            yield Row("the same, with ten pods that hang", figure, "one timeout", delay < 1.05)
