"""Where each operation is, so that a start imports only the modules that it needs.

`make reference` writes the index from real imports, and a test fails while it is stale.
"""

import importlib
import json
import pkgutil
from dataclasses import asdict, dataclass
from functools import cache
from pathlib import Path

from forgehand.core.config.instances import BACKENDS
from forgehand.core.operations.declaration import Operation

CATALOG = "catalog"
FILE = Path(__file__).parents[2] / "index.jsonl"


@dataclass(frozen=True)
class Entry:
    name: str
    kind: str  # tool, prompt or completion
    area: str
    listed: bool
    backends: list[str]  # those that must be configured
    place: str  # module:function

    @classmethod
    def of(cls, found: Operation) -> "Entry":
        kind = "prompt" if found.prompt else "completion" if found.completes else "tool"
        place = f"{found.function.__module__}:{found.function.__name__}"
        return cls(found.name, kind, found.area, found.listed, [backend.name for backend in found.backends], place)

    @property
    def toolsets(self) -> set[str]:
        own = [package for package in self.place.split(".")[1:2] if package in BACKENDS]
        default = ["default"] if self.listed else []
        return {"all", *default, self.name, self.area, *own, *(f"{name}.{self.area}" for name in own)}

    def load(self) -> Operation:
        declared: Operation = pkgutil.resolve_name(self.place).operation
        return declared


@cache
def entries() -> list[Entry]:
    return [Entry(**json.loads(line)) for line in FILE.read_text("utf-8").splitlines()]


def all_tools() -> list[Operation]:
    return [entry.load() for entry in entries() if entry.kind == "tool"]


def generated() -> str:
    """The index as the source has it now."""
    found = []
    for package in (importlib.import_module(f"forgehand.{name}") for name in (*BACKENDS, CATALOG, "links")):
        for info in pkgutil.walk_packages(package.__path__, f"{package.__name__}."):
            module = importlib.import_module(info.name)
            declared = (getattr(value, "operation", None) for value in vars(module).values())
            found += [one for one in declared if isinstance(one, Operation) and one.function.__module__ == info.name]
    return "".join(json.dumps(asdict(Entry.of(one))) + "\n" for one in found)


if __name__ == "__main__":
    FILE.write_text(generated(), "utf-8")
