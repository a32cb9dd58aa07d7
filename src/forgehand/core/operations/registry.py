"""Which operations these settings allow and list. Each is imported when it is first needed."""

from functools import cached_property
from typing import Self

from forgehand.core.arguments import Schema
from forgehand.core.config.instances import BACKENDS
from forgehand.core.config.settings import Settings, not_configured
from forgehand.core.errors import Forbidden, InvalidInput, NotFound
from forgehand.core.names import suggestion
from forgehand.core.operations.declaration import Effect, Group, Operation
from forgehand.core.operations.index import CATALOG, Entry, entries
from forgehand.core.operations.resources import Resource


class Registry(Group):
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        configured = {instance.backend.name for instance in settings.instances}
        self._entries = [entry for entry in entries() if configured.issuperset(entry.needs)]
        self._tools = {entry.name: entry for entry in self._entries if entry.kind == "tool"}
        # A name that belongs to a back end which is not configured is no mistake.
        known = {name for entry in entries() if entry.kind == "tool" for name in entry.toolsets}
        for name in (name for name in settings.toolsets if not {name, name.lower()} & known):
            next_step = f"{suggestion(name, known)}Use default, all, a tool's name, or {self.areas}"
            raise InvalidInput(f"--toolsets names nothing called {name!r}", next_step)

    @classmethod
    def provide(cls) -> Self:
        raise TypeError("Only the dispatcher makes a Registry")

    @cached_property
    def tools(self) -> dict[str, Operation]:
        return {name: entry.load() for name, entry in self._tools.items()}

    @cached_property
    def prompts(self) -> dict[str, Operation]:
        return {entry.name: entry.load() for entry in self._entries if entry.kind == "prompt"}

    @cached_property
    def completers(self) -> list[Operation]:
        return [entry.load() for entry in self._entries if entry.kind == "completion"]

    @cached_property
    def resources(self) -> list[tuple[Resource, Operation]]:
        return [(tool.resource, tool) for tool in self.tools.values() if tool.resource]

    @property
    def areas(self) -> str:
        return ", ".join(sorted({entry.area for entry in self._tools.values()} - {CATALOG}))

    def schema(self, tool: Operation | Entry) -> Schema:
        """As a model is shown it. `instance` is always taken, but costs tokens only where there is a choice."""
        if not tool.backend or len(self.settings.instances_of(tool.backend)) > 1:
            return tool.input_schema
        properties = {name: one for name, one in tool.input_schema["properties"].items() if name != "instance"}
        return tool.input_schema | {"properties": properties}

    @cached_property
    def _wanted(self) -> set[str]:
        return {name if name in self._tools else name.lower() for name in self.settings.toolsets}

    def listed(self) -> list[Entry]:
        return [
            tool for tool in self._tools.values() if self._wanted & tool.toolsets and not self.why_unavailable(tool)
        ]

    def why_unavailable(self, operation: Operation | Entry) -> str | None:
        highest = next(effect for effect in Effect if effect.access == self.settings.access)
        if operation.effect > highest:
            return f"It needs --access {Effect(operation.effect).access}"
        if operation.needs_whole_instance and any(map(self.settings.allowlist.confines, operation.backends)):
            return "It reaches beyond single repositories and projects, so --allow cannot confine it"
        return None

    def authorise(self, operation: Operation) -> None:
        if why := self.why_unavailable(operation):
            raise Forbidden(f"{operation.name} is switched off on this server. {why}", "Ask its operator")

    def find(self, name: str) -> Operation | None:
        return self._tools[name].load() if name in self._tools else None

    def tool(self, name: str) -> Operation:
        if tool := self.find(name):
            return tool
        for other in (entry for entry in entries() if (entry.name, entry.kind) == (name, "tool")):
            raise not_configured(next(one for one in other.backends if not self.settings.instances_of(one)))
        next_step = f"{suggestion(name, self._tools)}find_tools searches them all"
        raise NotFound(f"There is no tool {name[:80]!r}", next_step)

    def resource(self, uri: str) -> tuple[Operation, dict[str, str]]:
        for resource, operation in self.resources:
            if (variables := resource.match(uri)) is not None:
                return operation, variables
        backend = BACKENDS.get(uri.partition("://")[0])
        if backend and not self.settings.instances_of(backend):
            raise not_configured(backend)
        templates = ", ".join(resource.template for resource, _ in self.resources)
        raise InvalidInput(f"{uri[:200]!r} is not a resource URI", f"The templates are: {templates}")
