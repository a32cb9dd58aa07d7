"""Checks a request against the API description that a forge publishes."""

import json
import re
from urllib.parse import parse_qsl

PATHS_WITH_SLASHES = ("filepath", "archive")
# What Gitea does, though its description leaves it out: it pages this list, and redirects a download to that path.
UNDESCRIBED = re.compile(r"GET .*/artifacts(: query (page|limit)|/\d+/zip/raw: no such endpoint)")
JSON_TYPES = {
    "string": str,
    "integer": int,
    "number": (int, float),
    "boolean": bool,
    "array": list,
    "object": dict,
}


class Specification:
    def __init__(self, document):
        def pattern(template):
            return re.sub(r"\{([\w-]+)\}", lambda m: ".+" if m[1] in PATHS_WITH_SLASHES else "[^/]+", template)

        most_literal_first = sorted(document["paths"], key=lambda template: template.count("{"))
        self._routes = [(re.compile(pattern(path)), document["paths"][path]) for path in most_literal_first]
        self._definitions = document["definitions"]

    def departures(self, request):
        """What in an httpx request to `/api/v1` is not described, or leaves paging to the forge."""
        return [departure for departure in self._departures(request) if not UNDESCRIBED.fullmatch(departure)]

    def _departures(self, request):
        path, _, query = request.url.raw_path.decode().partition("/api/v1")[2].partition("?")
        method = request.method.lower()
        described = next((ops[method] for route, ops in self._routes if method in ops and route.fullmatch(path)), None)
        if described is None:
            return [f"{request.method} {path}: no such endpoint"]
        parameters = described.get("parameters", [])
        known = {parameter["name"] for parameter in parameters if parameter["in"] == "query"}
        found = [f"query {name}" for name, _ in parse_qsl(query) if name not in known]
        if method == "get" and "page" in known:
            # What a forge sends when it is not told differs by version: the whole list, or the first 30 entries.
            lacking = (known & {"page", "limit"}) - dict(parse_qsl(query)).keys()
            found += [f"no {name}, though the list is paged" for name in sorted(lacking)]
        if request.headers.get("content-type") == "application/json":
            schema = next((parameter["schema"] for parameter in parameters if parameter["in"] == "body"), None)
            found += self._in_body(json.loads(request.content), schema, "body") if schema else ["a body"]
        return [f"{request.method} {path}: {departure}" for departure in found]

    def _in_body(self, value, schema, where):
        if "$ref" in schema:
            schema = self._definitions[schema["$ref"].rpartition("/")[2]]
        if "type" in schema and not isinstance(value, JSON_TYPES[schema["type"]]):
            return [f"{where} is not of type {schema['type']}"]
        if value not in schema.get("enum", [value]):
            return [f"{where} is not among {schema['enum']}"]
        if isinstance(value, list):
            return [d for item in value for d in self._in_body(item, schema.get("items", {}), f"{where}[]")]
        if not isinstance(value, dict) or "properties" not in schema:
            return []
        found = [f"{where}.{name} is missing" for name in schema.get("required", []) if name not in value]
        for name, member in value.items():
            inner = schema["properties"].get(name)
            found += self._in_body(member, inner, f"{where}.{name}") if inner is not None else [f"{where}.{name}"]
        return found
