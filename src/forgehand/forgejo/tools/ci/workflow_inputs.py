"""The inputs that a workflow declares. The forge drops one that it does not know, and checks no value."""

import math
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Self

import yaml

from forgehand.core.errors import InvalidInput
from forgehand.core.names import resolve_name
from forgehand.core.replies import compact_json
from forgehand.forgejo.products import Product

_BOOLEANS = dict.fromkeys(("true", "yes", "on", "1"), True) | dict.fromkeys(("false", "no", "off", "0"), False)


@dataclass(frozen=True)
class _Input:
    kind: str
    is_required: bool
    has_default: bool
    options: list[str] | None

    @classmethod
    def of(cls, node: object) -> Self:
        """Lenient, since people write these files by hand."""
        rules = _mapping(node)
        listed = rules.get("options")
        return cls(
            kind=str(rules.get("type")),
            is_required=rules.get("required") == "true",
            has_default=bool(rules.get("default")),
            options=list(map(str, listed)) if isinstance(listed, list) else None,
        )


def dispatch_inputs(product: Product, name: str, source: bytes, given: dict[str, Any]) -> dict[str, str]:
    """`given` in the form that makes this forge run the workflow with those values."""
    declared = _declared(name, source)
    values = {}
    for typed, value in given.items():
        try:
            key = resolve_name("input", typed, declared)
        except InvalidInput as miss:
            raise InvalidInput(f"{name} has no input {typed!r}", miss.next_step) from None
        if value not in (None, ""):
            text = value if isinstance(value, str) else compact_json(value)
            values[key] = _normalised(product, key, declared[key], text)
        elif value == "" and declared[key].has_default:
            raise InvalidInput(f"The forge would put the default in place of an empty {key}", "Pass a value, or none")
    required = [key for key, rules in declared.items() if rules.is_required and not rules.has_default]
    missing = [key for key in required if key not in values]
    if missing:
        raise InvalidInput(f"{name} requires the input {', '.join(missing)}", "Pass it in inputs")
    return values


def _declared(name: str, source: bytes) -> dict[str, _Input]:
    try:
        workflow = yaml.load(source, yaml.BaseLoader)  # which leaves every scalar a string, `on` included
    except (yaml.YAMLError, RecursionError):
        raise InvalidInput(f"{name} is not valid YAML", "Correct the file") from None
    triggers = _mapping(workflow).get("on")
    if isinstance(triggers, list | dict):
        can_be_dispatched = "workflow_dispatch" in triggers
    else:
        can_be_dispatched = triggers == "workflow_dispatch"
    if not can_be_dispatched:  # otherwise Gitea would start even a workflow that is meant only for releases
        raise InvalidInput(f"{name} is not meant to be started by hand", "Add workflow_dispatch to its `on`")
    dispatch = _mapping(triggers).get("workflow_dispatch")
    inputs = _mapping(dispatch).get("inputs")
    return {key: _Input.of(rules) for key, rules in _mapping(inputs).items()}


def _normalised(product: Product, key: str, rules: _Input, text: str) -> str:
    if rules.kind == "boolean":
        truth = _BOOLEANS.get(text.strip().lower())
        if truth is None:
            raise InvalidInput(f"The input {key} is a boolean, and {text[:100]!r} is none", "Pass true or false")
        return product.true_input if truth else "false"
    if rules.kind == "choice" and rules.options is not None:
        return resolve_name(f"choice of {key}", text, rules.options)
    if rules.kind == "number":
        with suppress(ValueError):
            if math.isfinite(float(text)):
                return text.strip()
        raise InvalidInput(f"The input {key} is a number, and {text[:100]!r} is none", "Pass a number")
    return text


def _mapping(node: object) -> dict[str, object]:
    """Merges in the keys of a `<<` entry, which this loader does not do."""
    if not isinstance(node, dict):
        return {}
    merged = node.get("<<")
    sources = merged if isinstance(merged, list) else [merged]
    entries: dict[str, object] = {}
    for source in (*reversed(sources), node):
        if isinstance(source, dict):
            entries.update(source)
    entries.pop("<<", None)
    return entries
