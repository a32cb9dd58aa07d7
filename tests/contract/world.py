"""A server that holds one of everything and never changes, and a valid call of any operation on it."""

import re
from dataclasses import dataclass, field
from itertools import product

import pytest

from forgehand.core.arguments import REQUIRED, parse_arguments
from forgehand.core.errors import InvalidInput
from tests.support.proxy import Answer

LONG_TEXT = "".join(f"Line {number} of a text that no small reply can hold.\n" for number in range(80))
_ANY_TEXT = ["other", "2026-01-02", "2h", "#00ff00", "https://other.invalid/", "0" * 64]


@dataclass(frozen=True)
class World:
    """`values` gives each argument's values by its name, the usual one first. `calls` overrides them for one tool."""

    backend: str  # the keyword of `connect`
    url: str
    token: str
    home: str  # the name of the repository, or the identifier of the project, that holds it all
    values: dict
    calls: dict
    tokens: dict = field(default_factory=dict)  # for the tools that another user must call
    unconfinable: list = field(default_factory=list)  # tools that --allow refuses, even with `home` allowed
    lacking: list = field(default_factory=list)  # tools that this server has no API for
    narrow_tokens: dict = field(default_factory=dict)  # for each token, one for repositories and issues alone
    contexts: dict = field(default_factory=dict)  # for a tool and an argument, the others beside which it counts
    answers: dict = field(default_factory=dict)

    def hold(self, request):
        """For a proxy: passes reads, and refuses writes before they reach the server."""
        if is_write(request) and request.path != "/uploads.json":  # which attaches nothing
            return Answer(422, {"message": "held", "errors": ["held"]})
        asked = (
            request.target,
            request.body,
            request.headers.get("authorization"),
            request.headers.get("x-redmine-api-key"),
        )
        if asked not in self.answers:
            self.answers[asked] = request.forward()
        return self.answers[asked]

    def credentials(self, front, tool):
        """The keyword argument of `connect` with which to call that tool."""
        return {self.backend: (front.url, self.tokens.get(tool.name, self.token))}

    def call_of(self, tool):
        given = self.calls.get(tool.name, {})
        required = [p.wire_name for p in tool.parameters if p.default is REQUIRED and p.wire_name not in given]
        return {name: self.values[name][0] for name in required} | given

    def variants(self, tool, parameter, call):
        """Valid calls that differ from `call` in that argument alone."""
        name = parameter.wire_name
        for value in [*self.values.get(name, []), *_values_of(parameter.shape.schema)]:
            if value != call.get(name, parameter.default):
                try:
                    parse_arguments(tool.parameters, call | {name: value})
                except InvalidInput:
                    continue
                yield call | {name: value}


def skip_if_unsupported(result):
    """Only for an API that this server's version lacks, so that no other refusal passes for one."""
    if result.is_error and (lack := re.search(r"\w+ [\w.-]+ has no API for [^.]+", result.content[0].text)):
        pytest.skip(lack[0])


def is_write(request):
    return request.method != "GET" and not request.path.endswith("/git-upload-pack")


def for_each(names, value):
    return dict.fromkeys(names.split(), value)


def _values_of(schema):
    if "items" in schema:
        return [[value] for value in _values_of(schema["items"])]
    if schema["type"] == "object":
        members = {name: _values_of(schema["properties"][name])[:2] for name in schema.get("required", [])}
        return [dict(zip(members, values, strict=True)) or {"other": "1"} for values in product(*members.values())]
    return schema.get("enum") or {"string": _ANY_TEXT, "boolean": [True, False]}.get(schema["type"], [1, 2, 500])
