"""Finds out what is public, mostly by asking as an anonymous visitor. No look-up here raises a `Failure`."""

import asyncio
import re
from collections.abc import Awaitable, Callable, Collection, Hashable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, TypeVar

from forgehand.core.client import CACHED_SECONDS
from forgehand.core.errors import Failure, Forbidden, Unauthenticated
from forgehand.core.http.connection import Connection, Segment, build_path
from forgehand.core.privacy.reading import Audience
from forgehand.core.records import Record
from forgehand.redmine.api import ACTIVE_OR_CLOSED, PAGE_CAP, Api
from forgehand.redmine.places import Places
from forgehand.redmine.records import RawMembership, RawNamed, RawProject, RawRoleDefinition

Value = TypeVar("Value")

_NON_MEMBER, _ANONYMOUS = 1, 2  # the built-in roles, which Redmine's installation makes first
_PROJECT_OF_PAGE = re.compile(rb'<body class="(?:[^"]* )?project-([a-z0-9_-]+)')


class _RawFields(Record, frozen=True):
    custom_fields: list[RawNamed] = []


@dataclass(frozen=True)
class Place:
    name: str  # for `Client.label`. A public place never has the name of a private one
    audience: Audience
    project_id: int | None = None
    identifier: str | None = None

    @classmethod
    def public(cls, project_id: int | None, identifier: str) -> "Place":
        return cls(f"project {identifier}", Audience.PUBLIC, project_id, identifier)


@dataclass
class Site:
    """The calls of a process share it, and each corrects it by what it has seen."""

    is_open: bool
    public: dict[int, str]  # each public project's identifier

    def id_of(self, project: Segment) -> int | None:
        """If that id or identifier is a public project's."""
        if str(project).isdecimal():
            return int(project) if int(project) in self.public else None
        return next((number for number, identifier in self.public.items() if identifier == project), None)


@dataclass(frozen=True)
class _Found:
    site: Site | None  # None if it could not be found out
    is_fresh: bool  # asked for in this call


@dataclass(frozen=True)
class Audiences:
    redmine: Api  # one that notes nothing

    def start(self, *, fresh: bool = False) -> None:
        """Sends the look-up of the public projects beside the call's own requests, unless it is cached.

        A write that does not read its project needs it `fresh`.
        """

        async def look_up() -> None:
            await self._found(fresh=fresh)

        if self.redmine.http.instance.is_open is not False:
            self.redmine.call.reading.beside(look_up())

    async def site(self, *, fresh: bool = False) -> Site | None:
        return (await self._found(fresh=fresh)).site

    async def has_public(self) -> bool:
        """Whether any project may be public."""
        site = await self.site()
        return site is None or bool(site.public)

    async def place(self, project: Segment, name: str | None = None, *, fresh: bool = False) -> Place:
        return (await self.places({project: name}, fresh=fresh))[project]

    async def places(self, names: Mapping[Segment, str | None], *, fresh: bool = False) -> dict[Segment, Place]:
        """For each id or identifier, given with the project's name where that is known.

        The cache is never trusted to say that a project is public, and with `fresh` not that it is private either.
        """
        records = {project: self.redmine.places.record("projects", project) for project in names}
        unread = [project for project, record in records.items() if record is None]
        if not unread and not any(record and record.get("is_public") for record in records.values()):
            return {project: self._place(Site(False, {}), project, name) for project, name in names.items()}
        found = await self._found(fresh=fresh and bool(unread))
        site = found.site
        if site and not found.is_fresh and (ids := sorted(set(filter(None, map(site.id_of, unread))))):
            site = await self._once(("still public", *ids), partial(self._confirmed, site, ids))
        return {project: self._place(site, project, name) for project, name in names.items()}

    async def place_of_page(self, what: str, *path: Segment) -> Place:
        """For something whose project the API does not tell. Its web page does, if a visitor may see it."""
        if not await self.has_public():
            return Place(what, Audience.PRIVATE)
        try:
            response = await self._anonymous.get(build_path(*path))
            is_refused = response.status in (401, 403)
            if response.ok and (found := _PROJECT_OF_PAGE.search(response.body)):
                return await self.place(found[1].decode(), fresh=True)
        except Failure as failure:
            is_refused = isinstance(failure, Unauthenticated)  # a redirect to the login page
        if is_refused and await self._visitors_see_all():
            return Place(what, Audience.PRIVATE)
        return Place(what, Audience.UNKNOWN)

    async def insiders(self, place: Place) -> frozenset[int]:
        """The caller, and the members if they can be read. Redmine lists a group's users among them."""

        async def load() -> frozenset[int]:
            path = ("projects", place.project_id or 0, "memberships")
            return frozenset(raw.member.id for raw in await self.redmine.get_all(RawMembership, *path, key=path[-1]))

        insiders: frozenset[int] = frozenset()
        with suppress(Failure):
            if caller := await self.redmine.confirmed_user():
                insiders = frozenset([caller.id])
            if place.project_id:
                insiders |= await self.redmine.cached(("member ids", place.project_id), load)
        return insiders

    async def outsiders_may(self, permission: str) -> bool:
        """For a text whose author the API does not tell."""
        roles = await self._built_in_roles()
        return roles is None or any(permission in role for role in roles)

    async def outsiders_surely_may(self, permission: str) -> bool:
        return any(permission in role for role in await self._built_in_roles() or [])

    async def restricted_fields(self, route: str, key: str, record: Mapping[str, Any]) -> Collection[int]:
        """The ids of a public record's custom fields that only some roles see: those that a visitor is not shown."""
        held = {field["id"] for field in record["custom_fields"]}

        async def load() -> set[int]:
            response = await self._anonymous.get(self.redmine.path(route, record["id"]))
            if response.status in (401, 403):  # so it cannot be known
                return held
            if not response.ok:
                raise response.failure()
            return held - {field.id for field in response.decode(_RawFields, key).custom_fields}

        alike = (self.redmine.http.instance, "restricted", route, record.get("project", record)["id"], *sorted(held))
        try:
            return await self.redmine.call.shared.cached(alike, CACHED_SECONDS, load)
        except Failure:
            return held

    def _place(self, site: Site | None, project: Segment, name: str | None) -> Place:
        record = self.redmine.places.record("projects", project)
        private = Place(f"the private project {record['name'] if record else name or project}", Audience.PRIVATE)
        if record and not record.get("is_public"):
            return private
        if site is None:
            if record:
                return Place.public(record["id"], record["identifier"])
            number = int(project) if str(project).isdecimal() else None
            return Place(f"the project {name or project}", Audience.UNKNOWN, number)
        if record and site.is_open:
            site.public[record["id"]] = record["identifier"]
        number = site.id_of(project)
        return Place.public(number, site.public[number]) if number else private

    @property
    def _anonymous(self) -> Connection:
        return self.redmine.http.anonymous

    async def _once(self, key: Hashable, load: Callable[[], Awaitable[Value]]) -> Value:
        """Shielded, so that a request which is given up does not cancel what others wait for."""
        return await asyncio.shield(self.redmine.cached_in_call(key, load))

    async def _found(self, *, fresh: bool) -> _Found:
        if self.redmine.http.instance.is_open is False:
            return _Found(Site(False, {}), is_fresh=True)
        found = await self._once("public projects", self._cached)
        # An agent that nobody watches must not meet an outsider in a project that has just become public.
        wants_fresh = fresh or self.redmine.call.reading.hides_outsiders
        if wants_fresh and found.site and found.site.is_open and not found.is_fresh:
            site = await self._once("public projects now", partial(self._confirmed, found.site))
            return _Found(site, is_fresh=True)
        return found

    async def _cached(self) -> _Found:
        is_fresh = False

        async def load() -> Site:
            nonlocal is_fresh
            is_fresh = True
            return await self._listed()

        http = self.redmine.http
        key = (http.instance, "public projects", http.instance.is_open and http.token)
        try:
            return _Found(await self.redmine.call.shared.cached(key, CACHED_SECONDS, load), is_fresh)
        except Failure:
            return _Found(None, is_fresh=True)

    async def _confirmed(self, site: Site, ids: Collection[int] = ()) -> Site | None:
        """Brings it up to date: for those projects, or else for all."""
        try:
            now = await self._listed(ids if len(ids) <= PAGE_CAP else ())
        except Failure:
            return None
        for number in list(ids if ids and now.is_open else site.public):
            site.public.pop(number, None)
        site.public |= now.public
        site.is_open = now.is_open
        return site

    async def _listed(self, ids: Collection[int] = ()) -> Site:
        """One request tells both whether visitors see anything, and which projects."""
        is_declared_open = self.redmine.http.instance.is_open
        asker = replace(self.redmine, http=self.redmine.http if is_declared_open else self._anonymous, places=Places())
        filters = {"is_public": 1, "status": ACTIVE_OR_CLOSED, "id": "|".join(map(str, ids)) or None}
        try:
            projects = await asker.get_all(RawProject, "projects", key="projects", **filters)
        except (Unauthenticated, Forbidden):
            if is_declared_open:
                raise
            return Site(False, {})
        return Site(True, {raw.id: raw.identifier for raw in projects if raw.is_public})

    async def _built_in_roles(self) -> list[set[str]] | None:
        """The permissions of non-members and of visitors."""

        async def load() -> list[set[str]]:
            reads = (self.redmine.get(RawRoleDefinition, "roles", n, key="role") for n in (_NON_MEMBER, _ANONYMOUS))
            return [set(role.permissions) for role in await asyncio.gather(*reads)]

        try:
            return await self.redmine.cached("built-in roles", load)
        except Failure:
            return None

    async def _visitors_see_all(self) -> bool:
        """Whether what is refused to a visitor is refused to every non-member."""
        roles = None if self.redmine.http.instance.is_open else await self._built_in_roles()
        if roles is None:
            return False
        non_member, visitor = roles
        return {permission for permission in non_member if permission.startswith("view_")} <= visitor
