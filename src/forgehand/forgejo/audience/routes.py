"""What a request's path tells of its audience. Each pattern matches a whole path."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from forgehand.core.http.connection import Segment

# Below a repository. The public reads the rest of a public one, if only on its web pages.
UNPUBLISHED = r"(hooks|keys|collaborators|teams|tag_protections|actions/(secrets|variables|runners))(/.*)?"
READ_BY_MEMBERS = rf"{UNPUBLISHED}|branch_protections(/.*)?"  # a branch shows anyone the checks that it requires
FILES = r"(contents|raw|media|archive|wiki|git/(blobs|trees))(/.*)?"
POSTS = r"(issues|pulls)(/.*)?|commits/[^/]+/pull"

# Outside a repository. Whatever is not named here is private.
OF_THE_SITE = r"version|settings/\w+|user(/settings)?"
REPOSITORY_LISTS = r"repos/search|(user|(users|orgs)/[^/]+)/repos"
PROFILES = r"(users|orgs)/[^/]+|(user|users/[^/]+)/orgs"
ORG_LABELS = r"orgs/([^/]+)/labels(/.*)?"
NOTIFICATIONS = r"notifications(/threads/\d+)?"
ISSUE_LISTS = r"repos/issues/search|user/(times|stopwatches)"  # whose rows give only a repository's name


@dataclass(frozen=True)
class Route:
    repository: str | None
    path: str  # below the repository, if there is one

    @classmethod
    def of(cls, from_root: Sequence[Segment]) -> Self:
        match from_root:
            case ("repos", owner, name, *inside) if (owner, name) != ("issues", "search"):
                return cls(f"{owner}/{name}", "/".join(map(str, inside)))
        return cls(None, "/".join(map(str, from_root)))

    def inside(self, pattern: str) -> re.Match[str] | None:
        return re.fullmatch(pattern, self.path, re.DOTALL) if self.repository else None

    def outside(self, pattern: str) -> re.Match[str] | None:
        return None if self.repository else re.fullmatch(pattern, self.path, re.DOTALL)
