"""--allow on a forge. The client asks here before each request and after each read, so no operation can forget it."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from forgehand.core.config.allowlist import Allowlist
from forgehand.core.config.instances import FORGEJO
from forgehand.core.errors import Forbidden
from forgehand.core.http.connection import Segment
from forgehand.core.records import Record, converted


class _Named(Record, frozen=True):
    full_name: str = ""


class _InRepository(Record, frozen=True):
    repository: _Named = _Named()


class _OnIssue(Record, frozen=True):
    issue: _InRepository = _InRepository()


class _Stopwatch(Record, frozen=True):
    repo_owner_name: str = ""
    repo_name: str = ""

    @property
    def full_name(self) -> str:
        return f"{self.repo_owner_name}/{self.repo_name}"


# The reads that span repositories, and which repository an entry of each belongs to.
_HOMES: dict[str, Callable[[object], str]] = {
    r"repos/search|(user|(users|orgs)/[^/]+)/repos": lambda entry: converted(_Named, entry).full_name,
    r"repos/issues/search|notifications(/threads/\d+)?": lambda entry: (
        converted(_InRepository, entry).repository.full_name
    ),
    r"user/times": lambda entry: converted(_OnIssue, entry).issue.repository.full_name,
    r"user/stopwatches": lambda entry: converted(_Stopwatch, entry).full_name,
}
_OF_NO_REPOSITORY = r"version|settings/\w+|user(/settings)?|(users|orgs)/[^/]+|orgs/[^/]+/(labels(/\d+)?|teams)"
# The operations for these routes check the repository first: the one to be created, or a notification's.
_CHECKED_BEFORE = r"POST (user|orgs/[^/]+)/repos|PATCH notifications/threads/\d+"


@dataclass(frozen=True)
class Policy:
    allowlist: Allowlist

    @property
    def is_confined(self) -> bool:
        return self.allowlist.confines(FORGEJO)

    def allows(self, full_name: str) -> bool:
        return self.allowlist.admits(FORGEJO, full_name)

    def require(self, full_name: str, subject: str | None = None) -> None:
        self.allowlist.require(FORGEJO, full_name, subject)

    def require_all_of(self, owner: str) -> None:
        """For what applies to every repository of an owner. No name is this long, so only a `*` can match it."""
        self.require(f"{owner}/{'~' * 200}", f"All of {owner[:100]}")

    def owners(self) -> list[str] | None:
        """The owners of all allowed repositories, if the patterns spell them out."""
        owners = dict.fromkeys(pattern.partition("/")[0] for pattern in self.allowlist.patterns(FORGEJO))
        return list(owners) if owners and not re.search(r"[*?]", "".join(owners)) else None

    def check_request(self, method: str, path: Sequence[Segment]) -> None:
        """Refuses any request that is not known to stay inside --allow."""
        route = "/".join(map(str, path))
        is_harmless = method == "GET" and (self.spans_repositories(path) or re.fullmatch(_OF_NO_REPOSITORY, route))
        if not self.is_confined or is_harmless or re.fullmatch(_CHECKED_BEFORE, f"{method} {route}"):
            return
        match path:
            case ("repos", owner, name, *_) | ("teams", _, "repos", owner, name):
                self.require(f"{owner}/{name}")
            case ("orgs", owner, "labels", *_):
                self.require_all_of(str(owner))
            case _:
                raise Forbidden(f"--allow cannot confine a request to {route[:200]}", "Ask this server's operator")

    def spans_repositories(self, path: Sequence[Segment]) -> bool:
        """Whether the response can span repositories, and so must be filtered here. The forge cannot do that."""
        return self._home_in(path) is not None

    def filtered(self, path: Sequence[Segment], answer: object) -> object:
        """Removes a list's entries that are outside --allow. A single record from outside is refused."""
        home = self._home_in(path)
        if not home or not answer:
            return answer
        if isinstance(answer, list):
            return [entry for entry in answer if self.allows(home(entry))]
        self.require(home(answer), f"Notification {path[-1]}")
        return answer

    def _home_in(self, path: Sequence[Segment]) -> Callable[[object], str] | None:
        if not self.is_confined:
            return None
        route = "/".join(map(str, path))
        return next((home for pattern, home in _HOMES.items() if re.fullmatch(pattern, route)), None)
