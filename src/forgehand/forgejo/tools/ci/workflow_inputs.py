"""The inputs that a workflow declares. The forge drops one that it does not know, and checks no value."""

import math
from contextlib import suppress
from typing import Any

import yaml

from forgehand.core.errors import InvalidInput
from forgehand.core.names import resolve
from forgehand.core.replies import compact_json
from forgehand.core.untyped import Json
from forgehand.forgejo.products import Product

_BOOLEANS = dict.fromkeys(("true", "yes", "on", "1"), True) | dict.fromkeys(("false", "no", "off", "0"), False)


def dispatch_inputs(product: Product, name: str, source: bytes, given: dict[str, Any]) -> dict[str, str]:
    """`given` in the words that make this forge run the workflow with those values."""
    declared = _declared(name, source)
    values = {}
    for typed, value in given.items():
        try:
            key = resolve("input", typed, [{"name": known} for known in declared])["name"]
        except InvalidInput as miss:
            raise InvalidInput(f"{name} has no input {typed!r}", miss.next_step) from None
        if value not in (None, ""):
            values[key] = _worded(product, key, declared[key], value if isinstance(value, str) else compact_json(value))
        elif value == "" and declared[key].get("default"):
            raise InvalidInput(f"The forge would put the default in place of an empty {key}", "Pass a value, or none")
    required = [key for key, rules in declared.items() if rules.get("required") == "true" and not rules.get("default")]
    if missing := [key for key in required if key not in values]:
        raise InvalidInput(f"{name} requires the input {', '.join(missing)}", "Pass it in inputs")
    return values


def _declared(name: str, source: bytes) -> dict[str, Json]:
    try:
        workflow = yaml.load(source, yaml.BaseLoader)  # which leaves every scalar a string, `on` included
    except (yaml.YAMLError, RecursionError):
        raise InvalidInput(f"{name} is not valid YAML", "Correct the file") from None
    triggers = _mapping(workflow).get("on") or ""
    # Gitea would start even a workflow that is meant for releases alone.
    if "workflow_dispatch" not in ([triggers] if isinstance(triggers, str) else triggers):
        raise InvalidInput(f"{name} is not meant to be started by hand", "Add workflow_dispatch to its `on`")
    inputs = _mapping(_mapping(triggers).get("workflow_dispatch")).get("inputs")
    return {key: _mapping(rules) for key, rules in _mapping(inputs).items()}


def _worded(product: Product, key: str, rules: Json, text: str) -> str:
    kind = rules.get("type")
    if kind == "boolean":
        if (truth := _BOOLEANS.get(text.strip().lower())) is None:
            raise InvalidInput(f"The input {key} is a boolean, and {text[:100]!r} is none", "Pass true or false")
        return product.true_input if truth else "false"
    if kind == "choice" and isinstance(options := rules.get("options"), list):
        return str(resolve(f"choice of {key}", text, [{"name": str(option)} for option in options])["name"])
    if kind == "number":
        with suppress(ValueError):
            if math.isfinite(float(text)):
                return text.strip()
        raise InvalidInput(f"The input {key} is a number, and {text[:100]!r} is none", "Pass a number")
    return text


def _mapping(node: Any) -> Json:
    """With the keys of a `<<` merged in, which this loader leaves undone."""
    if not isinstance(node, dict):
        return {}
    merged = node.get("<<")
    sources = [source for source in (merged if isinstance(merged, list) else [merged]) if isinstance(source, dict)]
    return {key: value for source in (*reversed(sources), node) for key, value in source.items() if key != "<<"}
