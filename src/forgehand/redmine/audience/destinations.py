"""Where a write's request would be read, and what private thing it would bring there without quoting it."""

import json
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import Any

from forgehand.core.errors import Failure
from forgehand.core.http.connection import Segment
from forgehand.core.privacy.reading import Audience
from forgehand.core.writes import Fields
from forgehand.redmine.audience.lookups import Audiences, Place
from forgehand.redmine.audience.screening import Json, is_text
from forgehand.redmine.records import RawVersion, id_of
from forgehand.redmine.sharing import Parents, shares

_KEYS = {"issues": "issue", "projects": "project", "time_entries": "time_entry", "versions": "version"}
_KEYS |= {"news": "news", "issue_categories": "issue_category", "memberships": "membership"}
# What an approval of a copy covers.
_CONTENT = ("id", "name", "subject", "description", "notes", "comments", "custom_fields", "updated_on")
_NEW_PROJECT = 0
_UNKNOWN = Place("an unknown project", Audience.UNKNOWN)


@dataclass(frozen=True)
class Request:
    method: str
    path: Sequence[Segment]
    body: Fields = field(default_factory=dict)

    @property
    def fields(self) -> Fields:
        """Without the key that wraps them."""
        return next((value for value in self.body.values() if isinstance(value, dict)), self.body)


@dataclass(frozen=True)
class Destination:
    """Judges one request. It goes by what the call has read, so a private project costs no further request."""

    audiences: Audiences
    request: Request

    async def public(self) -> str | None:
        """The label of the public place that it reaches, if any. Notes what it copies there."""
        if self.request.method == "DELETE" or self.audiences.redmine.http.instance.is_open is False:
            return None
        place = await self._place()
        return self.audiences.redmine.label(place.name) if place and place.audience.may_be_public else None

    async def _place(self) -> Place | None:
        match [str(segment) for segment in self.request.path]:
            case ["uploads"]:  # which only the uploader can read, until another request attaches it
                return None
            case ["groups", *_]:  # a visitor may read a group's name
                return Place("the groups", Audience.PUBLIC) if await self.audiences.has_public() else None
            case ["issues", number]:
                return await self._issue(await self._record("issues", number), None)
            case ["projects", project, "issues"]:
                source = self.request.body.get("copy_from")
                return await self._issue(await self._record("issues", source) if source else {}, project)
            case ["issues", number, *_]:
                return await self._of_issue(await self._record("issues", number))
            case ["journals", number]:
                return await self._note(int(number))
            case ["projects"]:
                return await self._project({})
            case ["projects", project]:
                return await self._project(await self._record("projects", project))
            case ["projects", project, "versions"]:
                return await self._version({"project": {"id": project}})
            case ["versions", number]:
                return await self._version(await self._record("versions", number))
            case ["time_entries", *numbers]:
                return await self._time_entry(await self._record("time_entries", numbers[0]) if numbers else {})
            case ["projects", project, *_]:
                return await self._in(project)
            case [route, number] if route in _KEYS:
                return await self._home(await self._record(route, number))
        return _UNKNOWN if await self.audiences.has_public() else None

    async def _issue(self, old: Json, new_in: str | None) -> Place | None:
        """`old` is the issue that is changed or copied. `new_in` is the project of a new one."""
        fields = self.request.fields
        if fields.get("private_notes") and not _has_text({**fields, "notes": ""}) and not self._reveals(old):
            return None
        home = await self._home(old) if old or not new_in else None
        project = new_in or fields.get("project_id")
        target = await self._in(project) if project else home
        is_private = fields.get("is_private", old.get("is_private"))
        assert target is not None
        if old and home and target.audience.may_be_public:
            leaves_private = home.audience is not Audience.PUBLIC and home != target
            if not is_private and old.get("is_private"):
                self._copy(f"the private issue #{old['id']}", old)
            elif not is_private and leaves_private:
                self._copy(f"issue #{old['id']} in {home.name}", old)
            elif leaves_private and (along := self._taken_along(old, is_copy=bool(new_in))):
                self._copy(f"the {along} of #{old['id']} in {home.name}", old)
                return target
        if not is_private and target.audience.may_be_public:
            return target
        if not is_private and not new_in and home and home.audience.may_be_public and _has_text(fields):
            return home  # Redmine may drop the move, and store the rest
        return await self._through_parent(old, is_new=bool(new_in))

    def _reveals(self, old: Json) -> bool:
        fields = self.request.fields
        is_opened = old.get("is_private") and fields.get("is_private") is False
        return bool(is_opened or fields.get("project_id") or fields.get("parent_issue_id"))

    def _taken_along(self, old: Json, *, is_copy: bool) -> str | None:
        """What does not stay private with a private issue."""
        if old.get("children") and (not is_copy or self.request.body.get("copy_subtasks")):
            return "subtasks"
        return "logged time" if not is_copy and old.get("spent_hours") != 0 else None

    async def _through_parent(self, old: Json, *, is_new: bool) -> Place | None:
        """Redmine's API shows the subjects of all the issues below a public one, even of hidden ones."""
        fields = self.request.fields
        old_parent = old.get("parent", {}).get("id")
        parent_id = fields.get("parent_issue_id", old_parent)
        is_moved = bool(old) and parent_id != old_parent
        is_named = is_new or fields.get("subject", old.get("subject")) != old.get("subject")
        if not (parent_id and (is_moved or is_named) and await self.audiences.has_public()):
            return None
        seen = set()
        while parent_id and parent_id not in seen:
            seen.add(parent_id)
            parent = await self._record("issues", parent_id)
            place = await self._of_issue(parent)
            if place and place.audience.may_be_public:
                if is_moved and (old.get("is_private") or (await self._home(old)).audience is not Audience.PUBLIC):
                    self._copy(f"the subject of the private issue #{old['id']}", old)
                return place
            parent_id = parent.get("parent", {}).get("id")
        return None

    async def _of_issue(self, issue: Json) -> Place | None:
        return None if issue.get("is_private") else await self._home(issue)

    async def _note(self, journal_id: int) -> Place | None:
        issue_id = self.audiences.redmine.places.home_of(self.request.path).issue_id
        issue = await self._record("issues", issue_id) if issue_id else {}
        old: Json = next((journal for journal in issue.get("journals", []) if journal["id"] == journal_id), {})
        if self.request.fields.get("private_notes", old.get("private_notes")):
            return None
        place = await self._of_issue(issue)
        if place and place.audience.may_be_public and old.get("private_notes"):
            self._copy(f"a private note on #{issue_id}", old)
        return place

    async def _time_entry(self, old: Json) -> Place | None:
        """Its audience is its project's, even on a private issue."""
        fields = self.request.fields
        if "project_id" in fields:
            target = await self._in(fields["project_id"])
        elif fields.get("issue_id"):
            target = await self._home(await self._record("issues", fields["issue_id"]))
        else:
            return await self._home(old)
        if old and target.audience.may_be_public:
            home = await self._home(old)
            if home.audience is not Audience.PUBLIC and home != target:
                self._copy(f"time entry {old['id']} in {home.name}", old)
        return target

    async def _project(self, old: Json) -> Place | None:
        fields = self.request.fields
        is_public = fields.get("is_public", old.get("is_public", True))
        if not is_public and "parent_id" not in fields:
            return None
        site = await self.audiences.site()
        if site and not site.is_open:
            return None
        place = None
        if is_public:
            place = Place.public(old.get("id"), old.get("identifier") or fields.get("identifier", ""))
            if old and not old.get("is_public"):
                self._copy(f"the private project {old['name']}", old)
        if fields.get("parent_id") and (place or site is None or site.public):
            public = dict(site.public) if site else {}
            return await self._newly_shared(old.get("id", _NEW_PROJECT), public, place)
        return place

    async def _newly_shared(self, project_id: int, public: dict[int, str], own: Place | None) -> Place | None:
        """Under another parent, a project shares versions with other projects. `own` is its place, if public."""
        redmine = self.audiences.redmine
        parent_id = int(self.request.fields["parent_id"])
        parents = await self._parents()
        public_after = public | {project_id: own.identifier or ""} if own else public
        reached = None
        for number in filter(None, (project_id, parent_id)):
            versions = await redmine.find_visible(list[RawVersion], "projects", number, "versions", key="versions")
            for raw in versions or []:
                now = _first_sharer(raw.sharing, raw.project.id, public, parents)
                then = _first_sharer(raw.sharing, raw.project.id, public_after, {**parents, project_id: parent_id})
                if now is None and then is not None:
                    source = f"version {raw.name} in the private project {raw.project.name}"
                    self._copy(source, {"name": raw.name, "description": raw.description})
                    reached = Place.public(then, public_after[then])
        return own or reached

    async def _version(self, old: Json) -> Place | None:
        """A public project lists the versions that are shared with it, whoever owns them."""
        home = await self._home(old)
        sharing = self.request.fields.get("sharing", old.get("sharing", "none"))
        if home.audience.may_be_public or sharing == "none":
            return home
        site = await self.audiences.site(fresh=True)
        if site is None:
            return _UNKNOWN
        if not site.public:
            return None
        owner_id = int(old["project"]["id"])
        parents = await self._parents()
        sharer = _first_sharer(sharing, owner_id, site.public, parents)
        if sharer is None:
            return None
        if "id" in old and _first_sharer(old.get("sharing", "none"), owner_id, site.public, parents) is None:
            self._copy(f"version {old['name']} in {home.name}", old)
        return Place.public(sharer, site.public[sharer])

    async def _parents(self) -> Parents:
        return {raw.id: id_of(raw.parent) for raw in await self.audiences.redmine.all_projects()}

    async def _home(self, record: Json) -> Place:
        if "project" not in record:
            return _UNKNOWN if await self.audiences.has_public() else Place("a private project", Audience.PRIVATE)
        return await self._in(record["project"]["id"], record["project"].get("name"))

    async def _in(self, project: Segment, name: str | None = None) -> Place:
        return await self.audiences.place(project, name, fresh=_has_text(self.request.fields))

    async def _record(self, route: str, record_id: Segment) -> Json:
        """As the call has last read it. Empty if it cannot be read."""
        redmine = self.audiences.redmine
        record = redmine.places.record(route, record_id)
        if record is None and (route == "projects" or await self.audiences.has_public()):
            try:
                return await redmine.get(dict[str, Any], route, record_id, key=_KEYS[route])
            except Failure:
                return {}
        return record or {}

    def _copy(self, source: str, record: Json) -> None:
        redmine = self.audiences.redmine
        label = redmine.label(source)
        if not any(copy.source == label for copy in redmine.call.reading.copies):
            content = [[part.get(name) for name in _CONTENT] for part in (record, *record.get("journals", []))]
            redmine.call.reading.note_copy(label, json.dumps(content).encode())


def _first_sharer(sharing: str, owner_id: int, public: Collection[int], parents: Parents) -> int | None:
    return next((number for number in sorted(public) if shares(sharing, owner_id, number, parents)), None)


def _has_text(value: Any) -> bool:
    if isinstance(value, dict):
        return any(map(_has_text, value.values()))
    return any(map(_has_text, value)) if isinstance(value, list) else is_text(value)
