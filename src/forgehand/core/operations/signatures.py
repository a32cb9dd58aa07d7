"""An operation's parameters, with each `Group` expanded into the arguments that it stands for."""

import inspect
from collections.abc import Callable, Iterator, Mapping
from typing import Any, TypeGuard

from forgehand.core.arguments import REQUIRED, Parameter, parameter, typed_parameters, with_stated_default
from forgehand.core.operations.declaration import Group


def parameters_of(function: Callable[..., Any], *, camel: bool) -> list[Parameter]:
    """The required ones come first, and `instance` last."""
    by_name = {found.name: found for found in _expanded(function, camel)}
    return sorted(by_name.values(), key=lambda found: (found.default is not REQUIRED, found.name == "instance"))


def groups_of(target: Callable[..., Any]) -> Iterator[type[Group]]:
    for _, hint, _ in typed_parameters(target):
        if _is_group(hint):
            yield hint
            yield from groups_of(_provider(hint))


async def invoke(target: Callable[..., Any], values: Mapping[str, Any], provided: dict[type, Any]) -> Any:
    """Calls `target` with parsed `values`, building each group that is not yet in `provided`."""
    arguments = {}
    for name, hint, _ in typed_parameters(target):
        if _is_group(hint):
            if hint not in provided:
                provided[hint] = await invoke(_provider(hint), values, provided)
            arguments[name] = provided[hint]
        elif name in values:
            arguments[name] = values[name]
    result = target(**arguments)
    return await result if inspect.isawaitable(result) else result


def _expanded(target: Callable[..., Any], camel: bool) -> Iterator[Parameter]:
    for name, hint, default in typed_parameters(target):
        if _is_group(hint):
            yield from _expanded(_provider(hint), camel)
        else:
            yield with_stated_default(parameter(name, hint, default, camel=camel))


def _is_group(hint: Any) -> TypeGuard[type[Group]]:
    return isinstance(hint, type) and issubclass(hint, Group)


def _provider(group: type[Group]) -> Callable[..., Any]:
    provide: Callable[..., Any] = getattr(group, "provide", group)
    return provide
