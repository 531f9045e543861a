"""A stand-in for the Compute Engine API, held to Google's own discovery document.

Usage: compute_api.py PORT FILE. The file is read for each request. It has the `token` that is
expected, and `answers`, which maps a path under `/compute/v1/`, with `?PAGE-TOKEN` after the first
page, to a body. A body with an `error` is sent with that error's code.

Each request is written to standard output. So is a line that starts with INVALID, if the
request or its answer is not one that the document describes.
"""

import json
import re
import sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from importlib.metadata import distribution
from pathlib import Path
from typing import Any
from urllib.parse import parse_qs, urlsplit

Json = Any
Mask = dict[str, "Mask"]

DOCUMENT = "googleapiclient/discovery_cache/documents/compute.v1.json"
DISCOVERY = json.loads(distribution("google-api-python-client").locate_file(DOCUMENT).read_text())
TYPES = {"object": dict, "array": list, "string": str, "integer": int, "boolean": bool}


class InvalidError(Exception):
    """Something that the discovery document does not describe."""


def method_of(verb: str, path: str) -> Json:
    for resource in DISCOVERY["resources"].values():
        for method in resource["methods"].values():
            pattern = re.sub(r"\{[^}]*\}", "[^/]+", method["path"])
            if method["httpMethod"] == verb and re.fullmatch(pattern, path):
                return method
    raise InvalidError(f"no method is {verb} {path}")


def resolved(schema: Json) -> Json:
    return DISCOVERY["schemas"][schema["$ref"]] if "$ref" in schema else schema


def field_of(schema: Json, name: str) -> Json:
    field = schema.get("properties", {}).get(name) or schema.get("additionalProperties")
    if field is None:
        raise InvalidError(f"{schema.get('id')} has no field {name}")
    return field


def validate(value: Json, schema: Json) -> None:
    schema = resolved(schema)
    if not isinstance(value, TYPES[schema["type"]]) or value not in schema.get("enum", [value]):
        raise InvalidError(f"{value!r} does not fit its field")
    if isinstance(value, dict):
        for name, field in value.items():
            validate(field, field_of(schema, name))
    if isinstance(value, list):
        for item in value:
            validate(item, schema["items"])


def parse_mask(tokens: list[str]) -> Mask:
    """Read the `fields` parameter, such as `a,b/c(d,e)`, up to a closing bracket."""
    mask: Mask = {}
    current = mask
    while tokens and (token := tokens.pop(0)) != ")":
        if token == ",":
            current = mask
        elif token == "(":
            current.update(parse_mask(tokens))
        elif token != "/":
            current = current.setdefault(token, {})
    return mask


def validate_mask(mask: Mask, schema: Json) -> None:
    schema = resolved(schema)
    schema = resolved(schema.get("items", schema))
    for name, inner in mask.items():
        validate_mask(inner, field_of(schema, name))


def masked(value: Json, mask: Mask) -> Json:
    if not mask:
        return value
    if isinstance(value, list):
        return [masked(item, mask) for item in value]
    kept = {name: mask.get(name, mask.get("*")) for name in value}
    return {name: masked(value[name], inner) for name, inner in kept.items() if inner is not None}


def error(code: int, message: str) -> Json:
    return {"error": {"code": code, "message": message}}


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def answer(self) -> Json:
        scenario = json.loads(Path(sys.argv[2]).read_text())
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        url = urlsplit(self.path)
        path = url.path.removeprefix("/compute/v1/")
        query = {name: values[0] for name, values in parse_qs(url.query).items()}
        method = method_of(self.command, path)
        required = {name for name, it in method["parameters"].items() if it.get("required")}
        missing = {name for name in required - set(query) if f"{{{name}}}" not in method["path"]}
        unknown = set(query) - set(method["parameters"]) - set(DISCOVERY["parameters"])
        # One method's description recommends a parameter that it does not list.
        unknown -= set(re.findall(r"`(\w+)` parameter", method["description"]))
        if missing or unknown:
            raise InvalidError(f"wrong parameters: {missing | unknown}")
        if "https://www.googleapis.com/auth/compute.readonly" not in method["scopes"]:
            raise InvalidError(f"{method['id']} does more than read")
        if "request" in method:
            validate(json.loads(body), method["request"])
        mask = parse_mask(re.findall(r"[,/()]|[^,/()]+", query.get("fields", "")))
        validate_mask(mask, method["response"])

        if self.headers["Authorization"] != f"Bearer {scenario['token']}":
            return error(401, "Invalid Credentials")
        key = f"{path}?{query['pageToken']}" if "pageToken" in query else path
        answer = scenario["answers"].get(key, error(404, f"The resource '{path}' was not found"))
        if "error" in answer:
            return answer
        validate(answer, method["response"])
        return masked(answer, mask)

    def respond(self) -> None:
        print(self.command, self.path, flush=True)
        try:
            answer = self.answer()
        except InvalidError as invalid:
            print("INVALID", invalid, flush=True)
            answer = error(400, str(invalid))
        body = json.dumps(answer).encode()
        self.send_response_only(answer.get("error", {}).get("code", 200))
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def do_GET(self) -> None:
        self.respond()

    def do_POST(self) -> None:
        self.respond()


if __name__ == "__main__":
    ThreadingHTTPServer(("127.0.0.1", int(sys.argv[1])), Handler).serve_forever()
