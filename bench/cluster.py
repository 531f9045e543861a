"""A real API server on loopback, and a client that fills it."""

import hashlib
import http.client
import json
import ssl
import subprocess
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from measure import expect, free_port, serving, wait_until

Json = dict[str, Any]


def kubectl(kubeconfig: Path, *args: str, stdin: str = "") -> subprocess.CompletedProcess[str]:
    command = ["kubectl", f"--kubeconfig={kubeconfig}", f"--cache-dir={kubeconfig.parent}", *args]
    return subprocess.run(command, input=stdin, capture_output=True, text=True)


@contextmanager
def api_server(folder: Path, *flags: str) -> Iterator[Path]:
    """Run etcd and kube-apiserver on loopback, and give an admin's kubeconfig."""
    etcd_port, port = free_port(), free_port()
    etcd_url = f"http://127.0.0.1:{etcd_port}"
    key = folder / "accounts.key"
    kubeconfig = folder / "kubeconfig"
    subprocess.run(["openssl", "genrsa", "-out", key], check=True, capture_output=True)
    (folder / "tokens.csv").write_text("admin-token,admin,1,system:masters\n")
    cluster = {"server": f"https://127.0.0.1:{port}", "certificate-authority": "apiserver.crt"}
    config = {
        "current-context": "bench",
        "clusters": [{"name": "bench", "cluster": cluster}],
        "users": [{"name": "admin", "user": {"token": "admin-token"}}],
        "contexts": [{"name": "bench", "context": {"cluster": "bench", "user": "admin"}}],
    }
    kubeconfig.write_text(json.dumps(config))
    etcd = [
        "etcd",
        f"--data-dir={folder}/etcd",
        "--unsafe-no-fsync",
        f"--listen-client-urls={etcd_url}",
        f"--advertise-client-urls={etcd_url}",
        f"--listen-peer-urls=http://127.0.0.1:{free_port()}",
    ]
    server = [
        "kube-apiserver",
        f"--etcd-servers={etcd_url}",
        f"--secure-port={port}",
        "--bind-address=127.0.0.1",
        "--advertise-address=127.0.0.1",
        "--endpoint-reconciler-type=none",
        f"--cert-dir={folder}",
        f"--service-account-key-file={key}",
        f"--service-account-signing-key-file={key}",
        "--service-account-issuer=https://kubernetes.default.svc",
        f"--token-auth-file={folder}/tokens.csv",
        "--authorization-mode=RBAC",
        "--service-cluster-ip-range=10.0.0.0/16",
        "--kubelet-preferred-address-types=InternalIP",
        "--disable-admission-plugins=ServiceAccount",
        *flags,
    ]
    with serving(etcd, etcd_port), serving(server, port):
        wait_until("a namespace", lambda: kubectl(kubeconfig, "get", "ns/default").returncode == 0)
        yield kubeconfig


class ApiClient:
    """Writes to the API server directly, since kubectl is too slow for thousands of objects.

    Each thread has a connection of its own.
    """

    def __init__(self, kubeconfig: Path) -> None:
        config = json.loads(kubeconfig.read_text())
        self.host = config["clusters"][0]["cluster"]["server"].removeprefix("https://")
        self.token = config["users"][0]["user"]["token"]
        self.tls = ssl.create_default_context(cafile=kubeconfig.parent / "apiserver.crt")
        self.of_thread = threading.local()

    def send(self, method: str, path: str, body: Json | None = None) -> str:
        if not hasattr(self.of_thread, "connection"):
            self.of_thread.connection = http.client.HTTPSConnection(self.host, context=self.tls)
        kind = "application/merge-patch+json" if method == "PATCH" else "application/json"
        headers = {"Authorization": f"Bearer {self.token}", "Content-Type": kind}
        self.of_thread.connection.request(method, path, body and json.dumps(body), headers)
        response = self.of_thread.connection.getresponse()
        text = str(response.read().decode())
        expect(f"the error of {method} {path}", text if response.status >= 300 else "", "")
        return text

    def create(self, collection: str, body: Json, status: Json | None = None) -> None:
        """The server ignores a new object's status, so that is set afterwards."""
        self.send("POST", collection, body)
        if status:
            name = body["metadata"]["name"]
            self.send("PATCH", f"{collection}/{name}/status", {"status": status})


def create_pods(kubeconfig: Path, root: Path, count: int) -> list[Path]:
    """Make pods of a usual size, each with a busy and a quiet container. Give the busy logs."""
    env = [{"name": f"SETTING_{n}", "value": "x" * 40} for n in range(20)]
    probe = {"httpGet": {"path": "/healthz", "port": 80}}
    containers = [
        {"name": "app", "image": "app", "env": env, "readinessProbe": probe},
        {"name": "helper", "image": "helper", "env": env},
    ]
    gates = [{"conditionType": "cloud.google.com/load-balancer-neg-ready"}]
    spec = {"nodeName": "node-1", "containers": containers, "readinessGates": gates}
    pods = (
        {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": f"web-{n}"}, "spec": spec}
        for n in range(count)
    )
    folder_name = "--output=go-template=default_{{.metadata.name}}_{{.metadata.uid}} "
    created = kubectl(
        kubeconfig, "create", "-f-", folder_name, stdin="".join(map(json.dumps, pods))
    )
    expect("kubectl's error", created.stderr, "")
    for folder in created.stdout.split():
        for container in ("app", "helper"):
            (root / folder / container).mkdir(parents=True)
            (root / folder / container / "0.log").touch()
    return sorted(root.glob("*/app/0.log"))


def health_annotation(namespace: str, service: str, health: str) -> dict[str, str]:
    """The annotation in which GKE gives the health of port 80, under its own name for the backend."""
    parts = ["01234567", namespace, service, "80"]
    digest = hashlib.sha256(";".join(parts).encode()).hexdigest()[:8]
    name = "-".join(["k8s1", *parts, digest])
    return {"ingress.kubernetes.io/backends": json.dumps({name: health})}
