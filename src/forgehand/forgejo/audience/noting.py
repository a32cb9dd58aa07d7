"""Notes each successful read in the call's `reading`. Files, diffs and logs cannot be screened, so under --outsiders
hide those of an outsider are refused."""

from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

from forgehand.core.errors import Failure, Forbidden
from forgehand.core.http.responses import Response
from forgehand.core.privacy.reading import Audience
from forgehand.core.records import converted
from forgehand.forgejo.audience import routes
from forgehand.forgejo.audience.authors import UNKNOWN
from forgehand.forgejo.audience.places import Place, or_else
from forgehand.forgejo.audience.routes import Route
from forgehand.forgejo.audience.screening import ITS_OWNERS, Row, Screen, is_signed, rows_of, run_of_artifact
from forgehand.forgejo.records import RawCommit, RawPull, RawRelease

_BY_ROW = "|".join([routes.REPOSITORY_LISTS, routes.PROFILES, routes.NOTIFICATIONS, routes.ISSUE_LISTS])


@dataclass(frozen=True)
class Notes(Screen):
    def begin(self, route: Route) -> None:
        """Starts what the answer will need, so that it is asked beside the request."""
        if route.repository:
            self.places.look_up(route.repository)
        elif org := route.outside(routes.ORG_LABELS):
            self.places.start(("labels", org[1]), partial(self.places.organization, org[1]))
        elif route.outside(_BY_ROW):
            self.places.ask_if_open()
        if route.outside(routes.ISSUE_LISTS) or route.inside(r"issues/\d+/(timeline|blocks)"):
            self.places.list_private()

    async def answered(self, route: Route, query: Mapping[str, Any], answer: Callable[[], object]) -> None:
        """`answer` gives its JSON, where that is needed."""
        await self._now_or_beside(partial(self._note_answer, route, query, answer))

    async def screen(self, route: Route, answer: object) -> None:
        await self._now_or_beside(partial(self.run, route, answer), waits=self.is_read and is_signed(route))

    def screen_stored(self, route: Route, response: Response) -> None:
        """A write's answer may hold more than was sent, such as its issue's title."""
        self._beside(lambda: self.run(route, response.json()))

    async def note_files(self, repository: str) -> None:
        """For files that git reads."""

        async def note() -> None:
            await self._meet_owners(await self.places.repository(repository))

        await self._now_or_beside(note)

    async def note_code(self, repository: str, code: RawPull | str) -> None:
        """For a pull request or a commit that git reads."""

        async def note() -> None:
            place = await self.places.repository(repository)
            if isinstance(code, str):
                self._meet(place, await self.authors.of_commit(place, code, code))
            elif not place.is_private:
                self._meet(place, await self.authors.of_code(place, code))

        await self._now_or_beside(note)

    async def note_loose_file(self, *, is_public: bool) -> None:
        """For an attachment of which neither the repository nor the author can be found out."""
        place = Place("an attachment", Audience.PUBLIC if is_public else Audience.UNKNOWN)
        self.call.reading.note(self.places.forge.label(place.name), place.audience)
        if self.is_read and await self.places.is_open():
            self._meet(place, UNKNOWN, is_named=is_public)

    async def _now_or_beside(self, note: Callable[[], Awaitable[None]], *, waits: bool = False) -> None:
        if waits or self.call.reading.hides_outsiders:
            await note()
        else:
            self._beside(note)

    def _beside(self, note: Callable[[], Awaitable[None]]) -> None:
        async def run() -> None:
            with suppress(Failure):  # a malformed answer, which the operation reports
                await note()

        self.call.reading.beside(run())

    async def _note_answer(self, route: Route, query: Mapping[str, Any], answer: Callable[[], object]) -> None:
        note, label = self.call.reading.note, self.places.forge.label
        if route.repository is None:
            if org := route.outside(routes.ORG_LABELS):
                note(label(org[1]), await self.places.organization(org[1]))
            elif not route.outside(f"{routes.OF_THE_SITE}|{_BY_ROW}"):
                note(label(route.path), Audience.PRIVATE)
            return
        place = await self.places.repository(route.repository)
        if place.is_private or route.inside(routes.READ_BY_MEMBERS):
            self.note_part("the settings", place)
            return
        note(label(place.name), place.audience)
        if self.is_read or route.inside(routes.FILES):
            await self._meet_owners(place)
        if found := route.inside(r"(releases|issues|issues/comments)/(\d+)/assets"):
            await self._attachments(place, (*found[1].split("/"), found[2]), rows_of(answer()))
        elif route.inside("commits"):  # a pull request's, if it is a search that follows them
            if author := self.authors.of_known_commit(place, query.get("sha", "")):
                for commit in converted(list[RawCommit], answer()):
                    subject = commit.commit.message.strip().partition("\n")[0]
                    self.keep_whole(place, author, subject, commit.commit.author.name)
        elif self.is_read:
            self._meet(place, await self._author_of_content(place, route, query, answer))

    async def _attachments(self, place: Place, parent: tuple[str, ...], rows: list[Row]) -> None:
        """The forge does not say who attached a file, but only members can attach one to another's post."""
        if parent[0] == "releases":
            release = await or_else(None, self.places.forge.get(RawRelease, *place.path, *parent))
            if release is None or release.draft:
                self.note_part("a draft release", place)
        elif rows and (author := await self.authors.of_post_at(place, *parent)):
            self.keep_whole(place, author, *(row.get("name") for row in rows))
            if self.is_read:
                self._meet(place, author)

    async def _author_of_content(
        self, place: Place, route: Route, query: Mapping[str, Any], answer: Callable[[], object]
    ) -> str | None:
        """Any read at a ref begins with the commit or the file there."""
        authors = self.authors
        if found := route.inside(r"pulls/(\d+)\.diff"):
            return await authors.of_code_in(place, int(found[1]))
        if found := route.inside(r"actions/jobs/(\d+)/logs"):
            return await authors.of_job(place, int(found[1]))
        if route.inside(r"actions/artifacts/\d+"):
            return await authors.of_run_at(place, run_of_artifact(_one(answer())))
        if found := route.inside(r"git/commits/(.+)(?<!\.diff)"):
            return await authors.of_commit(place, found[1], str(_one(answer()).get("sha", found[1])))
        if route.inside("contents/.+"):
            ref: str = query.get("ref") or "HEAD"
            last_change: str = _one(answer()).get("last_commit_sha") or ref
            if author := await authors.of_commit(place, ref, ref):
                return await authors.of_commit(place, last_change, last_change) and author
            authors.accept(place, last_change)
        return None

    async def _meet_owners(self, place: Place) -> None:
        if await self.authors.is_a_strangers(place):
            self._meet(place, ITS_OWNERS, is_named=False)

    def _meet(self, place: Place, author: str | None, *, is_named: bool = True) -> None:
        if author is None:
            return
        if self.call.reading.hides_outsiders:
            cause = f"That is text by {self.whose(place, author)}, and --outsiders hide withholds it"
            raise Forbidden(cause, "Tell the user, who can read it on the web page", status=403)
        self.call.reading.note_outsider(self.whose(place, author))
        if is_named:
            self.note_unsigned(place, author)


def _one(answer: object) -> Row:
    return answer if isinstance(answer, dict) else {}
