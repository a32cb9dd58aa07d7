"""`--deny`: the tools whose effects and data the operator forbids. `core/operations/registry.py` works them out."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field

from forgehand.core.config.instances import Backend
from forgehand.core.errors import Denied

_FINAL = "No other tool will do that either. Do without it, or tell the user"


@dataclass(frozen=True)
class Denials:
    words: Mapping[str, str] = field(default_factory=dict)  # for each denied operation, the word that denies it
    backends: frozenset[str] = frozenset()  # those that are denied as a whole

    def __bool__(self) -> bool:
        return bool(self.words)

    def __contains__(self, tool: str) -> bool:
        return tool in self.words

    def why(self, tool: str) -> str | None:
        return f"--deny {self.words[tool]} forbids it" if tool in self else None

    def require(self, *tools: str, subject: str = "This call") -> None:
        """Refuses what has the effect, or shows the data, of any of those tools."""
        for tool in tools:
            if tool in self:
                raise Denied(f"{subject} would do what {tool} does, and this server's {self.why(tool)}", _FINAL)

    def require_backend(self, backend: Backend) -> None:
        if backend.name in self.backends:
            raise Denied(f"This server's --deny {backend.name} forbids all use of {backend.noun}", "Tell the user")

    def explained(self, advice: str, cause: str = "") -> str:
        """A text of our own, with a remark if it, or the error that it follows, names a tool that is denied."""
        if not self or "--deny" in cause:
            return advice
        named = [word for word in dict.fromkeys(re.findall(r"\w+", f"{cause} {advice}")) if word in self]
        if not named:
            return advice
        remark = f"This server's --deny forbids {', '.join(named)}"
        return f"{advice.rstrip('. ')}. {remark}" if advice else remark
