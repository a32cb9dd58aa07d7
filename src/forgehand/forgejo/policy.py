"""--allow on a forge. The client asks here before each request and after each read, so no operation can forget it."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from forgehand.core.config.allowlist import Allowlist
from forgehand.core.config.instances import FORGEJO
from forgehand.core.errors import Forbidden
from forgehand.core.http.connection import Segment


def home_of(entity: Mapping[str, Any]) -> str:
    """The full name of the repository that an issue or a notification is in."""
    return str((entity.get("repository") or {}).get("full_name", ""))


# The reads that span repositories, and which repository an entry of each belongs to.
_HOMES: dict[str, Callable[[Any], str]] = {
    r"repos/search|(user|(users|orgs)/[^/]+)/repos": lambda repository: repository["full_name"],
    r"repos/issues/search|notifications(/threads/\d+)?": home_of,
    r"user/times": lambda entry: home_of(entry.get("issue") or {}),
    r"user/stopwatches": lambda watch: f"{watch['repo_owner_name']}/{watch['repo_name']}",
}
_OF_NO_REPOSITORY = r"version|settings/\w+|user(/settings)?|(users|orgs)/[^/]+|orgs/[^/]+/(labels(/\d+)?|teams)"
# Their operations look the repository up first: one that is to be made, and a notification's.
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
        """Refuses all that is not known to stay inside."""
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
        """Whether what is read there must be filtered, which the forge cannot do."""
        return self._home_in(path) is not None

    def filtered(self, path: Sequence[Segment], answer: Any) -> Any:
        """A list without its entries from outside. A single one from outside is refused."""
        if not (home := self._home_in(path)) or not answer:
            return answer
        if isinstance(answer, list):
            return [entry for entry in answer if self.allows(home(entry))]
        if "data" in answer:
            return answer | {"data": self.filtered(path, answer["data"])}
        self.require(home(answer), f"Notification {answer['id']}")
        return answer

    def _home_in(self, path: Sequence[Segment]) -> Callable[[Any], str] | None:
        route = "/".join(map(str, path))
        homes = (home for pattern, home in _HOMES.items() if re.fullmatch(pattern, route))
        return next(homes, None) if self.is_confined else None
