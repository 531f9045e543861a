"""`check` on many Services beside kubectl's reading of the same file, and on input past its limits."""

import json
import tempfile
from collections.abc import Iterator
from pathlib import Path

from measure import Cost, Row, cost, expect

# One Service in this many has a probe that GKE will not copy.
FAULTY_EVERY = 10

APP = """---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: app-{index}
spec:
  selector:
    matchLabels:
      app: app-{index}
  template:
    metadata:
      labels:
        app: app-{index}
        team: shop
    spec:
      containers:
        - name: app
          image: example.com/app-{index}:1
          ports:
            - containerPort: 8080
            - containerPort: 9000
          readinessProbe:
            httpGet:
              path: /ready
              port: {probe_port}
---
apiVersion: v1
kind: Service
metadata:
  name: app-{index}
  annotations:
    cloud.google.com/neg: '{{"ingress": true}}'
spec:
  selector:
    app: app-{index}
    team: shop
  ports:
    - port: 80
      targetPort: 8080
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: app-{index}
spec:
  podSelector:
    matchLabels:
      app: app-{index}
  ingress:
    - ports:
        - port: 8080
"""
INGRESS = """---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: front-{index}
spec:
  rules:
"""
RULE = """    - host: app-{index}.example.com
      http:
        paths:
          - path: /
            pathType: Prefix
            backend:
              service:
                name: app-{index}
                port:
                  number: 80
"""


def manifests(services: int, per_ingress: int) -> str:
    """All in one namespace, where every Service could select every workload."""
    indices = range(services)
    apps = (APP.format(index=i, probe_port=8080 if i % FAULTY_EVERY else 9000) for i in indices)
    rules = ((RULE if i % per_ingress else INGRESS + RULE).format(index=i) for i in indices)
    return "".join(apps) + "".join(rules)


def check(probelens: Path, file: Path, services: int, per_ingress: int) -> Cost:
    file.write_text(manifests(services, per_ingress))
    spent = cost([probelens, "check", "-f", file, "--format", "json"], runs=3)
    backends = json.loads(spent.stdout)["backends"]
    expect("backends", len(backends), services)
    findings = [finding for backend in backends for finding in backend["findings"]]
    faults = sum(finding["severity"] != "info" for finding in findings)
    expect("findings above info", faults, services // FAULTY_EVERY)
    return spent


def figure(spent: Cost) -> str:
    return f"{spent.cpu_seconds:.2f} s CPU, {spent.peak_mib:.0f} MiB"


def past_limits() -> dict[str, str]:
    aliases = (f"a{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 9)}]\n" for n in range(1, 30))
    return {
        "aliases that expand to 9^29 values": "a0: &a0 x\n" + "".join(aliases),
        "a million levels of nesting": "[" * 1_000_000,
        "a file of 65 MiB": "# comment\n" * (65 * 2**20 // 10),
    }


def run(probelens: Path) -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder) / "manifests.yaml"
        small = check(probelens, file, 1_000, per_ingress=10)
        yield Row("check 1,000 Services", figure(small), "under 1 s", small.cpu_seconds < 1)

        # With --local, kubectl only reads and prints the objects, and asks no server.
        label = ["label", "--local", "--kubeconfig=/dev/null", "-o", "name", "-f", str(file), "a=b"]
        peer = cost(["kubectl", *label], runs=3)
        expect("objects that kubectl read", len(peer.stdout.splitlines()), 3_100)
        ratio = small.cpu_seconds / peer.cpu_seconds
        yield Row("kubectl, only reading that file", f"{figure(peer)}; check takes {ratio:.2f}x")

        for shape, per_ingress in [("ten to an Ingress", 10), ("on one Ingress", 10_000)]:
            large = check(probelens, file, 10_000, per_ingress)
            growth = large.cpu_seconds / small.cpu_seconds
            measured = f"{figure(large)}; {growth:.1f}x the time of 1,000"
            yield Row(f"check 10,000 Services, {shape}", measured, "under 15x", growth < 15)

        for what, text in past_limits().items():
            file.write_text(text)
            spent = cost([probelens, "check", "-f", file], runs=3)
            expect(f"the exit status on {what}", spent.code, 2)
            yield Row(f"refuse {what}", figure(spent), "under 1 s", spent.cpu_seconds < 1)
