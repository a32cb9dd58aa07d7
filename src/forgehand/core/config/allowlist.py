"""`--allow`: the repositories and projects to which the operator confines the server."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import Self

from forgehand.core.config.instances import BACKENDS, FORGEJO, REDMINE, Backend
from forgehand.core.errors import Forbidden, InvalidInput

_FORMS = {FORGEJO: r"[\w.*?-]+/[\w.*?-]+", REDMINE: r"(?!\d+$)[a-z0-9_*?-]+"}


@dataclass(frozen=True)
class Allowlist:
    """Patterns for `owner/repo` and for a project's identifier. A back end without patterns is unrestricted."""

    entries: tuple[tuple[Backend, str], ...] = ()

    @classmethod
    def of(cls, patterns: Iterable[str]) -> Self:
        return cls(tuple(map(_entry, patterns)))

    def patterns(self, backend: Backend) -> list[str]:
        return [pattern for confined, pattern in self.entries if confined is backend]

    def confines(self, backend: Backend) -> bool:
        return bool(self.patterns(backend))

    def admits(self, backend: Backend, name: str) -> bool:
        patterns = self.patterns(backend)
        return not patterns or any(fnmatchcase(name.lower(), pattern) for pattern in patterns)

    def require(self, backend: Backend, name: str, subject: str | None = None) -> None:
        """`subject` replaces the name in the error if the caller must not learn the name."""
        if not self.admits(backend, name):
            raise self.refusal(backend, subject or name)

    def refusal(self, backend: Backend, subject: str) -> Forbidden:
        next_step = f"Its operator confines it to {', '.join(self.patterns(backend))} with --allow"
        return Forbidden(f"{subject} is outside what this server may reach", next_step)


def _entry(typed: str) -> tuple[Backend, str]:
    prefix, _, pattern = (part.strip() for part in typed.lower().rpartition(":"))
    backend = BACKENDS.get(prefix or FORGEJO.name)
    if backend is None or not re.fullmatch(_FORMS[backend], pattern):
        next_step = "Write owner/repo, owner/*, or redmine: and a project's identifier"
        raise InvalidInput(f"--allow cannot use {typed!r}", next_step)
    return backend, pattern.removesuffix(".git")
