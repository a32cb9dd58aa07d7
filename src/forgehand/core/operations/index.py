"""Every operation's metadata, read from `index.jsonl` so that startup imports none of them.

`make reference` writes the index from the source, and a test fails while it is stale. So it is also the snapshot in
which review sees any change to a tool's arguments or reply. This is the only module that imports others by name.
"""

import importlib
import json
import pkgutil
from collections.abc import Awaitable, Callable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from functools import cache, cached_property
from pathlib import Path
from types import ModuleType
from typing import Any, Literal, Self

from forgehand.core.arguments import Parameter, Schema, camel_case
from forgehand.core.config.instances import BACKENDS, Backend
from forgehand.core.operations.declaration import Declaration, Effect, Risk
from forgehand.core.operations.resources import Resource
from forgehand.core.operations.signatures import invoke, parameters_of

CATALOG = "catalog"
CHANGES = "changes"
FILE = Path(__file__).parents[2] / "index.jsonl"

Kind = Literal["tool", "prompt", "completion", "internal"]


@dataclass(frozen=True, kw_only=True)
class Operation:
    """One line of the index. Only `function`, and what is derived from it, imports the operation's module."""

    name: str
    kind: Kind
    place: str  # module:function
    area: str  # its toolset
    needs: Sequence[str] = ()  # the back ends that must be configured
    effect: Effect
    overwrites: bool = False
    full_access_if: Sequence[Risk] = ()
    one_way: str = ""
    includes: Sequence[str] = ()
    includes_if: Mapping[str, str] = field(default_factory=dict)
    own_steps: Sequence[str] = ()
    needs_whole_instance: bool = False
    http_only: bool = False
    listed: bool = False
    words: str = ""
    completes: str | None = None
    uri_template: str | None = None
    description: str = ""
    input_schema: Schema
    output_schema: Schema | None = None
    reply_fields: Sequence[str] = ()

    @classmethod
    def from_line(cls, line: str) -> Self:
        facts = json.loads(line)
        facts["effect"] = Effect[facts["effect"]]
        facts["full_access_if"] = [Risk[name] for name in facts.get("full_access_if", [])]
        return cls(**facts)

    def to_line(self) -> str:
        facts = asdict(self)
        facts["effect"] = self.effect.name
        facts["full_access_if"] = [risk.name for risk in self.full_access_if]
        stated = {name: value for name, value in facts.items() if value}
        return json.dumps(stated, separators=(",", ":"))

    @cached_property
    def backend(self) -> Backend | None:
        return backend_of(self.place)

    @property
    def backends(self) -> list[Backend]:
        return [BACKENDS[name] for name in self.needs]

    @property
    def toolsets(self) -> set[str]:
        names = {"all", self.name, self.area}
        if self.listed:
            names.add("default")
        if self.backend:
            names |= {self.backend.name, f"{self.backend.name}.{self.area}"}
        return names

    def naming(self, name: str) -> str:
        return wire_name(self.backend, name)

    @cached_property
    def function(self) -> Callable[..., Awaitable[Any]]:
        function: Callable[..., Awaitable[Any]] = pkgutil.resolve_name(self.place)
        return function

    @cached_property
    def parameters(self) -> list[Parameter]:
        return parameters_of(self.function, camel=is_camel(self.backend))

    @property
    def resource(self) -> Resource | None:
        if self.uri_template is None:
            return None
        declaration: Declaration = vars(self.function)["declaration"]
        return declaration.resource

    async def run(self, values: Mapping[str, Any], provided: dict[type, Any]) -> Any:
        return await invoke(self.function, values, provided)


def backend_of(module: str) -> Backend | None:
    return BACKENDS.get(module.split(".")[1])


def is_camel(backend: Backend | None) -> bool:
    return backend is not None and backend.camel_case


def wire_name(backend: Backend | None, name: str) -> str:
    """A Python name as that back end's tools spell it."""
    return camel_case(name) if is_camel(backend) else name.rstrip("_")


@cache
def all_operations() -> list[Operation]:
    return [Operation.from_line(line) for line in FILE.read_text("utf-8").splitlines()]


def all_tools() -> list[Operation]:
    return [operation for operation in all_operations() if operation.kind == "tool"]


def internal_operation(name: str) -> Operation:
    return next(found for found in all_operations() if found.kind == "internal" and found.name == name)


def declaring_modules() -> Iterator[ModuleType]:
    """Imports every module that may declare an operation."""
    for name in (*BACKENDS, CATALOG, CHANGES, "links"):
        package = importlib.import_module(f"forgehand.{name}")
        for module in pkgutil.walk_packages(package.__path__, f"{package.__name__}."):
            yield importlib.import_module(module.name)
