"""The health check that a Service's objects ask for, by GKE Ingress's rules for plain HTTP."""

import json
from dataclasses import dataclass, replace

import kube
from kube import Object


@dataclass(frozen=True)
class Check:
    path: str = "/"
    timeout_seconds: int = 15
    # None stands for each endpoint's serving port.
    port: int | None = None


def at_creation(pods: list[Object], target_port: int | str) -> Check:
    """A new check copies the readiness probe of the oldest pod whose probe qualifies."""
    for pod in sorted(pods, key=lambda pod: pod["metadata"]["creationTimestamp"]):
        for container in pod["spec"]["containers"]:
            if has_probe_to_copy(container, target_port):
                probe = container["readinessProbe"]
                return Check(probe["httpGet"]["path"], probe["timeoutSeconds"])
    return Check()


def has_probe_to_copy(container: Object, target_port: int | str) -> bool:
    request = container.get("readinessProbe", {}).get("httpGet")
    if not request or request["scheme"] != "HTTP" or request.get("httpHeaders"):
        return False
    aliases = ({port["containerPort"], port.get("name")} for port in container.get("ports", []))
    return any({target_port, request["port"]} <= names for names in aliases)


def updated(check: Check, service: Object, port: Object) -> Check:
    """After its creation, only a BackendConfig changes a check."""
    metadata = service["metadata"]
    names = json.loads(metadata.get("annotations", {}).get("cloud.google.com/backend-config", "{}"))
    by_port = names.get("ports", {})
    name = by_port.get(str(port["port"])) or by_port.get(port.get("name")) or names.get("default")
    if not name:
        return check
    wanted = kube.get("backendconfigs", metadata["namespace"], name)["spec"].get("healthCheck", {})
    return replace(
        check,
        path=wanted.get("requestPath", check.path),
        timeout_seconds=wanted.get("timeoutSec", check.timeout_seconds),
        port=wanted.get("port", check.port),
    )
