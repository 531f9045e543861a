"""Plays GKE's Ingress controller, with an HAProxy for each Ingress that has a default backend.

It judges probelens, so it shares no code with it. Its files go in the working directory.
"""

import hashlib
import json
import time
from collections import deque
from ipaddress import ip_network

import checks
import kube
from haproxy import HAProxy
from kube import Object

# A cloud learns late of pods that come and go, which is why a rollout can lose requests.
DELAY_SECONDS = 5
CLUSTER_ID = "0a1b2c3d"
GATE = "cloud.google.com/load-balancer-neg-ready"
HEALTH = "ingress.kubernetes.io/backends"
# GKE takes minutes to record a change of health. With this annotation, a test says how long.
HOLD = "balancer.test/hold-health"


class Balancer:
    def __init__(self, ingress: Object, address: str) -> None:
        self.namespace = ingress["metadata"]["namespace"]
        self.backend = ingress["spec"]["defaultBackend"]["service"]
        self.address = address
        self.proxy: HAProxy | None = None
        self.history: deque[tuple[float, dict[str, str]]] = deque([(0, {})])

        parts = [
            CLUSTER_ID,
            self.namespace,
            self.backend["name"],
            str(self.backend["port"]["number"]),
        ]
        digest = hashlib.sha256(";".join(parts).encode()).hexdigest()
        self.name = "-".join(["k8s1", *parts, digest[:8]])

    def sync(self, ingress: Object) -> None:
        service = kube.get("services", self.namespace, self.backend["name"])
        number = self.backend["port"]["number"]
        port = next(port for port in service["spec"]["ports"] if port["port"] == number)
        pods = kube.find("pods", self.namespace, service["spec"]["selector"])

        check = self.proxy.check if self.proxy else checks.at_creation(pods, port["targetPort"])
        check = checks.updated(check, service, port)
        if not self.proxy or self.proxy.check != check:
            print(f"{self.name} has {check}")
            self.stop()
            self.proxy = HAProxy(self.name, self.address, check)

        results = self.proxy.serve(self.delayed(self.endpoints(port)))
        self.record(ingress, results)
        for pod in pods:
            if results.get(pod["metadata"]["name"]):
                self.open_gate(pod)

    def stop(self) -> None:
        if self.proxy:
            self.proxy.stop()

    def endpoints(self, port: Object) -> dict[str, str]:
        """Pods that are not ready count too, or no readiness gate could ever open."""
        labels = {"kubernetes.io/service-name": self.backend["name"]}
        return {
            endpoint["targetRef"]["name"]: f"{endpoint['addresses'][0]}:{target['port']}"
            for group in kube.find("endpointslices", self.namespace, labels)
            for target in group["ports"] or []
            if target["name"] == port.get("name", "")
            for endpoint in group["endpoints"] or []
            if not endpoint["conditions"].get("terminating")
        }

    def delayed(self, endpoints: dict[str, str]) -> dict[str, str]:
        now = time.monotonic()
        self.history.append((now, endpoints))
        while self.history[1][0] < now - DELAY_SECONDS:
            self.history.popleft()
        return self.history[0][1]

    def record(self, ingress: Object, results: dict[str, bool]) -> None:
        if not ingress["status"]["loadBalancer"]:
            status = {"loadBalancer": {"ingress": [{"ip": self.address}]}}
            kube.patch("ingresses", ingress, {"status": status})

        annotations = ingress["metadata"].get("annotations", {})
        health = json.dumps({self.name: "HEALTHY" if any(results.values()) else "UNHEALTHY"})
        if results and HOLD not in annotations and annotations.get(HEALTH) != health:
            kube.patch("ingresses", ingress, {"metadata": {"annotations": {HEALTH: health}}})

    def open_gate(self, pod: Object) -> None:
        has_gate = {"conditionType": GATE} in pod["spec"].get("readinessGates", [])
        if has_gate and all(it["type"] != GATE for it in pod["status"]["conditions"]):
            condition = {
                "type": GATE,
                "status": "True",
                "reason": "LoadBalancerNegReady",
                "message": f'Pod has become Healthy in NEG "{self.name}" attached to BackendService "{self.name}".',
            }
            kube.patch("pods", pod, {"status": {"conditions": [condition]}})


def main() -> None:
    addresses = ip_network("203.0.113.0/24").hosts()
    balancers: dict[str, Balancer] = {}
    while True:
        try:
            found = kube.find("ingresses")
            ingresses = {
                it["metadata"]["uid"]: it for it in found if "defaultBackend" in it["spec"]
            }
        except OSError as error:
            print(f"cannot list Ingresses: {error}")
        else:
            for uid in balancers.keys() - ingresses.keys():
                balancers.pop(uid).stop()
            for uid, ingress in ingresses.items():
                if uid not in balancers:
                    balancers[uid] = Balancer(ingress, str(next(addresses)))
                try:
                    balancers[uid].sync(ingress)
                except OSError as error:
                    # An object may be missing for a moment, and the next round tries again.
                    print(f"cannot sync {balancers[uid].name}: {error}")
        time.sleep(1)


if __name__ == "__main__":
    main()
