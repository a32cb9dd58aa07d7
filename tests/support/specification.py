"""Checks a request against Forgejo's published API description."""

import json
import os
import re
from functools import cache
from pathlib import Path
from urllib.parse import parse_qsl

import pytest

SPECIFICATION = "forgejo-16.0.1.swagger.json"
PATHS_WITH_SLASHES = ("filepath", "archive")
JSON_TYPES = {
    "string": str,
    "integer": int,
    "number": (int, float),
    "boolean": bool,
    "array": list,
    "object": dict,
}

# What only Gitea has, and is sent only to Gitea. A path is spelled as in Forgejo's description.
GITEA_ONLY_ENDPOINTS = {  # with the query names that each takes
    "GET /repos/{owner}/{repo}/actions/jobs/{job_id}": "",
}
GITEA_ONLY_QUERY_NAMES = {
    "GET /repos/{owner}/{repo}/actions/runs": "branch",
    "GET /repos/{owner}/{repo}/actions/runs/{run_id}/jobs": "page limit",
}
GITEA_ONLY_BODY_FIELDS = {
    "POST /repos/{owner}/{repo}/branch_protections": "block_admin_merge_override",
    "PATCH /repos/{owner}/{repo}/branch_protections/{name}": "block_admin_merge_override",
}


def public_data(name):
    """A file or folder of other people's test data, which is not part of the project."""
    if not os.environ.get("FORGEHAND_TEST_DATA"):
        pytest.skip(f"FORGEHAND_TEST_DATA is not set, so there is no {name}")
    return Path(os.environ["FORGEHAND_TEST_DATA"]) / name


@cache
def _specification():
    document = json.loads(public_data(SPECIFICATION).read_bytes())
    _add_what_only_gitea_has(document)

    def pattern(template):
        return re.sub(r"\{([\w-]+)\}", lambda m: ".+" if m[1] in PATHS_WITH_SLASHES else "[^/]+", template)

    most_literal_first = sorted(document["paths"], key=lambda template: template.count("{"))
    routes = [(re.compile(pattern(template)), document["paths"][template]) for template in most_literal_first]
    return routes, document["definitions"]


def _add_what_only_gitea_has(document):
    def parameters(endpoint):
        method, path = endpoint.split()
        return document["paths"][path][method.lower()].setdefault("parameters", [])

    for endpoint in GITEA_ONLY_ENDPOINTS:
        method, path = endpoint.split()
        document["paths"].setdefault(path, {})[method.lower()] = {"parameters": [{"in": "body", "schema": {}}]}
    for endpoint, names in (GITEA_ONLY_ENDPOINTS | GITEA_ONLY_QUERY_NAMES).items():
        parameters(endpoint).extend({"in": "query", "name": name} for name in names.split())
    for endpoint, names in GITEA_ONLY_BODY_FIELDS.items():
        body = next(parameter for parameter in parameters(endpoint) if parameter["in"] == "body")
        schema = document["definitions"][body["schema"]["$ref"].rpartition("/")[2]]
        body["schema"] = schema | {"properties": schema["properties"] | {name: {} for name in names.split()}}


def departures(request):
    """What in an httpx request to `/api/v1` neither Forgejo 16 describes nor the tables above allow."""
    routes, definitions = _specification()
    path, _, query = request.url.raw_path.decode().partition("/api/v1")[2].partition("?")
    method = request.method.lower()
    described = next((ops[method] for route, ops in routes if method in ops and route.fullmatch(path)), None)
    if described is None:
        return [f"{request.method} {path}: no such endpoint"]
    parameters = described.get("parameters", [])
    known = {parameter["name"] for parameter in parameters if parameter["in"] == "query"}
    found = [f"query {name}" for name, _ in parse_qsl(query) if name not in known]
    if request.headers.get("content-type") == "application/json":
        schema = next((parameter["schema"] for parameter in parameters if parameter["in"] == "body"), None)
        found += _in_body(json.loads(request.content), schema, definitions, "body") if schema else ["a body"]
    return [f"{request.method} {path}: {departure}" for departure in found]


def _in_body(value, schema, definitions, where):
    if "$ref" in schema:
        schema = definitions[schema["$ref"].rpartition("/")[2]]
    if "type" in schema and not isinstance(value, JSON_TYPES[schema["type"]]):
        return [f"{where} is not of type {schema['type']}"]
    if value not in schema.get("enum", [value]):
        return [f"{where} is not among {schema['enum']}"]
    if isinstance(value, list):
        return [d for item in value for d in _in_body(item, schema.get("items", {}), definitions, f"{where}[]")]
    if not isinstance(value, dict) or "properties" not in schema:
        return []
    found = [f"{where}.{name} is missing" for name in schema.get("required", []) if name not in value]
    for name, member in value.items():
        inner = schema["properties"].get(name)
        found += _in_body(member, inner, definitions, f"{where}.{name}") if inner is not None else [f"{where}.{name}"]
    return found
