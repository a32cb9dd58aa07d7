"""Which operations exist, and which of them these settings allow and list."""

import importlib
import pkgutil
from collections.abc import Iterable

from forgehand.core.errors import Forbidden, InvalidInput, NotFound
from forgehand.core.instances import BACKENDS
from forgehand.core.names import suggestion
from forgehand.core.operation import DECLARED, Effect, Operation
from forgehand.core.settings import Settings, not_configured


def discover(packages: Iterable[str] = BACKENDS) -> list[Operation]:
    """Imports every module of the packages, so that declaring an operation is all it takes to add one."""
    prefixes = tuple(f"forgehand.{package}." for package in packages)
    for prefix in prefixes:
        for module in pkgutil.iter_modules(importlib.import_module(prefix[:-1]).__path__, prefix):
            importlib.import_module(module.name)
    found = (declared for declared in DECLARED if declared.function.__module__.startswith(prefixes))
    return sorted(found, key=lambda declared: declared.function.__module__)


class Registry:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        found = discover({instance.backend.name for instance in settings.instances})
        self.tools = {tool.name: tool for tool in found if not tool.completes}
        self.completers = [completer for completer in found if completer.completes]
        self.resources = [(tool.resource, tool) for tool in found if tool.resource]

    def listed(self) -> list[Operation]:
        return [tool for tool in self.tools.values() if tool.listed and self.allows(tool)]

    def allows(self, operation: Operation) -> bool:
        highest = next(effect for effect in Effect if effect.access == self._settings.access)
        return operation.effect <= highest

    def authorise(self, operation: Operation) -> None:
        if not self.allows(operation):
            raise Forbidden(
                f"{operation.name} is switched off on this server",
                f"Its operator can allow it with --access {operation.effect.access}",
            )

    def tool(self, name: str) -> Operation:
        if name in self.tools:
            return self.tools[name]
        for other in discover():
            if other.name == name and other.backend and not other.completes:
                raise not_configured(other.backend)
        raise NotFound(f"There is no tool {name[:80]!r}", f"{suggestion(name, self.tools)}See the tool list")

    def resource(self, uri: str) -> tuple[Operation, dict[str, str]]:
        for resource, operation in self.resources:
            if (variables := resource.match(uri)) is not None:
                return operation, variables
        backend = BACKENDS.get(uri.partition("://")[0])
        if backend and not self._settings.instances_of(backend):
            raise not_configured(backend)
        templates = ", ".join(resource.template for resource, _ in self.resources)
        raise InvalidInput(f"{uri[:200]!r} is not a resource URI", f"The templates are: {templates}")
