"""`check` on shapes of manifests whose cost must grow only in step with their number."""

import hashlib
import json
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from measure import Row, cost, expect, paired

FEW, MANY = 300, 3_000
NETWORKING = "networking.k8s.io/v1"

Manifest = dict[str, Any]
# The objects of each file, from the names of the apps.
Shape = Callable[[list[str]], dict[str, list[Manifest]]]


def manifest(api: str, kind: str, name: str, spec: Manifest) -> Manifest:
    return {"apiVersion": api, "kind": kind, "metadata": {"name": name}, "spec": spec}


def backend(name: str, port: int = 80) -> Manifest:
    return {"service": {"name": name, "port": {"number": port}}}


def service(name: str) -> Manifest:
    made = manifest("v1", "Service", name, {"selector": {"app": name}, "ports": [{"port": 80}]})
    made["metadata"]["annotations"] = {"cloud.google.com/neg": '{"ingress": true}'}
    return made


def deployment(name: str) -> Manifest:
    probe = {"httpGet": {"path": "/ready", "port": 80}}
    container = {"name": "app", "ports": [{"containerPort": 80}], "readinessProbe": probe}
    labels = {"app": name, "tier": "web"}
    template = {"metadata": {"labels": labels}, "spec": {"containers": [container]}}
    return manifest("apps/v1", "Deployment", name, {"template": template})


def app(name: str) -> list[Manifest]:
    ingress = manifest(NETWORKING, "Ingress", name, {"defaultBackend": backend(name)})
    return [deployment(name), service(name), ingress]


def ingress_of(backends: dict[str, Manifest]) -> Manifest:
    paths = [{"path": path, "pathType": "Prefix", "backend": to} for path, to in backends.items()]
    return manifest(NETWORKING, "Ingress", "web", {"rules": [{"http": {"paths": paths}}]})


def broad_policies(names: list[str]) -> dict[str, list[Manifest]]:
    def policy(name: str) -> Manifest:
        rule = {"from": [{"podSelector": {"matchLabels": {"app": name}}}]}
        spec = {"podSelector": {"matchLabels": {"tier": "web"}}, "ingress": [rule]}
        return manifest(NETWORKING, "NetworkPolicy", name, spec)

    return {"all.yaml": [one for name in names for one in (*app(name), policy(name))]}


def wildcards(names: list[str]) -> dict[str, list[Manifest]]:
    ingress = ingress_of({f"/{name}/*": backend("web") for name in names})
    return {"all.yaml": [deployment("web"), service("web"), ingress]}


def folders(names: list[str]) -> dict[str, list[Manifest]]:
    return {f"{name}/{one['kind']}.yaml": [one] for name in names for one in app(name)}


def missing_services(names: list[str]) -> dict[str, list[Manifest]]:
    ingress = ingress_of({f"/{name}": backend(f"{name}x") for name in names})
    return {"all.yaml": [ingress, *map(service, names)]}


def wrong_ports(names: list[str]) -> dict[str, list[Manifest]]:
    ingress = ingress_of({f"/{name}": backend(name, 81) for name in names})
    return {"all.yaml": [ingress, *map(service, names)]}


def written(shape: Shape, count: int, root: Path) -> Path:
    folder = root / f"{shape.__name__}-{count}"
    names = [f"app-{hashlib.sha256(b'%d' % n).hexdigest()[:10]}" for n in range(count)]
    for name, objects in shape(names).items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text("".join(f"---\n{json.dumps(one)}\n" for one in objects))
    return folder


def run(probelens: Path) -> Iterator[Row]:
    check: list[str | Path] = [probelens, "check", "--format=json", "-f"]
    growing: list[tuple[str, Shape, int, int]] = [
        ("policies that select every app", broad_policies, MANY, 1),
        ("paths that end in `/*`", wildcards, 1, 1),
        ("a folder for each app", folders, MANY, 0),
    ]
    with tempfile.TemporaryDirectory() as root:
        for work, shape, backends, code in growing:
            few, many = (written(shape, count, Path(root)) for count in (FEW, MANY))
            pair = paired([*check, few], [*check, many], runs=5)
            found = len(json.loads(pair.second.stdout)["backends"])
            expect("the backends and the exit status", (found, pair.second.code), (backends, code))
            figure = f"{pair.ratio:.1f}× the CPU ({pair.second.cpu_seconds:.2f} s)"
            yield Row(f"check 3,000 against 300: {work}", figure, "at most 12×", pair.ratio <= 12)

        for work, shape in (("missing Services", missing_services), ("wrong ports", wrong_ports)):
            folder = written(shape, MANY, Path(root))
            report, fix = (
                cost([probelens, "check", "-f", folder, *flags], runs=3)
                for flags in ([], ["--print-fix"])
            )
            expect("the exit status", report.code, 1)
            expect("the paths of the fixed Ingress", fix.stdout.count("pathType"), MANY)
            figure = f"{report.cpu_seconds:.2f} s; {fix.cpu_seconds:.2f} s with `--print-fix`"
            holds = max(report.cpu_seconds, fix.cpu_seconds) < 1
            yield Row(f"check 3,000 paths to {work}", figure, "under 1 s", holds)
