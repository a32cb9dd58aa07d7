"""An operation is one typed async function. Its schema, annotations and resource derive from it."""

import inspect
from collections.abc import Awaitable, Callable, Iterator, Mapping
from dataclasses import dataclass
from enum import Enum, IntEnum
from functools import cached_property
from typing import Any, ClassVar, TypeGuard, TypeVar, get_type_hints

from forgehand.core.arguments import (
    REQUIRED,
    Parameter,
    Schema,
    camel_case,
    object_schema,
    parameter,
    typed_parameters,
    with_stated_default,
)
from forgehand.core.config.instances import BACKENDS, Backend
from forgehand.core.operations.resources import Resource
from forgehand.core.replies.json_form import output_schema

Function = TypeVar("Function", bound=Callable[..., Awaitable[Any]])


class Effect(IntEnum):
    READ = 0
    WRITE = 1
    DESTRUCTIVE = 2  # no history can undo it, or it changes who has access

    @property
    def access(self) -> str:
        """The least `--access` that allows this effect."""
        return ("read", "write", "full")[self]


class Risk(Enum):
    """What makes an ordinary write need `--access full` in some calls. A value ends the sentence "… if it"."""

    ERASES = "erases what no history keeps"
    CHANGES_ACCESS = "changes who has access"
    SPEAKS_FOR_OTHERS = "changes words that stand in another person's name"


class Group:
    """A parameter type that stands for several arguments, as `Repo` does for `owner`, `repo` and `instance`.

    The arguments are the parameters of the class's `provide` method or, without one, its dataclass
    fields. Those may be groups in turn.
    """

    needs_whole_instance: ClassVar[bool] = False  # so --allow switches off each operation that takes it


@dataclass(frozen=True)
class Declaration:
    """What `@operation(…)` takes. The function stays an ordinary one, which other operations may call."""

    effect: Effect
    listed: bool = False  # in the default tool list
    words: str = ""  # for find_tools: a few that people would search for and the docstring lacks
    overwrites: bool = False  # replaces or removes something, even if history keeps it
    full_access_if: tuple[Risk, ...] = ()  # which `Call.require_full_access` may then name
    structured: bool = False  # declares an output schema, and sends its JSON beside the text
    resource: Resource | None = None
    completes: str | None = None  # no tool: suggests values for this template variable
    prompt: bool = False  # no tool: returns a prompt's text
    needs: tuple[Backend, ...] = ()  # outside a back end's package: those that must all be configured

    def __call__(self, function: Function) -> Function:
        vars(function)["operation"] = Operation(**vars(self), function=function)
        return function


operation = Declaration


@dataclass(frozen=True, kw_only=True)
class Operation(Declaration):
    function: Callable[..., Awaitable[Any]]

    @cached_property
    def backend(self) -> Backend | None:
        return BACKENDS.get(self.function.__module__.split(".")[1])

    @property
    def backends(self) -> tuple[Backend, ...]:
        """Those without which it does not exist."""
        return (self.backend,) if self.backend else self.needs

    @cached_property
    def area(self) -> str:
        """Its toolset: the folder or module that it is in, just below its back end's `tools`."""
        return self.function.__module__.split(".")[3 if self.backend else 1]

    @cached_property
    def name(self) -> str:
        return self.naming(self.function.__name__)

    @cached_property
    def description(self) -> str:
        text = " ".join((self.function.__doc__ or "").split())
        return f"{self.backend.title}: {text}" if self.backend else text

    @cached_property
    def parameters(self) -> list[Parameter]:
        found = {p.name: p for p in self._parameters_of(self.function)}
        return sorted(found.values(), key=lambda p: (p.default is not REQUIRED, p.name == "instance"))

    @cached_property
    def input_schema(self) -> Schema:
        return object_schema(self.parameters)

    @cached_property
    def output_schema(self) -> Schema | None:
        return output_schema(get_type_hints(self.function)["return"], self.naming) if self.structured else None

    @property
    def needs_whole_instance(self) -> bool:
        return any(group.needs_whole_instance for group in _groups_of(self.function))

    def naming(self, name: str) -> str:
        """A Python name as it is spelled on the wire."""
        return camel_case(name) if self._is_camel else name.rstrip("_")

    async def run(self, values: Mapping[str, Any], provided: dict[type, Any]) -> Any:
        """Calls the function with parsed `values`, building each group that is not yet in `provided`."""

        async def invoke(target: Callable[..., Any]) -> Any:
            arguments = {}
            for name, hint, _ in typed_parameters(target):
                if _is_group(hint):
                    if hint not in provided:
                        provided[hint] = await invoke(_provider(hint))
                    arguments[name] = provided[hint]
                elif name in values:
                    arguments[name] = values[name]
            result = target(**arguments)
            return await result if inspect.isawaitable(result) else result

        return await invoke(self.function)

    @property
    def _is_camel(self) -> bool:
        return bool(self.backend and self.backend.camel_case)

    def _parameters_of(self, target: Callable[..., Any]) -> Iterator[Parameter]:
        for name, hint, default in typed_parameters(target):
            if _is_group(hint):
                yield from self._parameters_of(_provider(hint))
            else:
                yield with_stated_default(parameter(name, hint, default, camel=self._is_camel))


def _is_group(hint: Any) -> TypeGuard[type[Group]]:
    return isinstance(hint, type) and issubclass(hint, Group)


def _groups_of(target: Callable[..., Any]) -> Iterator[type[Group]]:
    for _, hint, _ in typed_parameters(target):
        if _is_group(hint):
            yield hint
            yield from _groups_of(_provider(hint))


def _provider(group: type[Group]) -> Callable[..., Any]:
    provide: Callable[..., Any] = getattr(group, "provide", group)
    return provide
