"""Rewrites a query for issues or time entries, so that Redmine looks in just the projects that are meant."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

_NOT_A_FILTER = re.compile(r"offset|limit|sort|include|from|to|project_id|(f|op|v)\[.*")
_SHORT_FORM = re.compile(r"(\*o|!\*|\*|o|c|~|>=|<=|=!p|t[+-])?(.*)")


def with_subprojects(query: Mapping[str, Any]) -> dict[str, Any]:
    """Left unsaid, a site setting would decide about them."""
    if "f[]" in query:
        return {**query, "f[]": [*query["f[]"], "subproject_id"], "op[subproject_id]": "*"}
    return {"subproject_id": "*", **query}


def narrowed(query: Mapping[str, Any], field: str, project_ids: Sequence[int]) -> dict[str, Any]:
    """Only the long form can name several projects, and beside it Redmine ignores filters in the short form."""
    given = {name: value for name, value in query.items() if value is not None}
    short = {name: str(given.pop(name)) for name in list(given) if not _NOT_A_FILTER.fullmatch(name)}
    if short.get(field) != "!*":
        short[field] = "|".join(map(str, project_ids or [0]))
    for name, expression in short.items():
        operator, values = _SHORT_FORM.findall(expression)[0]
        given |= {f"op[{name}]": operator or "=", f"v[{name}][]": values.split("|") if values else None}
    return given | {"f[]": [*given.get("f[]", []), *short]}


def descendants(projects: Sequence[Mapping[str, Any]], ancestor: int) -> set[int]:
    below = {ancestor}
    while more := {raw["id"] for raw in projects if raw.get("parent", {}).get("id") in below} - below:
        below |= more
    return below - {ancestor}
