"""A write that is to be judged, and the look-ups that judging it may need."""

from dataclasses import dataclass
from typing import Any, Protocol, Self, TypeVar
from urllib.parse import unquote

from forgehand.core.http.connection import Segment
from forgehand.core.operations import Call
from forgehand.core.operations.call import Target
from forgehand.core.records import Record
from forgehand.core.writes import Fields
from forgehand.forgejo.records import RawPull, RawRepository

Value = TypeVar("Value")


class Reader(Protocol):
    """The client of the whole forge."""

    @property
    def call(self) -> Call: ...

    async def get(self, kind: type[Value], *path: Segment, key: str | None = None, **query: Any) -> Value: ...

    async def find(self, kind: type[Value], *path: Segment, key: str | None = None, **query: Any) -> Value | None: ...

    async def get_all(self, kind: type[Value], *path: Segment, key: str | None = None, **query: Any) -> list[Value]: ...


class _RawRelease(Record, frozen=True):
    tag_name: str = ""
    draft: bool = False


@dataclass(frozen=True)
class Request:
    forge: Reader
    method: str
    route: str  # still escaped, and with `repo` in place of `repos/OWNER/NAME`
    home: tuple[str, ...]  # the repository's path, if it has one
    fields: Fields

    @classmethod
    def of(cls, forge: Reader, target: Target) -> Self:
        path = target.path.removeprefix("/api/v1/").split("/")
        if path[0] != "repos":
            return cls(forge, target.action, "/".join(path), (), target.fields)
        return cls(forge, target.action, "/".join(["repo", *path[3:]]), tuple(map(unquote, path[:3])), target.fields)

    @property
    def parts(self) -> list[str]:
        """The method and the route's segments."""
        return [self.method, *map(unquote, self.route.split("/"))]

    async def pull(self, index: str) -> RawPull:
        return await self.forge.get(RawPull, *self.home, "pulls", index)

    async def default_branch(self) -> str:
        return (await self.forge.get(RawRepository, *self.home)).default_branch

    async def published_tag(self) -> str | None:
        """The tag of the release that this request publishes. The forge then makes that tag, if it is missing."""
        match self.parts:
            case ["POST", "repo", "releases"] if not self.fields.get("draft"):
                return str(self.fields["tag_name"])
            case ["PATCH", "repo", "releases", number] if self.fields.get("draft") is False:
                release = await self.forge.get(_RawRelease, *self.home, "releases", number)
                return release.tag_name if release.draft else None
        return None
