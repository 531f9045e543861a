"""The API server, through the `kubectl proxy` that the tests run."""

import json
from typing import Any
from urllib.request import ProxyHandler, Request, build_opener

Object = dict[str, Any]

ADDRESS = "http://127.0.0.1:8001"
GROUPS = {
    "backendconfigs": "apis/cloud.google.com/v1",
    "endpointslices": "apis/discovery.k8s.io/v1",
    "ingresses": "apis/networking.k8s.io/v1",
    "pods": "api/v1",
    "services": "api/v1",
}
opener = build_opener(ProxyHandler({}))


def get(resource: str, namespace: str, name: str) -> Object:
    return send(Request(f"{url(resource, namespace)}/{name}"))


def find(resource: str, namespace: str = "", labels: dict[str, str] | None = None) -> list[Object]:
    selector = ",".join(f"{key}={value}" for key, value in (labels or {}).items())
    return list(send(Request(f"{url(resource, namespace)}?labelSelector={selector}"))["items"])


def patch(resource: str, target: Object, change: Object) -> None:
    metadata = target["metadata"]
    path = metadata["name"] + ("/status" if "status" in change else "")
    # This kind of patch merges a pod's conditions by type, and so leaves the kubelet's alone.
    headers = {"Content-Type": "application/strategic-merge-patch+json"}
    address = f"{url(resource, metadata['namespace'])}/{path}"
    send(Request(address, json.dumps(change).encode(), headers, method="PATCH"))


def url(resource: str, namespace: str) -> str:
    scope = f"/namespaces/{namespace}" if namespace else ""
    return f"{ADDRESS}/{GROUPS[resource]}{scope}/{resource}"


def send(request: Request) -> Object:
    with opener.open(request, timeout=60) as response:
        return dict(json.load(response))
