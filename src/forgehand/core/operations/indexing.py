"""Derives each operation's metadata from its function. Running this module rewrites the index."""

import inspect
from collections.abc import Awaitable, Callable
from typing import Any, get_type_hints

from forgehand.core.arguments import object_schema
from forgehand.core.config.instances import Backend
from forgehand.core.operations.declaration import Declaration
from forgehand.core.operations.index import FILE, Kind, Operation, backend_of, declaring_modules, is_camel, wire_name
from forgehand.core.operations.signatures import groups_of, parameters_of
from forgehand.core.replies.shapes import output_schema, reply_fields


def describe(function: Callable[..., Awaitable[Any]], declared: Declaration) -> Operation:
    backend = backend_of(function.__module__)
    path = function.__module__.split(".")
    if backend:
        area = path[3]  # forgehand.BACKEND.tools.AREA
        needs = [backend.name]
    else:
        area = path[1]
        needs = [needed.name for needed in declared.needs]
    returned = get_type_hints(function, include_extras=True).get("return")

    def naming(name: str) -> str:
        return wire_name(backend, name)

    return Operation(
        name=naming(function.__name__),
        kind=_kind(declared),
        place=f"{function.__module__}:{function.__name__}",
        area=area,
        needs=needs,
        effect=declared.effect,
        overwrites=declared.overwrites,
        full_access_if=declared.full_access_if,
        one_way=declared.one_way,
        includes=declared.includes,
        includes_if=declared.includes_if,
        own_steps=declared.own_steps,
        needs_whole_instance=any(group.needs_whole_instance for group in groups_of(function)),
        http_only=declared.http_only,
        listed=declared.listed,
        words=declared.words,
        completes=declared.completes,
        uri_template=declared.resource.template if declared.resource else None,
        description=_description(function, backend),
        input_schema=object_schema(parameters_of(function, camel=is_camel(backend))),
        output_schema=output_schema(returned, naming),
        reply_fields=reply_fields(returned, naming),
    )


def generated() -> str:
    """The index as the source has it now: one operation a line, sorted by back end, area and name."""
    operations = []
    for module in declaring_modules():
        for _, function in inspect.getmembers(module, inspect.isfunction):
            declared = vars(function).get("declaration")
            if declared and function.__module__ == module.__name__:
                operations.append(describe(function, declared))
    operations.sort(key=lambda found: (found.backend is None, found.place.split(".")[1], found.area, found.name))
    return "".join(f"{operation.to_line()}\n" for operation in operations)


def _kind(declared: Declaration) -> Kind:
    if declared.prompt:
        return "prompt"
    if declared.completes:
        return "completion"
    if declared.internal:
        return "internal"
    return "tool"


def _description(function: Callable[..., Any], backend: Backend | None) -> str:
    text = " ".join((function.__doc__ or "").split())
    return f"{backend.title}: {text}" if backend else text


if __name__ == "__main__":
    FILE.write_text(generated(), "utf-8")
