"""Resources: read operations that can also be read through a URI template."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any
from urllib.parse import parse_qsl, quote, unquote, urlencode

from forgehand.core.errors import InvalidInput
from forgehand.core.replies import Page, fields_of, is_record

# The value of `completes` for the operation that fills `resources/list` with `Offer`s.
RESOURCE_LIST = "resources/list"

MOST_EMBEDDED = 30

_VARIABLE = re.compile(r"\{(\+?)(\w+)\}")
_QUERY = re.compile(r"\{\?([\w,]+)\}$")


def with_short_lists(data: Any) -> Any:
    """The default view. A resource takes no `limit`, so each list is truncated and names the tool for the rest."""
    if not is_record(data):
        return data
    lists = {name: value for name, value in fields_of(data).items() if isinstance(value, Page)}
    return replace(data, **{name: page.cut_to(MOST_EMBEDDED) for name, page in lists.items()})


@dataclass(frozen=True)
class Resource:
    """`{name}` matches one path segment, `{+name}` several, and a final `{?a,b}` names query arguments."""

    template: str
    patterns: Mapping[str, str] = field(default_factory=dict)  # what a variable must look like
    arguments: Mapping[str, str] = field(default_factory=dict)  # variable to argument, where they differ
    view: Callable[[Any], Any] = with_short_lists
    lifetime: Callable[[Any, Mapping[str, str]], float] = lambda data, variables: 0  # in seconds
    body: str = "body"  # the field that is also sent as a block of its own
    body_type: str = "text/markdown"

    @cached_property
    def _path(self) -> re.Pattern[str]:
        def group(variable: re.Match[str]) -> str:
            plus, name = variable.groups()
            pattern = self.patterns.get(name, ".+" if plus else "[^/]+")
            return f"(?P<{name}>{pattern})"

        return re.compile(_VARIABLE.sub(group, _QUERY.sub("", self.template)) + "/?")

    def match(self, uri: str) -> dict[str, str] | None:
        """The URI's variables, decoded. None if the URI does not match this template."""
        path, _, query = uri.strip().partition("?")
        found = self._path.fullmatch(path)
        if found is None or "#" in uri:
            return None
        listed = _QUERY.search(self.template)
        allowed = listed[1].split(",") if listed else []
        allowed.append("instance")
        variables = {name: unquote(value) for name, value in found.groupdict().items()}
        for name, value in parse_qsl(query, keep_blank_values=True):
            if name not in allowed or name in variables:
                raise InvalidInput(f"The URI's query cannot take {name!r} here", f"Use once: {', '.join(allowed)}")
            variables[name] = value
        return variables

    def arguments_from(self, variables: Mapping[str, str]) -> dict[str, str]:
        return {self.arguments.get(name, name): value for name, value in variables.items()}

    def uri(self, instance: str | None = None, **variables: object) -> str:
        def value(variable: re.Match[str]) -> str:
            plus, name = variable.groups()
            return quote(str(variables[name]), safe="/" if plus else "")

        query = f"?{urlencode({'instance': instance})}" if instance else ""
        return _VARIABLE.sub(value, _QUERY.sub("", self.template)) + query


@dataclass(frozen=True)
class Offer:
    """An entry of `resources/list`."""

    uri: str
    name: str
    description: str | None = None


@dataclass(frozen=True)
class Block:
    mime_type: str
    text: str


@dataclass(frozen=True)
class Contents:
    blocks: list[Block]
    lifetime: float
