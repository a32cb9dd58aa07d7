"""Which operations exist, and which of them these settings allow and list. Each is loaded when first needed."""

import importlib
from functools import cached_property
from itertools import chain
from typing import Self

from forgehand.core.discovery import CATALOG, LINKS, discover, discover_listed, discover_named
from forgehand.core.errors import Forbidden, InvalidInput, NotFound
from forgehand.core.instances import BACKENDS
from forgehand.core.names import suggestion
from forgehand.core.operation import Effect, Group, Operation
from forgehand.core.resources import Resource
from forgehand.core.settings import Settings, not_configured


class Registry(Group):
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._backends = {instance.backend for instance in settings.instances}
        self._packages = [*(backend.name for backend in self._backends), CATALOG, LINKS]
        self._found: dict[str, Operation] = {}
        self._check_toolsets()

    @classmethod
    def provide(cls) -> Self:
        raise TypeError("Only the dispatcher makes a Registry")

    @cached_property
    def tools(self) -> dict[str, Operation]:
        return {tool.name: tool for tool in self._operations if tool.is_tool}

    @cached_property
    def prompts(self) -> dict[str, Operation]:
        return {prompt.name: prompt for prompt in self._operations if prompt.prompt}

    @cached_property
    def completers(self) -> list[Operation]:
        return [completer for completer in self._operations if completer.completes]

    @cached_property
    def resources(self) -> list[tuple[Resource, Operation]]:
        return [(tool.resource, tool) for tool in self._operations if tool.resource]

    @property
    def areas(self) -> str:
        of_backends = (importlib.import_module(f"forgehand.{backend.name}").AREAS for backend in self._backends)
        return ", ".join(sorted({LINKS, *chain(*of_backends)}))

    def describe(self, tool: Operation) -> str:
        return tool.description.replace("{areas}", self.areas) if tool.area == CATALOG else tool.description

    def listed(self) -> list[Operation]:
        if self._settings.toolsets == ("default",):
            chosen = self._configured(discover_listed(self._packages))
        else:
            wanted = {name if name in self.tools else name.lower() for name in self._settings.toolsets}
            chosen = [tool for tool in self.tools.values() if wanted & set(_toolsets_of(tool))]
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

    def find(self, name: str) -> Operation | None:
        if name not in self._found:
            self._found |= {t.name: t for t in self._configured(discover_named(name, self._packages)) if t.is_tool}
        return self._found.get(name)

    def tool(self, name: str) -> Operation:
        if tool := self.find(name):
            return tool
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

    @cached_property
    def _operations(self) -> list[Operation]:
        return self._configured(discover(self._packages))

    def _configured(self, operations: list[Operation]) -> list[Operation]:
        return [operation for operation in operations if self._backends.issuperset(operation.backends)]

    def _check_toolsets(self) -> None:
        """A name that belongs to a back end which is not configured is no mistake."""
        for name in self._settings.toolsets:
            if name != "default" and not {name, name.lower()} & (known := set(chain(*map(_toolsets_of, discover())))):
                next_step = f"{suggestion(name, known)}Use default, all, a tool's name, or {self.areas}"
                raise InvalidInput(f"--toolsets names nothing called {name!r}", next_step)


def _toolsets_of(tool: Operation) -> list[str]:
    of_backend = [tool.backend.name, f"{tool.backend.name}.{tool.area}"] if tool.backend else []
    return ["all", tool.name, tool.area, *of_backend, *(["default"] if tool.listed else [])]
