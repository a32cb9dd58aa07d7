"""Where the results of a search are, and who wrote them. Redmine's answer tells neither."""

import re
from contextlib import suppress
from dataclasses import dataclass
from urllib.parse import unquote, urlsplit

from forgehand.core.errors import Failure
from forgehand.core.http.connection import Segment
from forgehand.core.parallel import gather_limited
from forgehand.core.privacy.reading import Audience
from forgehand.core.records import Record
from forgehand.redmine.audience.lookups import Audiences, Place
from forgehand.redmine.audience.screening import Json
from forgehand.redmine.records import RawIssue, RawNamed

_IN_PROJECT = re.compile(r"/projects/([^/]+)(?:/wiki/([^/]+)$)?")
_WITH_A_PAGE = re.compile(r"/(boards/[0-9]+/topics/[0-9]+|documents/[0-9]+)$")


class _RawWritten(Record, frozen=True):
    project: RawNamed = RawNamed()
    author: RawNamed | None = None


@dataclass(frozen=True)
class Origin:
    place: Place
    author: Json | None = None  # None if it is not known
    may_be_outsiders: bool = True
    within: Place | None = None  # a private part of that place


async def origins_of(audiences: Audiences, hits: list[Json]) -> list[Origin]:
    issues: dict[int, RawIssue] = {}
    with suppress(Failure):
        found = await audiences.redmine.issues_by_id(hit["id"] for hit in hits if _is_issue(hit))
        issues = {raw.id: raw for raw in found}
    places = await audiences.places({raw.project.id: raw.project.name for raw in issues.values()})

    async def origin_of(hit: Json) -> Origin:
        if _is_issue(hit) and (issue := issues.get(hit["id"])):
            place = places[issue.project.id]
            is_hidden = issue.is_private and place.audience.may_be_public
            within = Place(f"the private issue #{issue.id}", Audience.PRIVATE) if is_hidden else None
            return Origin(place, _person(issue.author), within=within)
        with suppress(Failure):
            if origin := await _by_address(audiences, hit):
                return origin
        return Origin(Place("the results of a search", Audience.UNKNOWN))

    return await gather_limited(origin_of, hits)


async def _by_address(audiences: Audiences, hit: Json) -> Origin | None:
    async def read(*path: Segment, key: str) -> _RawWritten:
        return await audiences.redmine.get(_RawWritten, *path, key=key)

    kind = hit.get("type")
    address = urlsplit(hit.get("url", "")).path
    if kind == "news":
        news = await read("news", hit["id"], key="news")
        return Origin(await audiences.place(news.project.id, news.project.name), _person(news.author))
    if page := _WITH_A_PAGE.search(address):
        what = "a document" if kind == "document" else "a forum"
        place = await audiences.place_of_page(what, *page[1].split("/"))
        if kind == "document" and place.audience.may_be_public:
            return Origin(place, may_be_outsiders=await audiences.outsiders_may("add_documents"))
        return Origin(place)
    if found := _IN_PROJECT.search(address):
        place = await audiences.place(found[1])
        if found[2] and place.audience.may_be_public:
            wiki_page = await read("projects", found[1], "wiki", unquote(found[2]), key="wiki_page")
            return Origin(place, _person(wiki_page.author))
        return Origin(place, may_be_outsiders=kind not in ("project", "changeset"))
    return None


def _is_issue(hit: Json) -> bool:
    return str(hit.get("type")).startswith("issue")


def _person(raw: RawNamed | None) -> Json | None:
    return {"id": raw.id, "name": raw.name} if raw else None
