"""Which operations these settings allow and list."""

from functools import cache, cached_property
from typing import Self

from forgehand.core.arguments import Schema
from forgehand.core.config.denials import Denials
from forgehand.core.config.instances import BACKENDS
from forgehand.core.config.settings import Settings, not_configured
from forgehand.core.errors import Forbidden, InvalidInput, NotFound
from forgehand.core.names import suggestion
from forgehand.core.operations.declaration import Effect, Group
from forgehand.core.operations.index import CATALOG, CHANGES, Operation, all_operations, all_tools
from forgehand.core.operations.resources import Resource


class Registry(Group):
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        configured = {instance.backend.name for instance in settings.instances}
        existing = [found for found in all_operations() if configured.issuperset(found.needs)]
        self.tools = {found.name: found for found in existing if found.kind == "tool"}
        self.prompts = {found.name: found for found in existing if found.kind == "prompt"}
        self.completers = [found for found in existing if found.kind == "completion"]
        _require_known("--toolsets", settings.toolsets)
        self.denials = denials_of(settings.deny)

    @classmethod
    def provide(cls) -> Self:
        raise TypeError("Only the dispatcher makes a Registry")

    @cached_property
    def resources(self) -> list[tuple[Resource, Operation]]:
        return [(tool.resource, tool) for tool in self.tools.values() if tool.resource]

    @cached_property
    def areas(self) -> str:
        return ", ".join(
            sorted({tool.area for tool in self.tools.values() if tool.name not in self.denials} - {CATALOG})
        )

    def schema(self, tool: Operation) -> Schema:
        """The schema that a model sees.

        `instance` is always accepted, but listed only if there are several instances.
        """
        if not tool.backend or len(self.settings.instances_of(tool.backend)) > 1:
            return tool.input_schema
        properties = dict(tool.input_schema["properties"])
        properties.pop("instance", None)
        return tool.input_schema | {"properties": properties}

    def description(self, tool: Operation) -> str:
        return self.denials.explained(tool.description.replace("{areas}", self.areas))

    def listed(self) -> list[Operation]:
        wanted = {name if name in self.tools else name.lower() for name in self.settings.toolsets}
        return [tool for tool in self.tools.values() if wanted & tool.toolsets and not self.why_unavailable(tool)]

    def why_unavailable(self, operation: Operation) -> str | None:
        if why := self.denials.why(operation.name):
            return why
        highest = next(effect for effect in Effect if effect.access == self.settings.access)
        if operation.effect > highest:
            return f"It needs --access {operation.effect.access}"
        if operation.area == CHANGES and not self.settings.journal_days:
            return "It needs the journal, which --journal-days 0 turns off"
        if operation.needs_whole_instance and any(map(self.settings.allowlist.confines, operation.backends)):
            return "It reaches beyond single repositories and projects, so --allow cannot confine it"
        return None

    def authorise(self, operation: Operation) -> None:
        if why := self.why_unavailable(operation):
            raise Forbidden(f"{operation.name} is switched off on this server. {why}", "Ask its operator")

    def find(self, name: str) -> Operation | None:
        return self.tools.get(name)

    def tool(self, name: str) -> Operation:
        if name in self.tools:
            return self.tools[name]
        for tool in all_tools():
            if tool.name == name:
                missing = [backend for backend in tool.backends if not self.settings.instances_of(backend)]
                raise not_configured(missing[0])
        next_step = f"{suggestion(name, self.tools)}find_tools searches them all"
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


@cache
def denials_of(deny: tuple[str, ...]) -> Denials:
    """The operations that the words name, and those that include one of these."""
    _require_known("--deny", deny)
    names = {tool.name for tool in all_tools()}
    words = [word if word in names else word.lower() for word in deny]
    named: dict[str, str] = {}
    for word in words:
        for operation in all_operations():
            if word in operation.toolsets or word in operation.needs:
                named.setdefault(operation.name, word)
    including = {found.name: named[tool] for found in all_operations() for tool in found.includes if tool in named}
    return Denials(including | named, frozenset(BACKENDS.keys() & words))


def _require_known(flag: str, names: tuple[str, ...]) -> None:
    known: set[str] = set()
    for tool in all_tools():  # a name that belongs to an unconfigured back end is not an error
        known |= tool.toolsets
    for name in names:
        if name not in known and name.lower() not in known:
            areas = ", ".join(sorted({tool.area for tool in all_tools()}))
            next_step = f"{suggestion(name, known)}Use default, all, a back end, a tool's name, or {areas}"
            raise InvalidInput(f"{flag} names nothing called {name!r}", next_step)
