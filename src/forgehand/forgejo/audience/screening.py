"""Goes through an answer's JSON: notes where each row is from, and screens what outsiders wrote.

A read's titles and bodies are changed in place. Names that an operation computes with, such as paths, and all that a
write reads, stay whole. They are listed in the call's `outsiders_texts`, and screened where the reply repeats them.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

from forgehand.core.operations import Call, Effect
from forgehand.core.parallel import gather_limited
from forgehand.core.privacy.markup import Markup
from forgehand.core.privacy.reading import Audience
from forgehand.core.records import converted
from forgehand.core.replies import Outsider
from forgehand.forgejo.audience import routes
from forgehand.forgejo.audience.authors import Authors, RawRun
from forgehand.forgejo.audience.places import Place, Places
from forgehand.forgejo.audience.routes import Route
from forgehand.forgejo.records import RawPost, RawPull, RawRepository, RawUser

Row = dict[str, Any]

ITS_OWNERS = "its owners"
_PROSE = frozenset({"title", "body", "description", "message", "website", "issue_title"})
_WORDS = _PROSE | {"name", "full_name"}
_EVENTS_WITH_TEXT = ("comment", "code", "review", "dismiss_review", "commit_ref")  # other bodies are the forge's
_SIGNED = rf"{routes.POSTS}|{routes.NOTIFICATIONS}|times|actions/runs(/\d+)?"


def is_signed(route: Route) -> bool:
    """Whether its rows may be changed, so that a read must wait for that."""
    return bool(route.inside(_SIGNED) or route.outside(f"{routes.NOTIFICATIONS}|{routes.ISSUE_LISTS}"))


def rows_of(answer: object) -> list[Row]:
    return [row for row in (answer if isinstance(answer, list) else [answer]) if isinstance(row, dict)]


@dataclass(frozen=True)
class Screen:
    call: Call
    places: Places
    authors: Authors

    async def run(self, route: Route, answer: object) -> None:
        rows = rows_of(answer)
        if route.outside(routes.REPOSITORY_LISTS):
            for row in rows:
                await self._repository(row)
        elif route.outside(routes.PROFILES):
            for row in rows:
                await self._profile(row, route)
        elif route.outside(routes.NOTIFICATIONS) or route.inside(routes.NOTIFICATIONS):
            await gather_limited(self._notification, rows)
        elif route.outside("user/stopwatches"):
            await gather_limited(self._stopwatch, rows)
        elif route.outside("repos/issues/search"):
            await gather_limited(self._issue_elsewhere, rows)
        elif route.inside(r"issues/\d+/(dependencies|blocks)"):
            await gather_limited(partial(self._issue_elsewhere, marks_title=True), rows)
        elif route.outside("user/times") or route.inside(r"(issues/\d+/)?times"):
            await self._named_issues(rows, "issue")
        elif route.repository and not route.inside(routes.READ_BY_MEMBERS):
            if route.inside(r"issues/\d+/timeline"):
                await self._named_issues(rows, "ref_issue", "dependent_issue")
            place = await self.places.repository(route.repository)
            if not place.is_private:
                await self._inside(place, route, rows)

    def whose(self, place: Place, author: str) -> str:
        return f"{author} in {self.places.forge.label(place.name)}"

    def keep_whole(self, place: Place, author: str, *texts: object) -> None:
        for text in texts:
            if isinstance(text, str) and text.strip():
                self.call.reading.outsiders_texts[text] = self.whose(place, author)

    def note_unsigned(self, place: Place, author: str) -> None:
        """For what a reply shows with no author beside it."""
        if self.is_read and not self.call.reading.hides_outsiders:
            self.call.reading.note_unsigned(author, self.whose(place, author))

    def note_part(self, what: str, place: Place) -> None:
        """For what the public cannot read, even in a public repository."""
        name = place.name if place.is_private else f"{what} of {place.name}"
        self.call.reading.note(self.places.forge.label(name), Audience.PRIVATE)

    @property
    def is_read(self) -> bool:
        return self.call.operation.effect is Effect.READ

    def _note(self, place: Place, row: Row) -> None:
        self.call.reading.note(self.places.forge.label(place.name), place.audience, _texts_in(row, _WORDS))

    async def _inside(self, place: Place, route: Route, rows: list[Row]) -> None:
        is_a_strangers = not self.is_read and await self.authors.is_a_strangers(place)
        for row in rows:
            if route.inside("releases(/.*)?") and row.get("draft"):
                self.note_part("a draft release", place)
            elif route.inside(r"pulls/\d+/reviews(/\d+)?") and row.get("state") == "PENDING":
                self.note_part("a pending review", place)
            elif not route.inside(r"pulls/\d+/reviews/\d+/comments|issues/\d+/timeline"):  # which may hold private text
                self._note(place, row)
            if is_a_strangers and not await self.authors.is_me(converted(RawUser, row.get("user", {}))):
                self.keep_whole(place, ITS_OWNERS, *_texts_in(row, _PROSE))
        if found := route.inside(r"issues/(\d+)/timeline"):
            for row in rows:
                await self._event(place, int(found[1]), row)
        elif found := route.inside(r"pulls/(\d+)/(files|commits|reviews/\d+/comments)"):
            await self._parts_of_pull(place, int(found[1]), rows)
        elif route.inside(routes.POSTS):
            for row in rows:
                if "body" in row and row.get("state") != "REQUEST_REVIEW":
                    await self._post(place, row)
        elif (found := route.inside(r"commits/(\w+)/status")) and rows and self.call.reading.hides_outsiders:
            if author := await self.authors.of_commit(place, found[1], found[1]):  # whose workflow names the checks
                for row in rows:
                    self.keep_whole(place, author, row.get("context"), row.get("description"))
        elif route.inside(r"actions/runs(/\d+)?"):
            await gather_limited(partial(self._run, place), rows)
        elif found := route.inside(r"actions/runs/(\d+)/jobs"):
            self.authors.runs_of_jobs.update((row["id"], int(found[1])) for row in rows if "id" in row)
            await gather_limited(partial(self._made_by_run, place, int(found[1])), rows)
        elif route.inside(r"actions/(runs/\d+/)?artifacts"):
            await gather_limited(lambda row: self._made_by_run(place, run_of_artifact(row), row), rows)

    async def _post(self, place: Place, row: Row, *, marks_title: bool = False) -> None:
        author = await self.authors.of_post(place, converted(RawPost, row))
        if "head" in row and await self.authors.of_code(place, converted(RawPull, row)):
            self._branch(place, author or ITS_OWNERS, row["head"])
        if author:
            self._mark(row, "original_author")
            self._mark(row.get("user", {}), "login")
            self._replace(place, author, row, "title", marks=marks_title)
            self._replace(place, author, row, "body", "markdown")
            for asset in rows_of(row.get("assets")):
                self._replace(place, author, asset, "name")

    def _branch(self, place: Place, author: str, head: Row) -> None:
        """A name that is withheld is of no use to a read, whatever it computes."""
        fork = head.get("repo", {})
        if fork.get("full_name") == place.name and not head.get("ref", "").startswith("refs/pull/"):
            return  # a member's branch
        self._replace(place, author, head, "label")
        if not head.get("ref", "").startswith("refs/pull/"):
            self._replace(place, author, head, "ref")
        if self.is_read and fork.get("name") and fork["name"].casefold() != place.path[2].casefold():
            self._replace(place, author, fork, "name")
            fork["full_name"] = f"{fork.get('full_name', '').partition('/')[0]}/{fork['name']}"

    async def _event(self, place: Place, index: int, row: Row) -> None:
        author = await self.authors.of_post(place, converted(RawPost, row))
        if author:
            self._mark(row.get("user", {}), "login")
            if row.get("type") in _EVENTS_WITH_TEXT:
                self._replace(place, author, row, "body", None if row["type"] == "commit_ref" else "markdown")
        # A member may rename an outsider's issue, or delete their branch.
        names = [key for key in ("old_title", "new_title", "old_ref", "new_ref") if row.get(key)]
        if names and (writer := author or await self.authors.of_post_at(place, "issues", index)):
            for key in names:
                self._replace(place, writer, row, key, marks=not author)

    async def _parts_of_pull(self, place: Place, index: int, rows: list[Row]) -> None:
        author = await self.authors.of_code_in(place, index) if rows else None
        for row in rows:
            if "body" in row:
                await self._post(place, row)
            if not author:
                continue
            self.note_unsigned(place, author)
            commit = row.get("commit", {})
            self._replace(place, author, commit, "message")
            self._replace(place, author, commit.get("author", {}), "name")
            if self.call.reading.hides_outsiders:
                code = [line[1:] for line in row.get("diff_hunk", "").split("\n")[1:]]
                self.keep_whole(
                    place, author, row.get("filename"), row.get("previous_filename"), row.get("path"), *code
                )

    async def _run(self, place: Place, row: Row) -> None:
        if author := await self.authors.of_run(place, converted(RawRun, row)):
            for key in ("trigger_user", "trigger_actor", "actor"):
                if key in row and await self.authors.of_actor(place, converted(RawUser, row[key])):
                    self._mark(row[key], "login")
            for key in ("title", "display_title"):
                self._replace(place, author, row, key)
            self.keep_whole(place, author, row.get("workflow_id"), row.get("path", "").partition("@refs/")[0])
            self.note_unsigned(place, author)

    async def _made_by_run(self, place: Place, run_id: int | None, row: Row) -> None:
        if author := await self.authors.of_run_at(place, run_id):
            self.keep_whole(place, author, row.get("name"))
            self.note_unsigned(place, author)

    async def _named_issues(self, rows: list[Row], *keys: str) -> None:
        issues = [row[key] for row in rows for key in keys if key in row]
        await gather_limited(partial(self._issue_elsewhere, marks_title=True), issues)

    async def _issue_elsewhere(self, row: Row, *, marks_title: bool = False) -> None:
        """One that names its own repository. `marks_title` is for a reply that leaves out the author."""
        name = row.get("repository", {}).get("full_name")
        if not name or not self.places.forge.policy.allows(name):  # so nothing of it is shown
            return
        place = await self.places.named(name)
        self._note(place, row)
        if place.is_private:
            return
        post = converted(RawPost, row)
        if await self.authors.is_a_strangers(place):
            for label in rows_of(row.get("labels")):
                self.keep_whole(place, ITS_OWNERS, label.get("name"))
            if not await self.authors.of_post(place, post) and not await self.authors.is_me(post.user):
                self._replace(place, ITS_OWNERS, row, "title")
                self._replace(place, ITS_OWNERS, row, "body")
        await self._post(place, row, marks_title=marks_title)

    async def _notification(self, row: Row) -> None:
        record = converted(RawRepository, row.get("repository", {}))
        if not record.full_name:
            return
        subject = row.get("subject", {})
        index = re.search(r"/(?:issues|pulls)/(\d+)$", subject.get("url", ""))
        await self._title(await self.places.described(record), index and int(index[1]), subject, "title")

    async def _stopwatch(self, row: Row) -> None:
        place = await self.places.named(f"{row.get('repo_owner_name')}/{row.get('repo_name')}")
        await self._title(place, row.get("issue_index"), row, "issue_title")

    async def _title(self, place: Place, index: int | None, row: Row, key: str) -> None:
        """A title that comes without its author."""
        self._note(place, row)
        if index and (author := await self.authors.of_post_at(place, "issues", index)):
            self._replace(place, author, row, key, marks=True)
        elif await self.authors.is_a_strangers(place):
            self._replace(place, ITS_OWNERS, row, key)

    async def _repository(self, row: Row) -> None:
        place = await self.places.described(converted(RawRepository, row))
        self._note(place, {key: row.get(key) for key in _WORDS})
        if not place.is_private and not place.record.permissions.push:
            self.keep_whole(place, ITS_OWNERS, place.record.description)

    async def _profile(self, row: Row, route: Route) -> None:
        name = row.get("login") or row.get("username") or row.get("name")
        profile = self.places.forge.label(f"the profile of {name}")
        reading = self.call.reading
        if await self.places.of_visibility(row.get("visibility")) is Audience.PRIVATE:
            reading.note(profile, Audience.PRIVATE)
        elif route.path != "user/orgs":
            keys = ["description", "website", "location"]
            # Elsewhere a commit's author repeats a full name, and should not count as this profile.
            if reading.hides_outsiders or self.call.operation.name == "search_users":
                keys.append("full_name")
            reading.outsiders_texts |= {row[key]: profile for key in keys if row.get(key, "").strip()}

    def _mark(self, row: Row, key: str) -> None:
        if self.is_read and row.get(key):
            row[key] = Outsider(row[key])

    def _replace(
        self, place: Place, author: str, row: Row, key: str, markup: Markup | None = None, *, marks: bool = False
    ) -> None:
        text = row.get(key)
        if not self.is_read or not isinstance(text, str):
            self.keep_whole(place, author, text)
            return
        shown = self.call.reading.screened(text, self.whose(place, author), markup)
        row[key] = Outsider(shown) if marks else shown


def run_of_artifact(row: Row) -> int | None:
    run_id: int | None = row.get("run_id") or row.get("workflow_run", {}).get("id")
    return run_id


def _texts_in(row: Row, keys: frozenset[str]) -> Iterator[str]:
    """Without that of a fork or a parent, which has an audience of its own."""
    for key, value in row.items():
        if isinstance(value, str) and key in keys:
            yield value
        elif key not in ("repo", "parent"):
            for inner in rows_of(value):
                yield from _texts_in(inner, keys)
