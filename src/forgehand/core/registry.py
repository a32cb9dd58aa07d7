"""Which operations exist, and which of them these settings allow and list."""

import importlib
import pkgutil
from collections.abc import Iterable
from itertools import chain
from typing import Self

from forgehand.core.errors import Forbidden, InvalidInput, NotFound
from forgehand.core.instances import BACKENDS
from forgehand.core.names import suggestion
from forgehand.core.operation import DECLARED, Effect, Group, Operation
from forgehand.core.settings import Settings, not_configured

CATALOG = "catalog"
LINKS = "links"


def discover(packages: Iterable[str] = (*BACKENDS, LINKS, CATALOG)) -> list[Operation]:
    """Imports every module of the packages, so that declaring an operation is all it takes to add one."""
    prefixes = tuple(f"forgehand.{package}." for package in packages)
    for prefix in prefixes:
        for module in pkgutil.iter_modules(importlib.import_module(prefix[:-1]).__path__, prefix):
            importlib.import_module(module.name)
    found = (declared for declared in DECLARED if declared.function.__module__.startswith(prefixes))
    return sorted(found, key=lambda declared: (declared.backend is None, declared.function.__module__))


class Registry(Group):
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        configured = {instance.backend for instance in settings.instances}
        packages = {CATALOG, LINKS, *(backend.name for backend in configured)}
        found = [operation for operation in discover(packages) if configured.issuperset(operation.backends)]
        self.tools = {tool.name: tool for tool in found if tool.is_tool}
        self.prompts = {prompt.name: prompt for prompt in found if prompt.prompt}
        self.completers = [completer for completer in found if completer.completes]
        self.resources = [(tool.resource, tool) for tool in found if tool.resource]
        self._toolsets = {name if name in self.tools else name.lower() for name in settings.toolsets}
        self._check_toolsets()

    @classmethod
    def provide(cls) -> Self:
        raise TypeError("Only the dispatcher makes a Registry")

    @property
    def areas(self) -> str:
        return ", ".join(sorted({tool.area for tool in self.tools.values()} - {CATALOG}))

    def describe(self, tool: Operation) -> str:
        return tool.description.replace("{areas}", self.areas) if tool.area == CATALOG else tool.description

    def listed(self) -> list[Operation]:
        chosen = (tool for tool in self.tools.values() if self._toolsets & set(_toolsets_of(tool)))
        return [tool for tool in chosen if not self.why_unavailable(tool)]

    def why_unavailable(self, operation: Operation) -> str | None:
        highest = next(effect for effect in Effect if effect.access == self._settings.access)
        if operation.effect > highest:
            return f"It needs --access {operation.effect.access}"
        for backend in filter(self._settings.allowlist.confines, operation.backends):
            if not operation.keeps_to_allowlist(backend):
                return "It reaches beyond single repositories and projects, so --allow cannot confine it"
        return None

    def authorise(self, operation: Operation) -> None:
        if why := self.why_unavailable(operation):
            raise Forbidden(f"{operation.name} is switched off on this server. {why}", "Ask its operator")

    def tool(self, name: str) -> Operation:
        if name in self.tools:
            return self.tools[name]
        for other in discover():
            if other.name == name and other.is_tool:
                raise not_configured(next(b for b in other.backends if not self._settings.instances_of(b)))
        raise NotFound(f"There is no tool {name[:80]!r}", f"{suggestion(name, self.tools)}find_tools searches them all")

    def resource(self, uri: str) -> tuple[Operation, dict[str, str]]:
        for resource, operation in self.resources:
            if (variables := resource.match(uri)) is not None:
                return operation, variables
        backend = BACKENDS.get(uri.partition("://")[0])
        if backend and not self._settings.instances_of(backend):
            raise not_configured(backend)
        templates = ", ".join(resource.template for resource, _ in self.resources)
        raise InvalidInput(f"{uri[:200]!r} is not a resource URI", f"The templates are: {templates}")

    def _check_toolsets(self) -> None:
        """A name that belongs to a back end which is not configured is no mistake."""
        for name in self._settings.toolsets:
            if name != "default" and not {name, name.lower()} & (known := set(chain(*map(_toolsets_of, discover())))):
                next_step = f"{suggestion(name, known)}Use default, all, a tool's name, or {self.areas}"
                raise InvalidInput(f"--toolsets names nothing called {name!r}", next_step)


def _toolsets_of(tool: Operation) -> list[str]:
    of_backend = [tool.backend.name, f"{tool.backend.name}.{tool.area}"] if tool.backend else []
    return ["all", tool.name, tool.area, *of_backend, *(["default"] if tool.listed else [])]
