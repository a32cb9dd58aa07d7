"""The reply of a dry run. A parameter named `dry_run` also makes the gate refuse any write of that call."""

from dataclasses import dataclass
from typing import Any, Self

from forgehand.core.journal.values import Values, as_values, differing, shown_pair


@dataclass(frozen=True)
class Planned:
    """What would change on one target. Both are empty if nothing would."""

    target: str
    before: dict[str, Any]
    after: dict[str, Any]

    @classmethod
    def of(cls, target: str, before: Values, after: Values) -> Self:
        before, after = as_values(before), as_values(after)
        pairs = {name: shown_pair(before.get(name), after.get(name)) for name in differing(before, after)}
        return cls(target, {name: pairs[name][0] for name in pairs}, {name: pairs[name][1] for name in pairs})
