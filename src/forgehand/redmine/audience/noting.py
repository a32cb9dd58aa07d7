"""Notes where each record of an answer is, and has outsiders' text in it screened."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from forgehand.core.http.connection import Segment
from forgehand.core.parallel import gather_limited
from forgehand.core.privacy.reading import Audience
from forgehand.core.writes import Fields
from forgehand.redmine.api import Api
from forgehand.redmine.audience.hits import Origin, origins_of
from forgehand.redmine.audience.lookups import Audiences, Place
from forgehand.redmine.audience.screening import Json, Screen, values_in
from forgehand.redmine.policy import Policy
from forgehand.redmine.records import RawIssue, RawTimeEntry

# The site's own settings, which are in no place. Any other route is private unless its project is public.
SETTINGS = ("roles", "trackers", "issue_statuses", "enumerations", "custom_fields")
# What only members write, so that its authors need no look-up.
_BY_MEMBERS = ("project", "version", "membership", "issue_category", "query")
_KINDS = {
    "issues": "listed_issue",
    "projects": "project",
    "versions": "version",
    "memberships": "membership",
    "issue_categories": "issue_category",
    "time_entries": "time_entry",
    "files": "attachment",
    "queries": "query",
}
# Of the kinds whose custom fields are shown, the route that reads one.
_ROUTES = {"issue": "issues", "project": "projects", "version": "versions", "time_entry": "time_entries"}


@dataclass(frozen=True)
class Noting:
    redmine: Api  # one that notes nothing itself

    @property
    def audiences(self) -> Audiences:
        return Audiences(self.redmine)

    async def answer(
        self, path: Sequence[Segment], query: Fields, answer: Json, holder: RawIssue | RawTimeEntry | None = None
    ) -> None:
        """`holder` has the attachment that the answer is about in one of its fields."""
        asked = path[1] if path[0] == "projects" and path[1:] else query.get("project_id")
        for key, held in answer.items():
            if not isinstance(held, dict | list):
                continue
            records = [record for record in (held if isinstance(held, list) else [held]) if isinstance(record, dict)]
            if key == "results" and records:
                await self._hits(records, asked)
            elif key == "attachment":
                await self._attachment(records[0], holder)
            elif path[0] in ("users", "groups"):
                self._note(Place(f"the {path[0]}", Audience.PRIVATE))
            elif records:
                if tuple(path) == ("news",) or "query_id" in query:  # --allow cannot narrow these requests
                    records = await Policy(self.redmine).filtered(records, lambda record: record["project"]["id"])
                await self._records(_KINDS.get(key, key), records, asked)
            elif asked:
                await self.projects({asked: None})

    async def projects(self, names: dict[Segment, str | None]) -> None:
        """Notes those projects, of which no more than the name is shown."""
        for project, place in (await self.audiences.places(names)).items():
            self._note(place, [names[project] or ""])

    async def _records(self, kind: str, records: list[Json], asked: Segment | None) -> None:
        names: dict[Segment, str | None] = {}
        by_project = defaultdict(list)
        for record in records:
            if home := record if kind == "project" else record.get("project"):
                project = home["id"]
            else:
                project = record.get("project_id") or asked
            if kind == "query" and not record.get("is_public"):
                self._note(Place("a private saved query", Audience.PRIVATE))
            elif project:
                names[project] = home.get("name") if home else None
                by_project[project].append(record)
            elif kind != "query":
                self._note(Place(f"a record outside the projects ({kind})", Audience.PRIVATE))
        shown_in = await self.audiences.place(asked) if kind == "version" and asked else None
        places = await self.audiences.places(names)

        async def note(project: Segment) -> None:
            place = places[project]
            if shown_in and shown_in.audience is Audience.PUBLIC:  # with the versions that others share with it
                place = shown_in
            elif shown_in:
                self._note(shown_in)
            await self._in_place(kind, by_project[project], place)

        await gather_limited(note, by_project)

    async def _in_place(self, kind: str, records: list[Json], place: Place) -> None:
        if not place.audience.may_be_public:
            self._note(place)
            return
        if kind not in _BY_MEMBERS:
            await self._screen(kind, records, place)
        for record in records:
            if record.get("is_private"):
                self._note(Place(f"the private issue #{record['id']}", Audience.PRIVATE))
            elif kind == "listed_issue":
                self._note(place, [record.get("subject", "")])
            else:
                self._note(place, list(_texts_in(await self._public_part(kind, record))))

    async def _screen(self, kind: str, records: list[Json], place: Place) -> None:
        screen = Screen(self.redmine, place, await self.audiences.insiders(place))
        for record in records:
            match kind:
                case "issue":
                    screen.issue(record)
                case "listed_issue":
                    screen.listed_issue(record)
                case "news":
                    screen.news(record)
                case "time_entry":
                    screen.time_entry(record)
                case "attachment":
                    screen.attachments([record])
                case "wiki_page":
                    screen.wiki_page(record)
        if kind.startswith("wiki_page"):
            titled = [page["parent"] for page in records if "parent" in page]
            if kind == "wiki_pages":
                titled += records
            if titled and await self.audiences.outsiders_may("edit_wiki_pages"):
                for page in titled:
                    screen.title(page, "title", screen.whose(None))

    async def _public_part(self, kind: str, record: Json) -> Json:
        """Notes the private notes and restricted fields of a public record, and returns the rest."""
        restricted: Collection[int] = ()
        fields = [field for field in record.get("custom_fields", []) if any(values_in(field))]
        details = [detail for journal in record.get("journals", []) for detail in journal.get("details", [])]
        changed = {detail.get("name") for detail in details if detail.get("property") == "cf"}
        if kind in _ROUTES and (fields or changed) and "custom_fields" in record:
            restricted = await self.audiences.restricted_fields(_ROUTES[kind], kind, record)
        name = f"#{record.get('id')}" if kind == "issue" else f"{kind.replace('_', ' ')} {record.get('id')}"
        for field in record.get("custom_fields", []):
            if field["id"] in restricted and (field in fields or str(field["id"]) in changed):
                self._note(Place(f"the restricted field {field.get('name')} of {name}", Audience.PRIVATE))
        journals = []
        for journal in record.get("journals", []):
            if journal.get("private_notes"):
                self._note(Place(f"a private note on {name}", Audience.PRIVATE))
            else:
                shown = [detail for detail in journal.get("details", []) if not _is_about(detail, restricted)]
                journals.append(journal | {"details": shown})
        fields = [field for field in fields if field["id"] not in restricted]
        return record | {"custom_fields": fields, "journals": journals, "children": []}  # which has hidden ones too

    async def _attachment(self, file: Json, holder: RawIssue | RawTimeEntry | None) -> None:
        if holder is None:
            place = await self.audiences.place_of_page(f"attachment {file['id']}", "attachments", file["id"])
            await self._in_place("attachment", [file], place)
            return
        place = await self.audiences.place(holder.project.id, holder.project.name)
        if place.audience.may_be_public:  # its place was noted with the holder
            await self._screen("attachment", [file], place)

    async def _hits(self, hits: list[Json], asked: Segment | None) -> None:
        if not await self.audiences.has_public():
            place = await self.audiences.place(asked) if asked else Place("the results of a search", Audience.PRIVATE)
            if place.audience is Audience.PRIVATE:
                self._note(place)
                return
        for hit, origin in zip(hits, await origins_of(self.audiences, hits), strict=True):
            await self._hit(hit, origin)

    async def _hit(self, hit: Json, origin: Origin) -> None:
        if origin.place.audience.may_be_public and origin.may_be_outsiders:
            screen = Screen(self.redmine, origin.place, await self.audiences.insiders(origin.place))
            whose = screen.whose(origin.author)
            screen.title(hit, "title", whose)
            screen.body(hit, "description", whose)
            if whose and hit.get("type") == "wiki-page" and self.redmine.call.reading.hides_outsiders:
                hit.pop("url", None)  # which spells the title
        self._note(origin.within or origin.place, list(_texts_in(hit)))

    def _note(self, place: Place, texts: Sequence[str] = ()) -> None:
        self.redmine.call.reading.note(self.redmine.label(place.name), place.audience, texts)


def _is_about(detail: Json, field_ids: Collection[int]) -> bool:
    return detail.get("property") == "cf" and int(detail["name"]) in field_ids


def _texts_in(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for member in value.values() if isinstance(value, dict) else value:
            yield from _texts_in(member)
