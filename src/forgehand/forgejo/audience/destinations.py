"""Where the public would see a write, and what private content it would bring there without spelling it out."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any
from urllib.parse import unquote

from forgehand.core.operations.call import Call, Target
from forgehand.core.parallel import both, gather_limited
from forgehand.core.privacy.reading import Audience
from forgehand.core.writes.holding import require_release
from forgehand.forgejo.audience import routes
from forgehand.forgejo.audience.authors import Authors
from forgehand.forgejo.audience.places import Place, Places, is_for_members, or_else
from forgehand.forgejo.audience.routes import Route
from forgehand.forgejo.records import RawBranch, RawCommit, RawIssue, RawPost, RawPull, RawRepository

Fields = Mapping[str, Any]

_API = "/api/v1/"
_NOT_SHOWN = rf"{routes.UNPUBLISHED}|notifications"
_DEPENDENCIES = r"issues/(\d+)/dependencies"
_MERGE = r"pulls/(\d+)/merge"
_ISSUE_ELSEWHERE = re.compile(r"(?<![\w.-])(\w[\w.-]{0,99}/[\w.-]{0,99}[\w-])(?:[#!]|/(?:issues|pulls)/)\d")


@dataclass(frozen=True)
class Destinations:
    call: Call
    places: Places
    authors: Authors

    async def public(self, target: Target) -> str | None:
        if target.path.startswith(_API):
            route = Route.of([unquote(segment) for segment in target.path.removeprefix(_API).split("/")])
            name = await self._of_request(route, target.fields)
        else:  # a push, or an upload to LFS
            assert target.place is not None
            is_wiki = target.place.endswith(".wiki")
            place = await self.places.repository(target.place.removesuffix(".wiki"))
            name = _if_public(place)
            if not name and not is_wiki and target.is_visible:
                name = await self._reached_by_commit(place, target.path)
        return name and self.places.forge.label(name)

    async def note_copies(self, method: str, route: Route, fields: Fields) -> None:
        """Asks nothing more unless the request goes to a place that may be public."""
        if self.call.settings.private_to_public == "allow" or method == "DELETE":
            return
        if (org := route.outside("orgs/([^/]+)")) and fields.get("visibility") in ("public", "limited"):
            if await self.places.organization(org[1]) is not Audience.PUBLIC and await self.places.is_open():
                await self._note_repositories_of(org[1])
        elif route.repository and not route.inside(_NOT_SHOWN):
            await self._note_copies_into(await self.places.repository(route.repository), route, fields)

    async def note_copy_from(self, repository: str, version: object) -> None:
        place = await self.places.repository(repository)
        if place.audience is not Audience.PUBLIC:
            self.note_copy(place.name, version)

    async def require_release_into(self, fork: RawRepository | None, source: str, version: object) -> None:
        """For a copy whose request does not name its destination."""
        if fork and not (place := await self.places.described(fork)).is_private:
            await self.note_copy_from(source, version)
            await require_release(self.call, self.places.forge.http.instance, [self.places.forge.label(place.name)])

    async def note_pick(self, repository: str, sha: str) -> None:
        """A repository also holds the commits of the pull requests from its forks."""
        place = await self.places.repository(repository)
        if place.is_private:
            self.note_copy(place.name, sha)
            return
        for pull in await or_else([], self.authors.latest_pulls(place)):
            if not pull.merged and pull.head.repo and is_for_members(pull.head.repo):
                path = (*place.path, "pulls", str(pull.number), "commits")
                commits = await or_else(None, self.places.forge.get_all(RawCommit, *path))
                if commits is None or sha in [commit.sha for commit in commits]:
                    self.note_copy(pull.head.repo.full_name, sha)

    def note_copy(self, source: str, version: object) -> None:
        """`version` tells this content from a later one."""
        self.call.reading.note_copy(self.places.forge.label(source), repr(version).encode())

    async def _of_request(self, route: Route, fields: Fields) -> str | None:
        if route.repository is None:
            return await self._outside_repositories(route, fields)
        if route.inside(_NOT_SHOWN):
            return None
        place = await self.places.repository(route.repository)
        if route.inside("forks"):  # a fork of a private repository is private
            return None if place.is_private else await self._new_repository(fields.get("organization"), fields)
        if not place.is_private:
            return place.name
        if route.inside(_DEPENDENCIES) and fields:  # a dry run knows none
            return _if_public(await self.places.repository(f"{fields['owner']}/{fields['repo']}"))
        if route.inside("contents(/.*)?"):
            return await self._reached_by_commit(place, fields.get("new_branch") or fields.get("branch"))
        if merge := route.inside(_MERGE):
            pull = await self._pull(place, merge[1]) if _public_parent(place) else None
            return await self._reached_by_commit(place, pull.base.ref if pull else None)
        if update := route.inside(r"pulls/(\d+)/update"):
            pull = await self._pull(place, update[1]) if _public_parent(place) else None
            return await self._reached_by_commit(place, pull.head.ref if pull else None)
        return None

    async def _outside_repositories(self, route: Route, fields: Fields) -> str | None:
        if new := route.outside("(?:user|orgs/([^/]+))/repos"):
            return None if fields.get("private") else await self._new_repository(new[1], fields)
        if route.outside("orgs"):
            audience = await self.places.of_visibility(fields.get("visibility"))
            return fields.get("username", "an organization") if audience.may_be_public else None
        if org := route.outside("orgs/([^/]+)(?:/labels(?:/.*)?)?"):
            if visibility := fields.get("visibility"):
                audience = await self.places.of_visibility(visibility)
            else:
                audience = await self.places.organization(org[1])
            return org[1] if audience.may_be_public else None
        if route.outside(r"(orgs/[^/]+/(teams|members)|teams|notifications)(/.*)?"):
            return None
        return route.path if await self.places.is_open() else None

    async def _new_repository(self, org: str | None, fields: Fields) -> str | None:
        if org:
            owner, audience = org, await self.places.organization(org)
        else:
            user, audience = await both(or_else(None, self.places.forge.user()), self.places.own_account())
            owner = user.login if user else "me"
        return f"{owner}/{fields.get('name')}" if audience.may_be_public else None

    async def _reached_by_commit(self, place: Place, branch: str | None) -> str | None:
        """A commit in a private repository shows in a pull request from its branch, and on each issue that it names."""
        if (parent := _public_parent(place)) and await self.places.is_open():
            load = partial(self.places.forge.get_all, RawPull, "repos", *parent.split("/"), "pulls", state="open")
            pulls = await or_else(None, self.places.once(("open pulls", parent), load))
            own = [pull.head for pull in pulls or [] if pull.head.repo and pull.head.repo.id == place.record.id]
            if pulls is None or any(branch in (None, head.ref) for head in own):
                return parent
        messages = [self.call.values.get(name) for name in ("message", "title", "body")]
        messages += re.findall(r"(?ms)^Subject:.*?^---$", str(self.call.values.get("patch")))
        named = dict.fromkeys(_ISSUE_ELSEWHERE.findall("\n".join(map(str, messages))))
        for other in await gather_limited(self.places.mentioned, named):
            if other and not other.is_private:
                return other.name
        return None

    async def _note_copies_into(self, place: Place, route: Route, fields: Fields) -> None:
        if blocked := route.inside(_DEPENDENCIES):  # each issue's history then shows the other's title
            other = await self.places.repository(f"{fields['owner']}/{fields['repo']}")
            for end, index in ((place, blocked[1]), (other, fields["index"])):
                if end.audience is not Audience.PUBLIC and place.name != other.name:
                    self.note_copy(end.name, index)
        elif place.is_private:
            if (merge := route.inside(r"pulls/(\d+)/(merge|update)")) and _public_parent(place):
                pull = await self._pull(place, merge[1])
                self.note_copy(place.name, pull and (pull.head.sha, pull.base.sha))
        elif route.inside("pulls") and ":" in fields.get("head", ""):
            await self._note_branch_of_fork(place, *fields["head"].split(":", 1))
        elif found := route.inside(_MERGE):
            await self._note_head(place, found[1])
        elif (found := route.inside(r"(?:issues|pulls)/(\d+)")) and fields.get("state") == "open":
            # A pull request that is reopened catches up with its branch.
            issue = await or_else(None, self.places.forge.get(RawIssue, *place.path, "issues", found[1]))
            if issue is None or (issue.pull_request and issue.state == "closed"):
                await self._note_head(place, found[1])
        elif route.inside(r"pulls/\d+/reviews/\d+"):
            path = (*place.path, *route.path.split("/"))
            review, comments = await both(
                self.places.forge.get(RawPost, *path), self.places.forge.get(list[RawPost], *path, "comments")
            )
            self.note_copy(f"a pending review of {place.name}", [post.body for post in (review, *comments)])

    async def _note_repositories_of(self, org: str) -> None:
        """Those that only their owner's visibility keeps private."""
        found = await or_else(None, self.places.forge.get_all(RawRepository, "orgs", org, "repos"))
        names = sorted(repository.name for repository in found or [] if not repository.private)
        if names or found is None:
            self.note_copy(f"the repositories of the private organization {org}", names)

    async def _note_head(self, place: Place, index: str) -> None:
        pull = await self._pull(place, index)
        if pull is None:
            self.note_copy(f"the branch of {place.name}#{index}", None)
        elif pull.head.repo and pull.head.repo.full_name != place.name and is_for_members(pull.head.repo):
            await self._note_branch(pull.head.repo.full_name, pull.head.ref)

    async def _note_branch_of_fork(self, place: Place, owner: str, branch: str) -> None:
        fork = await or_else(None, self._relative(place, owner))
        if fork is None:
            self.note_copy(f"a repository of {owner}", branch)
        elif is_for_members(fork):
            await self._note_branch(fork.full_name, branch)

    async def _note_branch(self, repository: str, branch: str) -> None:
        found = await or_else(
            None, self.places.forge.get(RawBranch, "repos", *repository.split("/"), "branches", branch)
        )
        self.note_copy(repository, found and found.commit.id)

    async def _relative(self, place: Place, owner: str) -> RawRepository | None:
        """The fork or the parent that `owner:branch` means. Most forks keep their parent's name."""
        named = (await self.places.repository(owner if "/" in owner else f"{owner}/{place.path[2]}")).record
        if named.parent and named.parent.id == place.record.id:
            return named
        for relative in [*await self.places.forge.get_all(RawRepository, *place.path, "forks"), place.record.parent]:
            if relative and relative.owner.login.casefold() == owner.partition("/")[0].casefold():
                return relative
        return None

    async def _pull(self, place: Place, index: str) -> RawPull | None:
        return await or_else(None, self.places.forge.get(RawPull, *place.path, "pulls", index))


def _if_public(place: Place) -> str | None:
    return None if place.is_private else place.name


def _public_parent(place: Place) -> str | None:
    parent = place.record.parent
    return parent.full_name if parent and not is_for_members(parent) else None
