"""Where each operation is and what the tool list says of it, so that a start imports none of them.

`make reference` writes the index from real imports, and a test fails while it is stale.
"""

import importlib
import json
import pkgutil
from dataclasses import asdict, dataclass
from functools import cache
from pathlib import Path

from forgehand.core.arguments import Schema
from forgehand.core.config.instances import BACKENDS, Backend
from forgehand.core.operations.declaration import Operation

CATALOG = "catalog"
FILE = Path(__file__).parents[2] / "index.jsonl"


@dataclass(frozen=True)
class Entry:
    name: str
    kind: str  # tool, prompt or completion
    area: str
    listed: bool
    needs: list[str]  # the back ends that must be configured
    place: str  # module:function
    effect: int
    overwrites: bool
    needs_whole_instance: bool
    description: str
    input_schema: Schema
    output_schema: Schema | None

    @classmethod
    def of(cls, found: Operation) -> "Entry":
        return cls(
            name=found.name,
            kind="prompt" if found.prompt else "completion" if found.completes else "tool",
            area=found.area,
            listed=found.listed,
            needs=[backend.name for backend in found.backends],
            place=f"{found.function.__module__}:{found.function.__name__}",
            effect=found.effect,
            overwrites=found.overwrites,
            needs_whole_instance=found.needs_whole_instance,
            description=found.description,
            input_schema=found.input_schema,
            output_schema=found.output_schema,
        )

    @property
    def backend(self) -> Backend | None:
        return BACKENDS.get(self.place.split(".")[1])

    @property
    def backends(self) -> tuple[Backend, ...]:
        return tuple(BACKENDS[name] for name in self.needs)

    @property
    def toolsets(self) -> set[str]:
        own = [self.backend.name] if self.backend else []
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
    return "".join(json.dumps(asdict(Entry.of(one)), separators=(",", ":")) + "\n" for one in found)


if __name__ == "__main__":
    FILE.write_text(generated(), "utf-8")
