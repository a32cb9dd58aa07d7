"""Finds the operations, so that declaring one is all it takes to add it.

Reading every source is far quicker than importing it, so a start imports only the modules that it needs.
"""

import importlib
import re
from collections.abc import Sequence
from functools import lru_cache
from importlib.resources import files

from forgehand.core.instances import BACKENDS
from forgehand.core.operation import DECLARED, Operation

CATALOG = "catalog"
LINKS = "links"


def discover(packages: Sequence[str] = (*BACKENDS, LINKS, CATALOG)) -> list[Operation]:
    return _declared_beside("@operation(", packages)


def discover_listed(packages: Sequence[str]) -> list[Operation]:
    return [operation for operation in _declared_beside("listed=True", packages) if operation.listed]


def discover_named(name: str, packages: Sequence[str]) -> list[Operation]:
    definition = f"async def {re.sub('(?=[A-Z])', '_', name[:100]).lower()}("
    return [operation for operation in _declared_beside(definition, packages) if operation.name == name]


def _declared_beside(text: str, packages: Sequence[str]) -> list[Operation]:
    """The packages' operations, once each module that holds `text` is imported."""
    for package in packages:
        _import_holding(text, f"forgehand.{package}")
    prefixes = tuple(f"forgehand.{package}." for package in packages)
    found = (declared for declared in DECLARED if declared.function.__module__.startswith(prefixes))
    return sorted(found, key=lambda declared: (declared.backend is None, declared.function.__module__))


@lru_cache  # bounded, since callers choose the names
def _import_holding(text: str, package: str) -> None:
    for source in files(package).iterdir():
        if source.name.endswith(".py") and text in source.read_text("utf-8"):
            importlib.import_module(f"{package}.{source.name.removesuffix('.py')}")
